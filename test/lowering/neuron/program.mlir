// RUN: walrus-opt %s --walrus-to-neuron --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s
// The program keeps the signature, the constants and the locations. Of the functions, only scalar programs remain.

// CHECK:      neuron.program hbm 160 runs [@nothing] {
// CHECK-NEXT:   neuron.input at 0 : tensor<2x3xi1>
// CHECK-NEXT:   neuron.output at 32 : tensor<i64>
// CHECK-NEXT:   neuron.constant dense<[1, 2]> : tensor<2xi32> at 64
// CHECK:          neuron.scalar_program 0, [hbm(0) ui8[6]], [hbm(32) ui8[8]] then s3 += 1 loc("sort")
// CHECK:          neuron.dma_copy hbm(128) i32[2], hbm(64) i32[2], dge_mode = none then s6 += 16 spill
// CHECK-NOT:  @main
// CHECK:      func.func private @nothing
func.func @main(%x: memref<2x3xi1, "hbm"> {walrus.address = 0}, %y: memref<i64, "hbm"> {walrus.address = 32, walrus.output}) {
  %c = walrus.constant dense<[1, 2]> : tensor<2xi32> at 64
  %s = walrus.alloc spill at 128 : hbm<8xi32>
  walrus.scalar_program @nothing ins(%x) outs(%y) : hbm<2x3xi1>, hbm<i64> loc("sort")
  walrus.dma_copy %s[0:2], %c, dge_mode = none : hbm<8xi32>, hbm<2xi32>
  return
}

func.func private @nothing(%from: memref<6xi1>, %to: memref<i64> {penguin.out}) {
  return
}
