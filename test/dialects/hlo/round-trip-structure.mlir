// This is written as Floe prints it, and must come back the same from generic form and from StableHLO's own printer.
// RUN: grep -v -e '^//' -e '^$' %s > %t
// RUN: penguin-opt %s --mlir-print-op-generic --mlir-print-debuginfo | penguin-opt | grep . | diff %t -
// RUN: %python %S/Inputs/reprint.py < %t | penguin-opt | grep . | diff %t -

module {
  func.func @control(%arg0: tensor<4xf32>, %arg1: tensor<i32>, %arg2: tensor<i1>, %arg3: !stablehlo.token) {
    %0 = "stablehlo.if"(%arg2) ({
      stablehlo.return %arg0 : tensor<4xf32>
    }, {
      stablehlo.return %arg0 : tensor<4xf32>
    }) : (tensor<i1>) -> tensor<4xf32>
    %1 = "stablehlo.case"(%arg1) ({
      stablehlo.return %arg0 : tensor<4xf32>
    }) : (tensor<i32>) -> tensor<4xf32>
    %2:2 = stablehlo.while(%arg4 = %arg2, %arg5 = %arg3) : tensor<i1>, !stablehlo.token
    cond {
      stablehlo.return %arg4 : tensor<i1>
    } do {
      stablehlo.return %arg4, %arg5 : tensor<i1>, !stablehlo.token
    }
    %3:2 = stablehlo.optimization_barrier %arg0, %arg1 : tensor<4xf32>, tensor<i32>
    %4 = stablehlo.tuple %arg0, %arg3 : tuple<tensor<4xf32>, !stablehlo.token>
    %5 = stablehlo.get_tuple_element %4[0] : (tuple<tensor<4xf32>, !stablehlo.token>) -> tensor<4xf32>
    %6 = stablehlo.create_token : !stablehlo.token
    %7 = stablehlo.after_all %arg3, %arg3 : !stablehlo.token
    return
  }
  func.func @named(%arg0: tensor<4xf32>) {
    %0 = stablehlo.custom_call @"Any-name"(%arg0) {api_version = 2 : i32, backend_config = "1", has_side_effect = true, output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]} : (tensor<4xf32>) -> tensor<4xf32>
    stablehlo.composite "my.op" %arg0 {composite_attributes = {k = 2 : i64}, decomposition = @named, version = 1 : i32} : (tensor<4xf32>) -> ()
    return
  }
  func.func @devices(%arg0: tensor<4xf32>, %arg1: !stablehlo.token) {
    %0 = stablehlo.partition_id : tensor<ui32>
    %1 = stablehlo.replica_id : tensor<ui32>
    %2 = "stablehlo.all_gather"(%arg0) <{all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>}> : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "stablehlo.all_reduce"(%arg0) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>, replica_groups = dense<0> : tensor<1x1xi64>, use_global_device_ids}> ({
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
      %13 = stablehlo.add %arg2, %arg3 : tensor<f32>
      stablehlo.return %13 : tensor<f32>
    }) : (tensor<4xf32>) -> tensor<4xf32>
    %4 = "stablehlo.reduce_scatter"(%arg0) <{replica_groups = dense<0> : tensor<1x1xi64>, scatter_dimension = 0 : i64}> ({
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
      %13 = stablehlo.add %arg2, %arg3 : tensor<f32>
      stablehlo.return %13 : tensor<f32>
    }) : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "stablehlo.all_to_all"(%arg0) <{concat_dimension = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>, split_count = 1 : i64, split_dimension = 0 : i64}> : (tensor<4xf32>) -> tensor<4xf32>
    %6 = "stablehlo.collective_broadcast"(%arg0) <{replica_groups = dense<0> : tensor<1x1xi64>}> : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "stablehlo.collective_permute"(%arg0) <{source_target_pairs = dense<0> : tensor<1x2xi64>}> : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "stablehlo.cross-replica-sum"(%arg0) <{replica_groups = dense<0> : tensor<1x1xi64>}> : (tensor<4xf32>) -> tensor<4xf32>
    %9:2 = "stablehlo.infeed"(%arg1) <{infeed_config = ""}> : (!stablehlo.token) -> (tensor<4xf32>, !stablehlo.token)
    %10 = "stablehlo.outfeed"(%arg0, %arg1) <{outfeed_config = ""}> : (tensor<4xf32>, !stablehlo.token) -> !stablehlo.token
    %11 = "stablehlo.send"(%arg0, %arg1) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>, is_host_transfer = true}> : (tensor<4xf32>, !stablehlo.token) -> !stablehlo.token
    %12:2 = "stablehlo.recv"(%arg1) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 3>, is_host_transfer = true}> : (!stablehlo.token) -> (tensor<4xf32>, !stablehlo.token)
    return
  }
  sdy.mesh @mesh = <["x"=1]>
  func.func @shardings(%arg0: tensor<4xf32>, %arg1: tensor<4x4xf32>) {
    %0 = sdy.sharding_constraint %arg1 <@mesh, [{"x"}, {?}]> : tensor<4x4xf32>
    %1 = sdy.reshard %arg0 <@mesh, [{}]> : tensor<4xf32>
    sdy.sharding_group %arg0 group_id=0 : tensor<4xf32>
    %2 = stablehlo.abs %arg0 {sdy.sharding = #sdy.sharding_per_value<[<@mesh, [{"x"}]>]>} : tensor<4xf32>
    %3 = sdy.manual_computation(%arg0) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%arg2: tensor<4xf32>) {
      sdy.return %arg2 : tensor<4xf32>
    } : (tensor<4xf32>) -> tensor<4xf32>
    return
  }
}
