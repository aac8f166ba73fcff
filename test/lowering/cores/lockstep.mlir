// RUN: walrus-opt %s --walrus-split-cores=lockstep | FileCheck %s
// RUN: walrus-opt %s --walrus-split-cores | FileCheck %s --check-prefix=FREE
// AWS's compiler wants one course on both cores, so core 1 goes round a loop in which it has no work.

// CHECK-LABEL: func.func @main(
// CHECK:         scf.while
// CHECK-LABEL: func.func @main_core1(
// CHECK:         scf.while
// CHECK-NOT:       memset
// CHECK:         return

// FREE-LABEL: func.func @main_core1(
// FREE-NOT:     scf.while
// FREE:         return
module attributes {floe.target = "trn2"} {
  func.func @main(%more: memref<1xi32, "hbm"> {walrus.output}) {
    %t = walrus.alloc : sbuf<1x1xi32>
    walrus.memset %t, 1 : sbuf<1x1xi32>
    walrus.dma_copy %more, %t : hbm<1xi32>, sbuf<1x1xi32>
    scf.while : () -> () {
      %goes_on = walrus.nonzero %more : hbm<1xi32>
      scf.condition(%goes_on)
    } do {
      walrus.memset %t, 0 : sbuf<1x1xi32>
      walrus.dma_copy %more, %t : hbm<1xi32>, sbuf<1x1xi32>
      scf.yield
    }
    return
  }
}
