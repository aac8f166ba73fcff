// RUN: penguin-opt %s --canonicalize | FileCheck %s

!x = tensor<2x3xf32>

// CHECK-LABEL: func.func @moves_that_change_nothing
// CHECK-NEXT: return %arg0
func.func @moves_that_change_nothing(%x: !x, %s: tensor<f32>) -> !x {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (!x) -> tensor<3x2xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<3x2xf32>) -> !x
  %2 = stablehlo.reshape %1 : (!x) -> tensor<6xf32>
  %3 = stablehlo.reshape %2 : (tensor<6xf32>) -> !x
  %4 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (!x) -> !x
  %5 = stablehlo.slice %4 [0:2, 0:3] : (!x) -> !x
  %6 = stablehlo.pad %5, %s, low = [0, 0], high = [0, 0], interior = [0, 0] : (!x, tensor<f32>) -> !x
  %7 = stablehlo.concatenate %6, dim = 0 : (!x) -> !x
  %8 = stablehlo.convert %7 : !x
  return %8 : !x
}

// Each of these keeps its type, and yet moves elements.
// CHECK-LABEL: func.func @moves_that_keep_the_type
// CHECK-NEXT: stablehlo.transpose
// CHECK-NEXT: stablehlo.broadcast_in_dim
// CHECK-NEXT: stablehlo.pad
func.func @moves_that_keep_the_type(%x: tensor<2x2xf32>, %s: tensor<f32>) -> tensor<2x2xf32> {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.pad %1, %s, low = [1, 0], high = [-1, 0], interior = [0, 0]
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}
