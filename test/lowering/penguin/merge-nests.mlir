// RUN: penguin-opt %s --hlo-to-penguin --penguin-merge-nests | FileCheck %s

!large = tensor<4096x2048xf32>

// The sum is stored and used in one pass.
// CHECK-LABEL: func.func @stored_and_used
// CHECK:         :2 = penguin.nest
// CHECK:           %[[SUM:.*]] = arith.addf
// CHECK-NEXT:      %[[PRODUCT:.*]] = arith.mulf %[[SUM]]
// CHECK-NEXT:      penguin.yield %[[SUM]], %[[PRODUCT]]
// CHECK-NOT:     penguin.nest
func.func @stored_and_used(%x: !large, %y: !large) -> (!large, !large) {
  %sum = stablehlo.add %x, %y : !large
  %product = stablehlo.multiply %sum, %x : !large
  return %sum, %product : !large, !large
}

// The sum cannot move down past the transpose that reads it.
// CHECK-LABEL: func.func @used_between
// CHECK-NOT:     :2 = penguin.nest
func.func @used_between(%x: !large, %y: !large) -> (!large, tensor<2048x4096xf32>, !large) {
  %sum = stablehlo.add %x, %y : !large
  %turned = stablehlo.transpose %sum, dims = [1, 0] : (!large) -> tensor<2048x4096xf32>
  %product = stablehlo.multiply %sum, %x : !large
  return %sum, %turned, %product : !large, tensor<2048x4096xf32>, !large
}

// A small sum stays in SBUF for its reader anyway.
// CHECK-LABEL: func.func @small
// CHECK-NOT:     :2 = penguin.nest
func.func @small(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %sum = stablehlo.add %x, %x : tensor<8x8xf32>
  %product = stablehlo.multiply %sum, %x : tensor<8x8xf32>
  return %sum, %product : tensor<8x8xf32>, tensor<8x8xf32>
}
