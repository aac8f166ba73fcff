// RUN: penguin-opt %s --hlo-scatter-reductions | FileCheck %s

#all = dense<[[0, 1]]> : tensor<1x2xi64>

module attributes {floe.devices = 2} {
  // The group takes the order of its devices' parts.
  // CHECK-LABEL: func.func @own_part
  // CHECK: %[[PART:.*]] = "stablehlo.reduce_scatter"(%arg0) <{replica_groups = dense<{{\[\[}}1, 0]]>
  // CHECK-NOT: all_reduce
  // CHECK: return %[[PART]]
  func.func @own_part(%x: tensor<8xf32>) -> tensor<4xf32> {
    %sum = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {replica_groups = #all} : (tensor<8xf32>) -> tensor<8xf32>
    %id = stablehlo.replica_id : tensor<ui32>
    %starts = stablehlo.constant dense<[4, 0]> : tensor<2xi32>
    %one = stablehlo.dynamic_slice %starts, %id, sizes = [1] : (tensor<2xi32>, tensor<ui32>) -> tensor<1xi32>
    %start = stablehlo.reshape %one : (tensor<1xi32>) -> tensor<i32>
    %part = stablehlo.dynamic_slice %sum, %start, sizes = [4] : (tensor<8xf32>, tensor<i32>) -> tensor<4xf32>
    return %part : tensor<4xf32>
  }

  // CHECK-LABEL: func.func @overlapping_parts
  // CHECK: all_reduce
  func.func @overlapping_parts(%x: tensor<8xf32>) -> tensor<4xf32> {
    %sum = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {replica_groups = #all} : (tensor<8xf32>) -> tensor<8xf32>
    %id = stablehlo.replica_id : tensor<ui32>
    %part = stablehlo.dynamic_slice %sum, %id, sizes = [4] : (tensor<8xf32>, tensor<ui32>) -> tensor<4xf32>
    return %part : tensor<4xf32>
  }
}
