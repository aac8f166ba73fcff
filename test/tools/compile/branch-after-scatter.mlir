// RUN: not floe compile %s --verify=static -o %t 2>&1 | FileCheck %s

// The scatter may change the word that both branches test, so the check must also enter the inner `else`.
// CHECK: bytes 0..4 of `output0`, which has 4, are left unwritten
!w = memref<1x1xi32, "hbm">
!t = memref<4x2xi32, "hbm">
module attributes {floe.target = "trn1"} {
  func.func @main(%in: !t, %at: !w, %out: !w {walrus.output}) {
    %flags = walrus.alloc : !t
    %never = walrus.alloc : !t
    %row = walrus.alloc : sbuf<1x1xi32>
    walrus.dma_copy %flags, %in : !t, !t
    walrus.dma_copy %row, %at : sbuf<1x1xi32>, !w
    walrus.dma_copy %never[0, 0:1], %row : !t, sbuf<1x1xi32>
    walrus.dma_copy %out, %row : !w, sbuf<1x1xi32>
    %a = walrus.nonzero %flags[0, 0:1] : !t
    scf.if %a {
      walrus.dma_copy %flags[0, 0:1], %row, scalar_offset = %row, offset_stride = 2, offset_limit = 4
          : !t, sbuf<1x1xi32>
      %b = walrus.nonzero %flags[0, 0:1] : !t
      scf.if %b {
        walrus.dma_copy %out, %at : !w, !w
      } else {
        walrus.dma_copy %out, %never[3, 0:1] : !w, !t
      }
    }
    return
  }
}
