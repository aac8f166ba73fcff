// RUN: walrus-opt %s --inline --cse --canonicalize --symbol-dce | FileCheck %s
// Upstream's passes know each op's effects. Equal constants merge and an unused tile goes, but two tiles stay two, and
// no instruction is taken for dead or for a repeat.

// CHECK-LABEL: func.func @main
// CHECK-NEXT:    %[[ONES:.*]] = walrus.constant
// CHECK-NEXT:    %[[FIRST:.*]] = walrus.alloc
// CHECK-NEXT:    walrus.dma_copy %[[FIRST]], %[[ONES]]
// CHECK-NEXT:    walrus.dma_copy %arg0, %[[FIRST]]
// CHECK-NEXT:    %[[SECOND:.*]] = walrus.alloc
// CHECK-NEXT:    walrus.dma_copy %[[SECOND]], %[[ONES]]
// CHECK-NEXT:    walrus.dma_copy %arg0, %[[SECOND]]
// CHECK-NEXT:    return
// CHECK-NOT:   func.func
func.func @main(%y: memref<8xf32, "hbm"> {walrus.output}) {
  %unused = walrus.alloc : sbuf<1x8xf32>
  func.call @fill(%y) : (memref<8xf32, "hbm">) -> ()
  func.call @fill(%y) : (memref<8xf32, "hbm">) -> ()
  return
}

func.func private @fill(%y: memref<8xf32, "hbm">) {
  %ones = walrus.constant dense<1.0> : tensor<8xf32>
  %t = walrus.alloc : sbuf<1x8xf32>
  walrus.dma_copy %t, %ones : sbuf<1x8xf32>, hbm<8xf32>
  walrus.dma_copy %y, %t : hbm<8xf32>, sbuf<1x8xf32>
  return
}
