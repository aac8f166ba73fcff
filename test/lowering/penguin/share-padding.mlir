// RUN: penguin-opt %s --penguin-share-padding | FileCheck %s

// The activation goes straight into its padded copy, and the sum reads it from there.
// CHECK-LABEL: func.func @residual
// CHECK-NOT:     math.tanh
// CHECK:         %[[PADDED:.*]] = penguin.update
// CHECK:           math.tanh
// CHECK:         penguin.nest
// CHECK:           penguin.load %[[PADDED]][%{{.*}}, %{{.*}} + 1, %{{.*}} + 1]
!plain = tensor<256x62x62xf32>
!padded = tensor<256x64x64xf32>
func.func @residual(%x: !plain) -> (!padded, !plain) {
  %activation = penguin.nest (%c < 256, %v < 62, %u < 62) -> !plain {
    %element = penguin.load %x[%c, %v, %u] : !plain
    %result = math.tanh %element : f32
    penguin.yield %result : f32
  }
  %zeros = penguin.nest (%c < 256, %v < 64, %u < 64) -> !padded {
    %zero = arith.constant 0.0 : f32
    penguin.yield %zero : f32
  }
  %padded = penguin.update %zeros (%c < 256, %v < 62, %u < 62) unique : !padded {
    %element = penguin.load %activation[%c, %v, %u] : !plain
    penguin.store %element at [%c, %v + 1, %u + 1] : f32
  }
  %sum = penguin.nest (%c < 256, %v < 62, %u < 62) -> !plain {
    %left = penguin.load %activation[%c, %v, %u] : !plain
    %right = penguin.load %x[%c, %v, %u] : !plain
    %result = arith.addf %left, %right : f32
    penguin.yield %result : f32
  }
  return %padded, %sum : !padded, !plain
}
