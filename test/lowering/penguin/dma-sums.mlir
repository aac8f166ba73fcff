// RUN: penguin-opt %s --penguin-selection-pipeline | FileCheck %s
// RUN: floe compile %s --internal-tensorizer-opt-level=codegen_only --verify -o %t.floe

// Of each block of 400, Vector adds the first 100 and the store adds the rest. The last block is all the store's.
// CHECK: walrus.tensor_tensor {{.*}}, add : sbuf<128x100xf32>
// CHECK: walrus.dma_copy %arg2
// CHECK: walrus.dma_compute %arg2
module attributes {floe.target = "trn2"} {
  func.func @main(%x: tensor<200x1000xf32>, %bias: tensor<1000xf32>) -> tensor<200x1000xf32> {
    %y = penguin.nest (%i < 200, %j < 1000) -> tensor<200x1000xf32>
        attributes {penguin.blocks = array<i64: 128, 400>, penguin.lanes = 0, penguin.dma_sums = 300} {
      %a = penguin.load %x[%i, %j] : tensor<200x1000xf32>
      %b = penguin.load %bias[%j] : tensor<1000xf32>
      %square = arith.mulf %a, %a : f32
      %sum = arith.addf %b, %square : f32
      penguin.yield %sum : f32
    }
    return %y : tensor<200x1000xf32>
  }
}
