// RUN: walrus-opt %s --walrus-unroll --walrus-interleave=verify | FileCheck %s
// RUN: sed 's/@copy(%%x,/@copy(%%y,/' %s | walrus-opt --walrus-unroll --walrus-interleave=verify \
// RUN:   | FileCheck %s --check-prefix=WAITS

!table = memref<2048x8192xf32, "hbm">

// The copy keeps only DMA busy, so it runs within the kernel before it.
// CHECK-LABEL: func.func @main
// CHECK:         walrus.tensor_scalar
// CHECK:         walrus.dma_copy %arg2
// CHECK:         walrus.tensor_scalar
// It stays where it is if it reads that kernel's result.
// WAITS:         walrus.dma_copy %arg2
// WAITS-NOT:     walrus.tensor_scalar
func.func @main(%x: !table, %y: !table {walrus.output}, %z: !table {walrus.output}) {
  func.call @compute(%y) : (!table) -> ()
  func.call @copy(%x, %z) : (!table, !table) -> ()
  return
}
func.func private @compute(%to: !table) {
  %t = walrus.alloc : sbuf<128x8192xf32>
  walrus.memset %t, 1.0 : sbuf<128x8192xf32>
  affine.for %i = 0 to 100 {
    walrus.tensor_scalar %t, %t, multiply, 0.5 : sbuf<128x8192xf32>
  }
  walrus.dma_copy %to[0:128, :], %t : !table, sbuf<128x8192xf32>
  return
}
func.func private @copy(%from: !table, %to: !table) {
  affine.for %i = 0 to 16 {
    %t = walrus.alloc : sbuf<128x8192xf32>
    walrus.dma_copy %t, %from[%i * 128 +: 128, :] : sbuf<128x8192xf32>, !table
    walrus.dma_copy %to[%i * 128 +: 128, :], %t : !table, sbuf<128x8192xf32>
  }
  return
}
