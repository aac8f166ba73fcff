// RUN: walrus-opt %s --walrus-split-cores | FileCheck %s
// RUN: sed 's/"trn2"/"trn1"/' %s | not walrus-opt --walrus-split-cores 2>&1 | FileCheck %s --check-prefix=TRN1
// Going straight on to streams gives what the two passes give one after the other.
// RUN: walrus-opt %s --walrus-split-cores --walrus-build --walrus-to-neuron -o %t
// RUN: walrus-opt %s --walrus-split-cores --walrus-build=to-neuron | diff %t -

// TRN1: is for core 1, but trn1 runs a program on at most 1

// Each core reads only its own half of `%own`, so that needs neither a barrier nor an address. `%mixed` is read whole.
// Both cores run the loop, and its condition is not written again until both have read it. `%inner` is like `%own`.
// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    %[[OWN:.*]] = walrus.alloc : hbm
// CHECK-NEXT:    %[[MIXED:.*]] = walrus.alloc at 0 : hbm
// CHECK-NEXT:    call @low(%arg0, %[[OWN]])
// CHECK-NEXT:    call @low(%[[OWN]], %[[MIXED]])
// CHECK-NEXT:    walrus.core_barrier [%[[MIXED]] {{[^,]*}}], engine = gpsimd
// CHECK-NEXT:    walrus.dma_copy %arg1, %[[MIXED]]
// CHECK-NEXT:    walrus.core_barrier [%arg1
// CHECK-NEXT:    scf.while
// CHECK:         } do {
// CHECK-NEXT:      %[[INNER:.*]] = walrus.alloc : hbm
// CHECK-NEXT:      func.call @low(%arg0, %[[INNER]])
// CHECK-NEXT:      walrus.core_barrier [%arg1 {{[^,]*}}], engine = gpsimd
// CHECK-NEXT:      func.call @low(%[[INNER]], %arg1)
// CHECK-NEXT:      walrus.core_barrier [%arg1 {{[^,]*}}], engine = gpsimd
// CHECK-LABEL: func.func @main_core1({{.*}}) attributes {walrus.core = 1 : i64}
// CHECK-NEXT:    %[[OWN:.*]] = walrus.alloc : hbm
// CHECK-NEXT:    %[[MIXED:.*]] = walrus.alloc at 0 : hbm
// CHECK-NEXT:    call @high(%arg0, %[[OWN]])
// CHECK-NEXT:    call @high(%[[OWN]], %[[MIXED]])
// CHECK-NEXT:    walrus.core_barrier [%[[MIXED]]
// CHECK-NEXT:    walrus.core_barrier [%arg1
// CHECK-NEXT:    scf.while
// CHECK:         } do {
// CHECK:           walrus.core_barrier [%arg1
// CHECK-NEXT:      func.call @high(%{{.*}}, %arg1)
// CHECK-NEXT:      walrus.core_barrier [%arg1
!words = memref<16xi32, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%x: !words, %y: !words {walrus.output}) {
    %own = walrus.alloc : hbm<16xi32>
    %mixed = walrus.alloc : hbm<16xi32>
    func.call @low(%x, %own) : (!words, !words) -> ()
    func.call @high(%x, %own) : (!words, !words) -> ()
    func.call @low(%own, %mixed) : (!words, !words) -> ()
    func.call @high(%own, %mixed) : (!words, !words) -> ()
    walrus.dma_copy %y, %mixed : !words, !words
    scf.while : () -> () {
      %more = walrus.nonzero %y[0] : !words
      scf.condition(%more)
    } do {
      %inner = walrus.alloc : hbm<16xi32>
      func.call @low(%x, %inner) : (!words, !words) -> ()
      func.call @high(%x, %inner) : (!words, !words) -> ()
      func.call @low(%inner, %y) : (!words, !words) -> ()
      func.call @high(%inner, %y) : (!words, !words) -> ()
      scf.yield
    }
    return
  }
  func.func private @low(%from: !words, %to: !words) {
    walrus.dma_copy %to[0:8], %from[0:8] : !words, !words
    return
  }
  func.func private @high(%from: !words, %to: !words) attributes {walrus.core = 1} {
    walrus.dma_copy %to[8:16], %from[8:16] : !words, !words
    return
  }
}
