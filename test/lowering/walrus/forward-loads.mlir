// RUN: walrus-opt %s --walrus-unroll --walrus-forward-loads=verify --split-input-file | FileCheck %s

// A value that goes from one kernel to the next never reaches HBM, even when it is stored and loaded in other pieces.
// CHECK-LABEL: func.func @main
// CHECK: walrus.memset %[[LEFT:.*]], 1.0
// CHECK: walrus.memset %[[RIGHT:.*]], 2.0
// CHECK-NOT: walrus.dma_copy
// CHECK: walrus.tensor_tensor %{{.*}}, %[[LEFT]][:, 32:64], %[[RIGHT]][:, 0:32], add
func.func @main() {
  %between = walrus.alloc : hbm<128x128xf32>
  %left = walrus.alloc : sbuf<128x64xf32>
  %right = walrus.alloc : sbuf<128x64xf32>
  walrus.memset %left, 1.0 : sbuf<128x64xf32>
  walrus.dma_copy %between[:, 0:64], %left : hbm<128x128xf32>, sbuf<128x64xf32>
  walrus.memset %right, 2.0 : sbuf<128x64xf32>
  walrus.dma_copy %between[:, 64:128], %right : hbm<128x128xf32>, sbuf<128x64xf32>
  %middle = walrus.alloc : sbuf<128x64xf32>
  %sum = walrus.alloc : sbuf<128x32xf32>
  walrus.dma_copy %middle, %between[:, 32:96] : sbuf<128x64xf32>, hbm<128x128xf32>
  walrus.tensor_tensor %sum, %middle[:, 0:32], %middle[:, 32:64], add : sbuf<128x32xf32>, sbuf<128x64xf32>
  return
}

// -----

// A load is repeated only once either copy has changed.
// CHECK-LABEL: func.func @main
// CHECK: walrus.dma_copy %[[FIRST:.*]], %arg0
// CHECK-NOT: walrus.dma_copy
// CHECK: walrus.reciprocal %[[RESULT:.*]], %[[FIRST]]
// CHECK: walrus.dma_copy %arg0[64:128, :], %[[RESULT]]
// CHECK: walrus.memset %[[RESULT]]
// CHECK: walrus.dma_copy %{{.*}}, %arg0 :
// CHECK: walrus.dma_copy %{{.*}}, %arg0[64:128, :]
func.func @main(%y: memref<128x64xf32, "hbm"> {walrus.output}) {
  %first = walrus.alloc : sbuf<128x64xf32>
  %second = walrus.alloc : sbuf<128x64xf32>
  %result = walrus.alloc : sbuf<128x64xf32>
  %third = walrus.alloc : sbuf<128x64xf32>
  %fourth = walrus.alloc : sbuf<64x64xf32>
  walrus.dma_copy %first, %y : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.dma_copy %second, %y : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.reciprocal %result, %second : sbuf<128x64xf32>, sbuf<128x64xf32>
  walrus.dma_copy %y[64:128, :], %result[0:64, :] : hbm<128x64xf32>, sbuf<128x64xf32>
  walrus.memset %result, 0.0 : sbuf<128x64xf32>
  walrus.dma_copy %third, %y : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.dma_copy %fourth, %y[64:128, :] : sbuf<64x64xf32>, hbm<128x64xf32>
  return
}

// -----

// Keeping the first tile would leave no room for the work in between to overlap.
// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: walrus.dma_copy
func.func @main(%x: memref<128x16384xf32, "hbm">) {
  affine.for %i = 0 to 2 {
    %t = walrus.alloc : sbuf<128x16384xf32>
    %other = walrus.alloc : sbuf<128x24576xf32>
    walrus.dma_copy %t, %x : sbuf<128x16384xf32>, hbm<128x16384xf32>
    walrus.memset %other, 0.0 : sbuf<128x24576xf32>
    %column = walrus.alloc : sbuf<128x1xf32>
    walrus.tensor_reduce %column, add, %t : sbuf<128x1xf32>, sbuf<128x16384xf32>
  }
  return
}

// -----

// One instruction reads both halves, so they are computed side by side in its tile.
// CHECK-LABEL: func.func @main
// CHECK: walrus.memset %[[WHOLE:.*]][:, 0:64], 1.0
// CHECK: walrus.memset %[[WHOLE]][:, 64:128], 2.0
// CHECK-NOT: walrus.dma_copy
// CHECK: walrus.reciprocal %{{.*}}, %[[WHOLE]] :
func.func @main(%y: memref<128x128xf32, "hbm"> {walrus.output}) {
  %between = walrus.alloc : hbm<128x128xf32>
  %left = walrus.alloc : sbuf<128x64xf32>
  %right = walrus.alloc : sbuf<128x64xf32>
  walrus.memset %left, 1.0 : sbuf<128x64xf32>
  walrus.dma_copy %between[:, 0:64], %left : hbm<128x128xf32>, sbuf<128x64xf32>
  walrus.memset %right, 2.0 : sbuf<128x64xf32>
  walrus.dma_copy %between[:, 64:128], %right : hbm<128x128xf32>, sbuf<128x64xf32>
  %whole = walrus.alloc : sbuf<128x128xf32>
  %result = walrus.alloc : sbuf<128x128xf32>
  walrus.dma_copy %whole, %between : sbuf<128x128xf32>, hbm<128x128xf32>
  walrus.reciprocal %result, %whole : sbuf<128x128xf32>, sbuf<128x128xf32>
  walrus.dma_copy %y, %result : hbm<128x128xf32>, sbuf<128x128xf32>
  return
}

// -----

// A tensor that two cores share has an address. It is still stored, but loaded only after a barrier, and then once.
// CHECK-LABEL: func.func @main
// CHECK: walrus.dma_copy %{{.*}}, %[[OWN:.*]] : hbm
// CHECK-NOT: walrus.dma_copy
// CHECK: walrus.reciprocal %{{.*}}, %[[OWN]]
// CHECK: walrus.core_barrier
// CHECK: walrus.dma_copy %[[THEIRS:.*]], %{{.*}} : sbuf
// CHECK-NOT: walrus.dma_copy
// CHECK: walrus.tensor_tensor %{{.*}}, %[[THEIRS]], %[[THEIRS]], add
module attributes {floe.target = "trn2"} {
func.func @main() {
  %shared = walrus.alloc at 4096 : hbm<128x64xf32>
  %own = walrus.alloc : sbuf<128x64xf32>
  %again = walrus.alloc : sbuf<128x64xf32>
  %first = walrus.alloc : sbuf<128x64xf32>
  %second = walrus.alloc : sbuf<128x64xf32>
  %result = walrus.alloc : sbuf<128x64xf32>
  walrus.memset %own, 1.0 : sbuf<128x64xf32>
  walrus.dma_copy %shared, %own : hbm<128x64xf32>, sbuf<128x64xf32>
  walrus.dma_copy %again, %shared : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.reciprocal %result, %again : sbuf<128x64xf32>, sbuf<128x64xf32>
  walrus.core_barrier [%shared] : hbm<128x64xf32>
  walrus.dma_copy %first, %shared : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.dma_copy %second, %shared : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.tensor_tensor %result, %first, %second, add : sbuf<128x64xf32>, sbuf<128x64xf32>, sbuf<128x64xf32>
  return
}
}

// -----

// A store under another name may have changed the bytes.
// CHECK-LABEL: func.func @main
// CHECK-COUNT-3: walrus.dma_copy
func.func @main() {
  %one = walrus.alloc at 4096 : hbm<128x64xf32>
  %other = walrus.alloc at 8192 : hbm<128x64xf32>
  %ones = walrus.alloc : sbuf<128x64xf32>
  %twos = walrus.alloc : sbuf<128x64xf32>
  %mixed = walrus.alloc : sbuf<128x64xf32>
  %result = walrus.alloc : sbuf<128x64xf32>
  walrus.memset %ones, 1.0 : sbuf<128x64xf32>
  walrus.memset %twos, 2.0 : sbuf<128x64xf32>
  walrus.dma_copy %one, %ones : hbm<128x64xf32>, sbuf<128x64xf32>
  walrus.dma_copy %other, %twos : hbm<128x64xf32>, sbuf<128x64xf32>
  walrus.dma_copy %mixed, %one : sbuf<128x64xf32>, hbm<128x64xf32>
  walrus.reciprocal %result, %mixed : sbuf<128x64xf32>, sbuf<128x64xf32>
  return
}
