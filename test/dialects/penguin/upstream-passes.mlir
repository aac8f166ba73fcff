// RUN: penguin-opt %s --inline --canonicalize --cse --symbol-dce | FileCheck %s

// CHECK-LABEL: func.func @reshapes_cancel
// CHECK-NEXT: return %arg0
func.func @reshapes_cancel(%x: tensor<6xf32>) -> tensor<6xf32> {
  %a = penguin.reshape %x : tensor<6xf32> -> tensor<2x3xf32>
  %b = penguin.reshape %a : tensor<2x3xf32> -> tensor<3x2xf32>
  %c = penguin.reshape %b : tensor<3x2xf32> -> tensor<6xf32>
  return %c : tensor<6xf32>
}

// Two inlined copies of a nest become one, and its constant stays inside it.
// CHECK-LABEL: func.func @twice
// CHECK-NEXT: %[[ONES:.*]] = penguin.nest
// CHECK-NEXT:   arith.constant 1.0
// CHECK-NEXT:   penguin.yield
// CHECK-NEXT: }
// CHECK-NEXT: return %[[ONES]], %[[ONES]]
// CHECK-NOT: @ones
func.func @twice() -> (tensor<4xf32>, tensor<4xf32>) {
  %a = call @ones() : () -> tensor<4xf32>
  %b = call @ones() : () -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}
func.func private @ones() -> tensor<4xf32> {
  %r = penguin.nest (%i < 4) -> tensor<4xf32> {
    %one = arith.constant 1.0 : f32
    penguin.yield %one : f32
  }
  return %r : tensor<4xf32>
}
