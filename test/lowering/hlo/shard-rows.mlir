// RUN: penguin-opt %s --hlo-shard-rows | FileCheck %s

#all = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>
!large = tensor<4096x4096xbf16>
!small = tensor<4x64xbf16>

module attributes {floe.devices = 4, floe.target = "trn2"} {
  // The residual stays divided from one sum to the next.
  // CHECK-LABEL: func.func @residual
  // CHECK: "stablehlo.reduce_scatter"
  // CHECK: %[[H:.*]] = stablehlo.tanh {{.*}} : tensor<1024x4096xbf16>
  // CHECK: "stablehlo.all_gather"
  // CHECK: stablehlo.dot_general
  // CHECK: "stablehlo.reduce_scatter"
  // CHECK: stablehlo.multiply %[[H]], {{.*}} : tensor<1024x4096xbf16>
  // CHECK: "stablehlo.all_gather"
  func.func @residual(%x: !large, %w: !large) -> !large {
    %0 = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
      %c = stablehlo.add %a, %b : tensor<bf16>
      stablehlo.return %c : tensor<bf16>
    }) {replica_groups = #all} : (!large) -> !large
    %h = stablehlo.tanh %0 : !large
    %y = stablehlo.dot_general %h, %w, contracting_dims = [1] x [0] : (!large, !large) -> !large
    %1 = "stablehlo.all_reduce"(%y) ({ ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
      %c = stablehlo.add %a, %b : tensor<bf16>
      stablehlo.return %c : tensor<bf16>
    }) {replica_groups = #all} : (!large) -> !large
    %2 = stablehlo.multiply %h, %1 : !large
    return %2 : !large
  }

  // Each device adds an input of its own, so its rows are nobody else's.
  // CHECK-LABEL: func.func @own_input
  // CHECK: "stablehlo.all_reduce"
  func.func @own_input(%x: !large, %own: !large) -> tensor<4096xbf16> {
    %0 = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
      %c = stablehlo.add %a, %b : tensor<bf16>
      stablehlo.return %c : tensor<bf16>
    }) {replica_groups = #all} : (!large) -> !large
    %1 = stablehlo.add %0, %own : !large
    %zero = stablehlo.constant dense<0.0> : tensor<bf16>
    %2 = stablehlo.reduce(%1 init: %zero) applies stablehlo.add across dimensions = [1] : (!large, tensor<bf16>) -> tensor<4096xbf16>
    return %2 : tensor<4096xbf16>
  }

  // CHECK-LABEL: func.func @too_small
  // CHECK: "stablehlo.all_reduce"
  func.func @too_small(%x: !small) -> !small {
    %0 = "stablehlo.all_reduce"(%x) ({ ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
      %c = stablehlo.add %a, %b : tensor<bf16>
      stablehlo.return %c : tensor<bf16>
    }) {replica_groups = #all} : (!small) -> !small
    %1 = stablehlo.tanh %0 : !small
    return %1 : !small
  }
}
