// RUN: walrus-opt %s --walrus-unroll --walrus-split-buffers=verify | FileCheck %s
// Tiles that no operand straddles become buffers of their own. The last two are read together, so they stay one.

// CHECK: %[[FIRST:.*]] = walrus.alloc : sbuf<128x256xf32>
// CHECK-NEXT: walrus.memset %[[FIRST]], 0.0
// CHECK-NEXT: %[[REST:.*]] = walrus.alloc : sbuf<128x512xf32>
// CHECK-NEXT: walrus.memset %[[REST]][:, 0:256], 0.0
// CHECK-NEXT: walrus.memset %[[REST]][:, 256:512], 0.0
// CHECK-NEXT: walrus.dma_copy %arg0, %[[REST]] :
func.func @main(%y: memref<128x512xf32, "hbm"> {walrus.output}) {
  %block = walrus.alloc : sbuf<128x768xf32>
  affine.for %i = 0 to 3 {
    walrus.memset %block[:, %i * 256 +: 256], 0.0 : sbuf<128x768xf32>
  }
  walrus.dma_copy %y, %block[:, 256:768] : hbm<128x512xf32>, sbuf<128x768xf32>
  return
}
