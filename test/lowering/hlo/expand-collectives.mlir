// RUN: penguin-opt %s --hlo-expand-collectives | FileCheck %s

#all = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>

module attributes {floe.devices = 4, floe.target = "trn2"} {
  // CHECK-LABEL: func.func @few_integers
  // CHECK: "stablehlo.all_gather"{{.*}} -> tensor<4x8xi32>
  // CHECK: stablehlo.reduce
  func.func @few_integers(%x: tensor<8xi32>) -> tensor<8xi32> {
    %0 = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) {replica_groups = #all} : (tensor<8xi32>) -> tensor<8xi32>
    return %0 : tensor<8xi32>
  }

  // CHECK-LABEL: func.func @many_factors
  // CHECK: "stablehlo.all_to_all"{{.*}} -> tensor<4x2500000xf32>
  // CHECK-COUNT-2: stablehlo.multiply
  // CHECK: "stablehlo.all_gather"{{.*}} -> tensor<10000000xf32>
  func.func @many_factors(%x: tensor<10000000xf32>) -> tensor<10000000xf32> {
    %0 = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.multiply %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {replica_groups = #all} : (tensor<10000000xf32>) -> tensor<10000000xf32>
    return %0 : tensor<10000000xf32>
  }

  // CHECK-LABEL: func.func @groups_of_one
  // CHECK-NEXT: return %arg0
  func.func @groups_of_one(%x: tensor<8xf32>) -> tensor<8xf32> {
    %0 = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {replica_groups = dense<[[0], [1], [2], [3]]> : tensor<4x1xi64>} : (tensor<8xf32>) -> tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}
