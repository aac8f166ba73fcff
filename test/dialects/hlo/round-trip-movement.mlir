// This is written as Floe prints it, and must come back the same from generic form and from StableHLO's own printer.
// RUN: grep -v -e '^//' -e '^$' %s > %t
// RUN: penguin-opt %s --mlir-print-op-generic --mlir-print-debuginfo | penguin-opt | grep . | diff %t -
// RUN: %python %S/Inputs/reprint.py < %t | penguin-opt | grep . | diff %t -

module {
  func.func @static(%arg0: tensor<4xf32>, %arg1: tensor<4x4xf32>, %arg2: tensor<f32>) {
    %0 = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
    %1 = stablehlo.constant dense<(1.000000e+00,2.000000e+00)> : tensor<complex<f32>>
    %2 = stablehlo.iota dim = 1 : tensor<4x4xf32>
    %3 = stablehlo.reshape %arg1 : (tensor<4x4xf32>) -> tensor<16xf32>
    %4 = stablehlo.broadcast_in_dim %arg0, dims = [1] : (tensor<4xf32>) -> tensor<4x4xf32>
    %5 = stablehlo.broadcast %arg0, sizes = [4] : (tensor<4xf32>) -> tensor<4x4xf32>
    %6 = stablehlo.transpose %arg1, dims = [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
    %7 = stablehlo.reverse %arg1, dims = [0] : tensor<4x4xf32>
    %8 = stablehlo.slice %arg1 [0:4:2, 1:3] : (tensor<4x4xf32>) -> tensor<2x2xf32>
    %9 = stablehlo.concatenate %arg0, %arg0, dim = 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
    %10 = stablehlo.pad %arg0, %arg2, low = [-1], high = [2], interior = [1] : (tensor<4xf32>, tensor<f32>) -> tensor<8xf32>
    return
  }
  func.func @indexed(%arg0: tensor<4xf32>, %arg1: tensor<4xi32>, %arg2: tensor<4x4xf32>, %arg3: tensor<i32>) {
    %0 = stablehlo.dynamic_slice %arg2, %arg3, %arg3, sizes = [1, 2] : (tensor<4x4xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
    %1 = stablehlo.dynamic_update_slice %arg0, %arg0, %arg3 : (tensor<4xf32>, tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
    %2 = "stablehlo.gather"(%arg2, %arg1) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = true, slice_sizes = array<i64: 1, 4>}> : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
    %3 = "stablehlo.scatter"(%arg2, %arg1, %arg0) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>, unique_indices = true}> ({
    ^bb0(%arg4: tensor<f32>, %arg5: tensor<f32>):
      %6 = stablehlo.add %arg4, %arg5 : tensor<f32>
      stablehlo.return %6 : tensor<f32>
    }) : (tensor<4x4xf32>, tensor<4xi32>, tensor<4xf32>) -> tensor<4x4xf32>
    %4 = "stablehlo.sort"(%arg0) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%arg4: tensor<f32>, %arg5: tensor<f32>):
      %6 = stablehlo.compare GE, %arg4, %arg5 : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %6 : tensor<i1>
    }) : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "stablehlo.torch_index_select"(%arg2, %arg1) <{batch_dims = 0 : i64, dim = 0 : i64}> : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
    return
  }
  func.func @dynamic(%arg0: tensor<4xf32>, %arg1: tensor<4xi32>, %arg2: tensor<4x4xf32>, %arg3: tensor<f32>, %arg4: tensor<i32>, %arg5: tensor<2xi64>) {
    %0 = stablehlo.dynamic_reshape %arg2, %arg5 : (tensor<4x4xf32>, tensor<2xi64>) -> tensor<?x8xf32>
    %1 = stablehlo.dynamic_broadcast_in_dim %arg0, %arg5, dims = [1] {known_nonexpanding_dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<2xi64>) -> tensor<4x4xf32>
    %2 = stablehlo.dynamic_iota %arg5, dim = 0 : (tensor<2xi64>) -> tensor<4x4xf32>
    %3 = stablehlo.dynamic_pad %arg2, %arg3, %arg5, %arg5, %arg5 : (tensor<4x4xf32>, tensor<f32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<4x4xf32>
    %4 = stablehlo.real_dynamic_slice %arg2, %arg5, %arg5, %arg5 : (tensor<4x4xf32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<4x4xf32>
    %5 = "stablehlo.dynamic_gather"(%arg2, %arg1, %arg5) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}> : (tensor<4x4xf32>, tensor<4xi32>, tensor<2xi64>) -> tensor<4x4xf32>
    %6 = stablehlo.get_dimension_size %arg2, dim = 0 : (tensor<4x4xf32>) -> tensor<i32>
    %7 = stablehlo.set_dimension_size %arg2, %arg4, dim = 0 : (tensor<4x4xf32>, tensor<i32>) -> tensor<4x4xf32>
    return
  }
}
