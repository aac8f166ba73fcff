// RUN: penguin-opt %s --penguin-selection-pipeline | FileCheck %s
// RUN: floe compile %s --internal-tensorizer-opt-level=codegen_only --verify -o %t.floe

// The rows end in a short strip, and the terms in half a strip, which reaches three quarters of the partitions.
// CHECK-NOT: walrus.transpose
// CHECK: walrus.stream_transpose
// CHECK-COUNT-16: walrus.dma_copy
// CHECK-COUNT-2: walrus.matmul
// CHECK-NOT: walrus.transpose
module attributes {floe.target = "trn1"} {
  func.func @main(%x: tensor<288x704xbf16>, %w: tensor<704x100xbf16>) -> tensor<288x100xf32> {
    %y = penguin.nest (%i < 288, %j < 100) -> tensor<288x100xf32>
        attributes {penguin.blocks = array<i64: 288, 100>, penguin.lanes = 0, penguin.vector_transposes} {
      %zero = arith.constant 0.0 : f32
      %sum = penguin.reduce (%k < 704) init(%zero) -> f32 {
        %a = penguin.load %x[%i, %k] : tensor<288x704xbf16>
        %b = penguin.load %w[%k, %j] : tensor<704x100xbf16>
        %wide_a = arith.extf %a : bf16 to f32
        %wide_b = arith.extf %b : bf16 to f32
        %term = arith.mulf %wide_a, %wide_b : f32
        penguin.yield %term : f32
      } combine (%acc: f32, %next: f32) {
        %more = arith.addf %acc, %next : f32
        penguin.yield %more : f32
      }
      penguin.yield %sum : f32
    }
    return %y : tensor<288x100xf32>
  }
}
