// RUN: walrus-opt %s --walrus-build=optlevel=7 --verify-diagnostics
// RUN: walrus-opt %s --walrus-unroll --walrus-check-in-place --verify-diagnostics
// RUN: walrus-opt %s --walrus-build=optlevel=2 | FileCheck %s
// Each function's addresses are sound alone, but once inlined, the kernel's tile lands on one that its caller still needs.
// Only level 7 objects: the others take the two as views of the same bytes.

// CHECK: walrus.alloc at 0
// CHECK: walrus.alloc at 256
func.func @main(%y: memref<128x128xf32, "hbm"> {walrus.output}) {
  // expected-note @below {{this buffer is live in bytes 0..512}}
  %kept = walrus.alloc at 0 : sbuf<128x128xf32>
  walrus.memset %kept, 1.0 : sbuf<128x128xf32>
  func.call @kernel() : () -> ()
  walrus.dma_copy %y, %kept : hbm<128x128xf32>, sbuf<128x128xf32>
  return
}

func.func private @kernel() {
  // expected-error @below {{once unrolled, this buffer is not in place: bytes 256..768 of sbuf are taken}}
  // expected-note @below {{move one of them}}
  %t = walrus.alloc at 256 : sbuf<128x128xf32>
  walrus.memset %t, 2.0 : sbuf<128x128xf32>
  return
}
