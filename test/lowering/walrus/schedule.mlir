// RUN: walrus-opt %s --walrus-schedule=verify --split-input-file | FileCheck %s
// The second load starts before the first tile is computed. The third shares that tile's address, and so must wait.

// CHECK: walrus.dma_copy %{{.*}}, %arg0[0:128, :]
// CHECK: walrus.dma_copy %{{.*}}, %arg0[128:256, :]
// CHECK: walrus.reciprocal
// CHECK: walrus.dma_copy %{{.*}}, %arg0[256:384, :]
func.func @main(%x: memref<384x512xf32, "hbm">) {
  %a = walrus.alloc at 0 : sbuf<128x512xf32>
  %b = walrus.alloc at 2048 : sbuf<128x512xf32>
  %c = walrus.alloc at 0 : sbuf<128x512xf32>
  walrus.dma_copy %a, %x[0:128, :] : sbuf<128x512xf32>, hbm<384x512xf32>
  walrus.reciprocal %a, %a : sbuf<128x512xf32>
  walrus.dma_copy %c, %x[256:384, :] : sbuf<128x512xf32>, hbm<384x512xf32>
  walrus.dma_copy %b, %x[128:256, :] : sbuf<128x512xf32>, hbm<384x512xf32>
  return
}

// -----

// The first load leaves half of the DMA engines idle. The third could use them, but does not pass the second.
// CHECK-LABEL: module @narrow
// CHECK:         walrus.dma_copy %{{.*}}, %arg0[0:64, :]
// CHECK-NOT:     walrus.dma_copy %{{.*}}, %arg0[128:256, :]
// CHECK:         walrus.dma_copy %{{.*}}, %arg0[64:72, :]
module @narrow {
  func.func @main(%x: memref<256x4096xf32, "hbm">) {
    %a = walrus.alloc at 0 : sbuf<64x4096xf32>
    %b = walrus.alloc at 16384 : sbuf<8x4096xf32>
    %c = walrus.alloc at 32768 : sbuf<128x4096xf32>
    walrus.dma_copy %a, %x[0:64, :] : sbuf<64x4096xf32>, hbm<256x4096xf32>
    walrus.dma_copy %b, %x[64:72, :] : sbuf<8x4096xf32>, hbm<256x4096xf32>
    walrus.dma_copy %c, %x[128:256, :] : sbuf<128x4096xf32>, hbm<256x4096xf32>
    return
  }
}
