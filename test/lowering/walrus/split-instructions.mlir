// RUN: walrus-opt %s --walrus-split-instructions | FileCheck %s
// The two tiles do not fit in SBUF together, so the kernel compiles only once its instructions are cut.
// RUN: not walrus-opt %s --walrus-build 2>&1 | FileCheck %s --check-prefix=UNCUT
// RUN: walrus-opt %s --walrus-split-instructions --walrus-build=verify -o /dev/null

// UNCUT: error: the buffers of this instruction take 200000 bytes
func.func @main(%x: memref<128x25000xf32, "hbm">, %y: memref<128x25000xf32, "hbm"> {walrus.output}) {
  %a = walrus.alloc : sbuf<128x25000xf32>
  %b = walrus.alloc : sbuf<128x25000xf32>
  // CHECK: walrus.dma_copy %0[:, 0:4096], %arg0[:, 0:4096]
  // CHECK: walrus.dma_copy %0[:, 24576:25000], %arg0[:, 24576:25000]
  walrus.dma_copy %a, %x : sbuf<128x25000xf32>, hbm<128x25000xf32>
  // CHECK-COUNT-7: walrus.activation
  walrus.activation %b, exp, %a : sbuf<128x25000xf32>, sbuf<128x25000xf32>
  walrus.dma_copy %y, %b : hbm<128x25000xf32>, sbuf<128x25000xf32>
  // In pieces, this would read what it has already overwritten.
  // CHECK: walrus.tensor_copy %0[:, 1:8193], %0[:, 0:8192]
  walrus.tensor_copy %a[:, 1:8193], %a[:, 0:8192] : sbuf<128x25000xf32>
  return
}
