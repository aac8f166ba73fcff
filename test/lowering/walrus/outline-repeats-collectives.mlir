// RUN: walrus-opt %s --walrus-outline-repeats=shortest=2 -o %t.mlir && FileCheck %s < %t.mlir
// RUN: floe compile %t.mlir -o %t.floe && floe run %t.floe --random-inputs 0 --outputs %t.repeated.safetensors
// RUN: floe compile %s -o %t.floe && floe run %t.floe --random-inputs 0 --outputs %t.whole.safetensors
// RUN: cmp %t.repeated.safetensors %t.whole.safetensors

// The repeats start between two kernels, so that each sum stays with the work that it overlaps.
// CHECK-LABEL: func.func private @repeat(
// CHECK:         call @back(
// CHECK-NEXT:    walrus.all_reduce
// CHECK:         call @forth(
// CHECK-NEXT:    return
!t = memref<32xf32, "hbm">
func.func @main(%in: !t, %x: !t {walrus.output}, %y: !t {walrus.output}, %z: !t {walrus.output}) {
  walrus.dma_copy %x, %in : !t, !t
  walrus.all_reduce [%y], [%x], add, [0, 1] : !t, !t
  func.call @forth(%y, %z) : (!t, !t) -> ()
  func.call @back(%z, %x) : (!t, !t) -> ()
  walrus.all_reduce [%y], [%x], add, [0, 1] : !t, !t
  func.call @forth(%y, %z) : (!t, !t) -> ()
  func.call @back(%z, %x) : (!t, !t) -> ()
  walrus.all_reduce [%y], [%x], add, [0, 1] : !t, !t
  func.call @forth(%y, %z) : (!t, !t) -> ()
  func.call @back(%z, %x) : (!t, !t) -> ()
  walrus.all_reduce [%y], [%x], add, [0, 1] : !t, !t
  func.call @forth(%y, %z) : (!t, !t) -> ()
  func.call @back(%z, %x) : (!t, !t) -> ()
  return
}

func.func private @forth(%from: !t, %to: !t) {
  walrus.dma_copy %to[0:16], %from[16:32] : !t, !t
  walrus.dma_copy %to[16:32], %from[0:16] : !t, !t
  return
}

func.func private @back(%from: !t, %to: !t) {
  walrus.dma_copy %to[0:8], %from[24:32] : !t, !t
  walrus.dma_copy %to[8:32], %from[0:24] : !t, !t
  return
}
