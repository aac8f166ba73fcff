// RUN: walrus-opt %s --walrus-allocate-psum=verify --split-input-file --verify-diagnostics | FileCheck %s

// Two sums do not fit, so one lives in SBUF. Its matmuls borrow a bank, and Vector copies or adds what they wrote.
// CHECK: %[[BANK:.*]] = walrus.alloc at 0 : psum<128x512xf32>
// CHECK-NEXT: walrus.matmul %[[BANK]],
// CHECK-NEXT: %[[HOME:.*]] = walrus.alloc : sbuf<128x1024xf32>
// CHECK-NEXT: walrus.tensor_copy %[[HOME]][:, 0:512], %[[BANK]]
// CHECK: %[[AGAIN:.*]] = walrus.alloc at 0 : psum<128x512xf32>
// CHECK-NOT: accumulate
// CHECK: walrus.tensor_tensor %[[HOME]][:, 0:512], %[[HOME]][:, 0:512], %[[AGAIN]], add
func.func @main() {
  %t = walrus.alloc : sbuf<128x512xbf16>
  %large = walrus.alloc : psum<128x3584xf32>
  %small = walrus.alloc : psum<128x1024xf32>
  walrus.memset %t, 1.0 : sbuf<128x512xbf16>
  walrus.matmul %large[:, 0:512], %t[:, 0:128], %t : psum<128x3584xf32>, sbuf<128x512xbf16>
  walrus.matmul %small[:, 0:512], %t[:, 0:128], %t : psum<128x1024xf32>, sbuf<128x512xbf16>
  walrus.tensor_copy %t, %small[:, 0:512] : sbuf<128x512xbf16>, psum<128x1024xf32>
  walrus.matmul %small[:, 0:512], %t[:, 0:128], %t, accumulate : psum<128x1024xf32>, sbuf<128x512xbf16>
  walrus.tensor_copy %t, %large[:, 0:512] : sbuf<128x512xbf16>, psum<128x3584xf32>
  return
}

// -----

func.func @main() {
  %t = walrus.alloc : sbuf<128x512xbf16>
  %all = walrus.alloc at 0 : psum<128x4096xf32>
  %more = walrus.alloc : psum<128x512xf32>
  walrus.memset %all, 0.0 : psum<128x4096xf32>
  // expected-error @below {{this needs a PSUM bank, but buffers with addresses hold all 8}}
  walrus.matmul %more, %t[:, 0:128], %t : psum<128x512xf32>, sbuf<128x512xbf16>
  walrus.memset %all, 0.0 : psum<128x4096xf32>
  return
}
