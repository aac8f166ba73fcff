// RUN: penguin-opt %s --hlo-to-penguin --penguin-fuse-elementwise --penguin-save-statistics | FileCheck %s

!large = tensor<4096x2048xf32>
!rows = tensor<4096xf32>

// The first kernel that needs the sums stores them for the second.
// CHECK-LABEL: func.func @two_readers
// CHECK:         %[[BOTH:.*]]:2 = penguin.nest {{.*}} -> tensor<4096x2048xf32>, tensor<4096x1xf32>
// CHECK:           penguin.reduce
// CHECK-NOT:     penguin.reduce
func.func @two_readers(%x: !large, %y: !large) -> (!large, !large) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (!large, tensor<f32>) -> !rows
  %spread = stablehlo.broadcast_in_dim %sums, dims = [0] : (!rows) -> !large
  %first = stablehlo.subtract %x, %spread : !large
  %second = stablehlo.multiply %y, %spread : !large
  return %first, %second : !large, !large
}

// The kernel that reads the rows comes too late for the other.
// CHECK-LABEL: func.func @needed_earlier
// CHECK-NOT:     :2 = penguin.nest
func.func @needed_earlier(%x: !large, %y: !large) -> (!large, !large) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (!large, tensor<f32>) -> !rows
  %spread = stablehlo.broadcast_in_dim %sums, dims = [0] : (!rows) -> !large
  %first = stablehlo.multiply %y, %spread : !large
  %second = stablehlo.subtract %x, %spread : !large
  return %first, %second : !large, !large
}
