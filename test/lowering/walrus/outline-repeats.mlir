// RUN: walrus-opt %s --walrus-outline-repeats=shortest=2 | FileCheck %s
// RUN: walrus-opt %s --walrus-outline-repeats | FileCheck %s --check-prefix=SHORT
// RUN: walrus-opt %s --walrus-outline-repeats=shortest=2 --walrus-build="to-neuron verify" | FileCheck %s --check-prefix=NEURON

// `@twin` has the code of `@spread`, so the layers are alike. What passes within one is its own.
// CHECK-LABEL: func.func @main(
// CHECK-COUNT-4: call @repeat(
// CHECK-NOT:     call
// CHECK-NOT:   @twin
// CHECK-LABEL: func.func private @repeat({{.*}}) attributes {walrus.repeated}
// CHECK-NEXT:    walrus.alloc : hbm<64xf32>
// CHECK:         call @spread(
// CHECK:         call @fold(

// SHORT-NOT: @repeat

// NEURON-LABEL:   neuron.stream sync
// NEURON-NOT:       neuron.branch
// NEURON-COUNT-3:   neuron.repeat
!half = memref<32xf32, "hbm">
!whole = memref<64xf32, "hbm">
func.func @main(%x: !half, %y: !half {walrus.output}) {
  %wide0 = walrus.alloc : hbm<64xf32>
  func.call @spread(%x, %wide0) : (!half, !whole) -> ()
  %x1 = walrus.alloc : hbm<32xf32>
  func.call @fold(%wide0, %x1) : (!whole, !half) -> ()
  %wide1 = walrus.alloc : hbm<64xf32>
  func.call @twin(%x1, %wide1) : (!half, !whole) -> ()
  %x2 = walrus.alloc : hbm<32xf32>
  func.call @fold(%wide1, %x2) : (!whole, !half) -> ()
  %wide2 = walrus.alloc : hbm<64xf32>
  func.call @spread(%x2, %wide2) : (!half, !whole) -> ()
  %x3 = walrus.alloc : hbm<32xf32>
  func.call @fold(%wide2, %x3) : (!whole, !half) -> ()
  %wide3 = walrus.alloc : hbm<64xf32>
  func.call @twin(%x3, %wide3) : (!half, !whole) -> ()
  func.call @fold(%wide3, %y) : (!whole, !half) -> ()
  return
}

func.func private @spread(%from: !half, %to: !whole) {
  walrus.dma_copy %to[0:32], %from : !whole, !half
  walrus.dma_copy %to[32:64], %from : !whole, !half
  return
}

func.func private @twin(%from: !half, %to: !whole) {
  walrus.dma_copy %to[0:32], %from : !whole, !half
  walrus.dma_copy %to[32:64], %from : !whole, !half
  return
}

func.func private @fold(%from: !whole, %to: !half) {
  walrus.dma_copy %to[0:16], %from[48:64] : !half, !whole
  walrus.dma_copy %to[16:32], %from[0:16] : !half, !whole
  return
}
