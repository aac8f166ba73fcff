// RUN: penguin-opt %s --hlo-emulate-e4m3fn | FileCheck %s --implicit-check-not=xf8E4M3FN

!x = tensor<4x4xf8E4M3FN>

// Moves stay on bytes, and a product takes bf16, which holds every value.
// CHECK: module attributes {floe.e4m3fn_inputs = array<i64: 0>, floe.e4m3fn_outputs = array<i64: 1>}
// CHECK-NEXT: func.func @main(%arg0: tensor<4x4xui8> {tf.aliasing_output = 1 : i32})
// CHECK-NEXT: %[[MOVED:.*]] = stablehlo.transpose %arg0
// CHECK: stablehlo.dot_general {{.*}} : (tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xf32>
// CHECK-NEXT: return %{{.*}}, %[[MOVED]]
func.func @main(%x: !x {tf.aliasing_output = 1 : i32}) -> (tensor<4x4xf32>, !x) {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (!x) -> !x
  %1 = stablehlo.dot_general %x, %0, contracting_dims = [1] x [0] : (!x, !x) -> tensor<4x4xf32>
  return %1, %0 : tensor<4x4xf32>, !x
}
