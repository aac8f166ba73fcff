// RUN: walrus-opt %s --walrus-build="optlevel=6 verify" | FileCheck %s --check-prefixes=CHECK,DOUBLED
// RUN: walrus-opt %s --walrus-build="optlevel=8 verify" | FileCheck %s --check-prefixes=CHECK,PLAIN
// The loop over HBM stays. The one inside it would move an operand on the chip, so it is unrolled.

// Level 6 puts eight trips in one, so that they have different tiles, and the five left over follow the loop.
// DOUBLED: affine.for %[[I:.*]] = 0 to 12 {
// DOUBLED: %arg0[%[[I]] * 1024 +: 128, :]
// DOUBLED: %arg0[%[[I]] * 1024 + 128 +: 128, :]
// PLAIN: affine.for %[[I:.*]] = 0 to 101 {
// PLAIN: %arg0[%[[I]] * 128 +: 128, :]
// CHECK-NOT: affine.for
// CHECK: }
// DOUBLED: %arg0[12800:12928, :]
// PLAIN-NEXT: return
func.func @main(%x: memref<12928x512xf32, "hbm">, %y: memref<12928x512xf32, "hbm"> {walrus.output}) {
  affine.for %i = 0 to 101 {
    %t = walrus.alloc : sbuf<128x512xf32>
    walrus.dma_copy %t, %x[%i * 128 +: 128, :] : sbuf<128x512xf32>, hbm<12928x512xf32>
    affine.for %j = 0 to 16 {
      walrus.reciprocal %t[:, %j * 32 +: 32], %t[:, %j * 32 +: 32] : sbuf<128x512xf32>
    }
    walrus.dma_copy %y[%i * 128 +: 128, :], %t : hbm<12928x512xf32>, sbuf<128x512xf32>
  }
  return
}
