// RUN: walrus-opt %s --walrus-split-cores | FileCheck %s

// Whatever the offsets are, the first two pairs cannot meet: one divides the columns, and the other has limits. The
// last pair could, so its second half waits.
// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    call @left
// CHECK-NEXT:    call @upper
// CHECK-NEXT:    call @left
// CHECK-NEXT:    walrus.core_barrier [%arg3
// CHECK-NEXT:    return
!place = memref<1x1xi32, "hbm">
!table = memref<8x8xi32, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%at: !place, %a: !table {walrus.output}, %b: !table {walrus.output}, %c: !table {walrus.output}) {
    func.call @left(%at, %a) : (!place, !table) -> ()
    func.call @right(%at, %a) : (!place, !table) -> ()
    func.call @upper(%at, %b) : (!place, !table) -> ()
    func.call @lower(%at, %b) : (!place, !table) -> ()
    func.call @left(%at, %c) : (!place, !table) -> ()
    func.call @lower(%at, %c) : (!place, !table) -> ()
    return
  }
  func.func private @left(%at: !place, %table: !table) {
    %row = walrus.alloc : sbuf<1x1xi32>
    %words = walrus.alloc : sbuf<1x4xi32>
    walrus.dma_copy %row, %at : sbuf<1x1xi32>, !place
    walrus.dma_copy %table[0, 0:4], %words, scalar_offset = %row, offset_stride = 8
        : !table, sbuf<1x4xi32>, sbuf<1x1xi32>
    return
  }
  func.func private @right(%at: !place, %table: !table) attributes {walrus.core = 1} {
    %row = walrus.alloc : sbuf<1x1xi32>
    %words = walrus.alloc : sbuf<1x4xi32>
    walrus.dma_copy %row, %at : sbuf<1x1xi32>, !place
    walrus.dma_copy %table[0, 4:8], %words, scalar_offset = %row, offset_stride = 8
        : !table, sbuf<1x4xi32>, sbuf<1x1xi32>
    return
  }
  func.func private @upper(%at: !place, %table: !table) {
    %row = walrus.alloc : sbuf<1x1xi32>
    %words = walrus.alloc : sbuf<1x4xi32>
    walrus.dma_copy %row, %at : sbuf<1x1xi32>, !place
    walrus.dma_copy %table[0, 2:6], %words, scalar_offset = %row, offset_stride = 8, offset_limit = 4
        : !table, sbuf<1x4xi32>, sbuf<1x1xi32>
    return
  }
  func.func private @lower(%at: !place, %table: !table) attributes {walrus.core = 1} {
    %row = walrus.alloc : sbuf<1x1xi32>
    %words = walrus.alloc : sbuf<1x4xi32>
    walrus.dma_copy %row, %at : sbuf<1x1xi32>, !place
    walrus.dma_copy %table[4, 2:6], %words, scalar_offset = %row, offset_stride = 8, offset_limit = 4
        : !table, sbuf<1x4xi32>, sbuf<1x1xi32>
    return
  }
}
