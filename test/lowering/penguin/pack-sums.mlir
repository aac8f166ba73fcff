// RUN: penguin-opt %s --penguin-pack-sums | FileCheck %s

// The pixels of a patch are copied together, which fills Tensor, and the filters have them so already.
// CHECK-LABEL: func.func @patches
// CHECK:         %[[COPY:.*]] = penguin.nest
// CHECK:           penguin.load %{{.*}} : tensor<{{.*}}xbf16>
// CHECK:         penguin.reduce (%{{.*}} < 3, %{{.*}} < 256)
func.func @patches(%images: tensor<8x3x224x224xbf16>, %filters: tensor<768x3x16x16xbf16>) -> tensor<8x768x14x14xf32> {
  %r = penguin.nest (%n < 8, %o < 768, %y < 14, %x < 14) -> tensor<8x768x14x14xf32> {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%c < 3, %v < 16, %u < 16) init(%zero) -> f32 {
      %pixel = penguin.load %images[%n, %c, %y * 16 + %v, %x * 16 + %u] : tensor<8x3x224x224xbf16>
      %weight = penguin.load %filters[%o, %c, %v, %u] : tensor<768x3x16x16xbf16>
      %left = arith.extf %pixel : bf16 to f32
      %right = arith.extf %weight : bf16 to f32
      %product = arith.mulf %left, %right fastmath<contract> : f32
      penguin.yield %product : f32
    } combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    penguin.yield %sum : f32
  }
  return %r : tensor<8x768x14x14xf32>
}
