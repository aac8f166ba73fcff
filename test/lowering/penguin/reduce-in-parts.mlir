// RUN: penguin-opt %s --hlo-to-penguin --penguin-fuse-elementwise --penguin-reduce-in-parts | FileCheck %s

!x = tensor<2048x128xf32>
!w = tensor<128x4096xf32>
!large = tensor<2048x4096xf32>
!small = tensor<2048x128xf32>

// The matmul also stores a sum of squares for each row, and only those are read again.
// CHECK-LABEL: func.func @norm
// CHECK:         :2 = penguin.nest {{.*}} -> tensor<2048x8x512xf32>, tensor<2048x8x1xf32>
// CHECK:         penguin.nest () -> tensor<f32>
// CHECK:           penguin.load {{.*}} : tensor<16384xf32>
func.func @norm(%x: !x, %w: !w) -> (!large, tensor<f32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !w) -> !large
  %squares = stablehlo.multiply %product, %product : !large
  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!large, tensor<f32>) -> tensor<f32>
  return %product, %sum : !large, tensor<f32>
}

// A small result stays in SBUF, so reading it again costs no traffic.
// CHECK-LABEL: func.func @resident
// CHECK-NOT:     :2 = penguin.nest
func.func @resident(%x: !x, %w: tensor<128x128xf32>) -> (!small, tensor<f32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, tensor<128x128xf32>) -> !small
  %squares = stablehlo.multiply %product, %product : !small
  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!small, tensor<f32>) -> tensor<f32>
  return %product, %sum : !small, tensor<f32>
}
