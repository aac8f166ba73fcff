// RUN: penguin-opt %s --penguin-fill-lanes | FileCheck %s

// The gain repeats along the batch. With a copy of it for each, the 8 by 16 rows are one axis of 128.
// CHECK-LABEL: func.func @gain_of_groups
// CHECK:         %[[COPY:.*]] = penguin.nest
// CHECK:           penguin.load %arg1
// CHECK:         %[[GAINS:.*]] = penguin.reshape %[[COPY]]
// CHECK:         penguin.nest (%{{.*}} < 128)
// CHECK:           penguin.load %[[GAINS]]
func.func @gain_of_groups(%x: tensor<8x16x8192xf32>, %gain: tensor<16xf32>) -> tensor<8x16xf32> {
  %r = penguin.nest (%n < 8, %g < 16) -> tensor<8x16xf32> {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%i < 8192) init(%zero) -> f32 {
      %element = penguin.load %x[%n, %g, %i] : tensor<8x16x8192xf32>
      %scale = penguin.load %gain[%g] : tensor<16xf32>
      %scaled = arith.mulf %element, %scale : f32
      %term = math.exp %scaled : f32
      penguin.yield %term : f32
    } combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    penguin.yield %sum : f32
  }
  return %r : tensor<8x16xf32>
}
