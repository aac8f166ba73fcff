// RUN: walrus-opt %s --walrus-split-cores | FileCheck %s

// Each piece names some stores of both cores, in the order that they are made.
// CHECK-LABEL: func.func @main(
// CHECK:         call @low
// CHECK-NEXT:    walrus.core_barrier [%0[0:4], %0[4:8], %0[12:16], %0[16:20]]
// CHECK-NEXT:    walrus.core_barrier [%0[8:12], %0[20:24]]
// CHECK-NEXT:    walrus.dma_copy
!words = memref<24xi32, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%x: !words, %y: !words {walrus.output}) {
    %mixed = walrus.alloc : hbm<24xi32>
    func.call @low(%x, %mixed) : (!words, !words) -> ()
    func.call @high(%x, %mixed) : (!words, !words) -> ()
    walrus.dma_copy %y, %mixed : !words, !words
    return
  }
  func.func private @low(%from: !words, %to: !words) {
    affine.for %i = 0 to 3 {
      walrus.dma_copy %to[%i * 4 +: 4], %from[%i * 4 +: 4] : !words, !words
    }
    return
  }
  func.func private @high(%from: !words, %to: !words) attributes {walrus.core = 1} {
    affine.for %i = 0 to 3 {
      walrus.dma_copy %to[%i * 4 + 12 +: 4], %from[%i * 4 +: 4] : !words, !words
    }
    return
  }
}
