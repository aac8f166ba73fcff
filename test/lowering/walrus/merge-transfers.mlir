// RUN: walrus-opt %s --walrus-unroll --walrus-merge-transfers=verify | FileCheck %s

func.func @main(%x: memref<512x2048xf32, "hbm">, %y: memref<128x64xf32, "hbm"> {walrus.output}) {
  %t = walrus.alloc : sbuf<128x2048xf32>
  // Neighbouring columns become long runs, up to the length that moves at full speed.
  // CHECK: walrus.dma_copy %0[:, 0:1024], %arg0[0:128, 0:1024]
  // CHECK-NEXT: walrus.dma_copy %0[:, 1024:2048], %arg0[0:128, 1024:2048]
  affine.for %i = 0 to 16 {
    walrus.dma_copy %t[:, %i * 128 +: 128], %x[0:128, %i * 128 +: 128] : sbuf<128x2048xf32>, hbm<512x2048xf32>
  }
  // Strips become one more dimension.
  // CHECK-NEXT: walrus.dma_copy %0[:, 0:32], %arg0 from 0 [128 by 2048, 4 by 262144, 8]
  affine.for %i = 0 to 4 {
    walrus.dma_copy %t[:, %i * 8 +: 8], %x[%i * 128 +: 128, 0:8] : sbuf<128x2048xf32>, hbm<512x2048xf32>
  }
  // These overlap, so the later one must land later.
  // CHECK-NEXT: walrus.dma_copy %arg1[:, 0:32]
  // CHECK-NEXT: walrus.dma_copy %arg1[:, 16:48]
  affine.for %i = 0 to 2 {
    walrus.dma_copy %y[:, %i * 16 +: 32], %t[:, %i * 32 +: 32] : hbm<128x64xf32>, sbuf<128x2048xf32>
  }
  return
}
