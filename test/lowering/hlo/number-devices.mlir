// RUN: penguin-opt %s --hlo-number-devices --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=channel

!x = tensor<2xf32>
#channel = #stablehlo.channel_handle<handle = 1, type = 0>

// CHECK: mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 4 : i32
module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {
  func.func @what_groups_count(%x: !x) -> tensor<ui32> {
    // Replicas, in each partition.
    // CHECK: all_gather{{.*}}dense<{{\[\[}}2, 0], [3, 1]]>
    "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (!x) -> tensor<4xf32>
    // Replicas, with all their partitions.
    // CHECK: all_gather{{.*}}dense<{{\[\[}}0, 2, 1, 3]]>
    "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<> : tensor<0x0xi64>, channel_handle = #channel}
        : (!x) -> tensor<8xf32>
    // Partitions, in each replica.
    // CHECK: collective_permute{{.*}}dense<{{\[\[}}0, 1], [2, 3]]>
    "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>, channel_handle = #channel}
        : (!x) -> !x
    // CHECK: %[[DEVICE:.*]] = stablehlo.replica_id
    // CHECK: stablehlo.remainder %[[DEVICE]]
    %id = stablehlo.partition_id : tensor<ui32>
    return %id : tensor<ui32>
  }
}

// -----

!x = tensor<2xf32>

module attributes {mhlo.num_replicas = 4 : i32} {
  sdy.mesh @mesh = <["x"=4]> {stablehlo.mesh = {axes = [{name = "x", size = 4 : i64}]}}

  // CHECK-LABEL: func.func @mesh
  // CHECK: dense<{{\[\[}}0, 2], [1, 3]]>
  func.func @mesh_groups(%x: !x) {
    "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh,
        axes = [#stablehlo.axis_ref<name = "x", sub_axis_info = (1)2>]>} : (!x) -> !x
    return
  }
}

// -----

!x = tensor<3xf32>

module attributes {mhlo.num_replicas = 2 : i32} {
  func.func @faults(%x: !x) {
    // expected-error @+2 {{names replica 2, but the replicas count from 0 to 1}}
    // expected-note @+1 {{--devices}}
    "stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[0, 2]]> : tensor<1x2xi64>} : (!x) -> !x
    // expected-error @+1 {{names replica 1 twice}}
    "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1], [1, 1]]> : tensor<2x2xi64>} : (!x) -> !x
    // expected-error @+1 {{its groups make the shape [6]}}
    "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!x) -> !x
    // expected-error @+1 {{cannot divide dimension 0 of tensor<3xf32> among 2 devices}}
    "stablehlo.all_to_all"(%x) {split_dimension = 0, concat_dimension = 0, split_count = 2,
        replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!x) -> !x
    // expected-error @+1 {{needs a region that takes two scalars of one type}}
    "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<f32>): stablehlo.return %a : tensor<f32> })
        {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!x) -> !x
    // expected-error @+1 {{names a mesh or an axis whose size the module does not give}}
    "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @none, axes = []>}
        : (!x) -> !x
    return
  }
}
