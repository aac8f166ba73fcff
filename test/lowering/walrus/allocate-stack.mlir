// RUN: walrus-opt %s --walrus-allocate-stack | FileCheck %s

// The stack starts above the address that was written by hand, and a dead tile on top is popped.
// CHECK-LABEL: func.func @main
// CHECK: walrus.alloc at 0 : sbuf<128x32xf32>
// CHECK: walrus.alloc at 128 : sbuf<128x64xf32>
// CHECK: walrus.alloc at 384 : sbuf<128x8xf32>
// CHECK: walrus.alloc at 384 : sbuf<128x16xf32>
func.func @main() {
  %by_hand = walrus.alloc at 0 : sbuf<128x32xf32>
  %kept = walrus.alloc : sbuf<128x64xf32>
  %dead = walrus.alloc : sbuf<128x8xf32>
  walrus.memset %dead, 0.0 : sbuf<128x8xf32>
  %next = walrus.alloc : sbuf<128x16xf32>
  walrus.memset %next, 0.0 : sbuf<128x16xf32>
  func.call @fits() : () -> ()
  func.call @too_tall() : () -> ()
  func.call @skipped() : () -> ()
  walrus.tensor_copy %by_hand, %kept[:, 0:32] : sbuf<128x32xf32>, sbuf<128x64xf32>
  return
}

// A kernel's stack is relocated above what its caller holds at the call. The caller holds nothing in PSUM.
// CHECK-LABEL: func.func private @fits
// CHECK: walrus.alloc at 384 : sbuf
// CHECK: walrus.alloc at 0 : psum
func.func private @fits() {
  %t = walrus.alloc : sbuf<128x8xf32>
  %p = walrus.alloc : psum<128x8xf32>
  walrus.tensor_copy %t, %p : sbuf<128x8xf32>, psum<128x8xf32>
  return
}

// CHECK-LABEL: func.func private @too_tall
// CHECK: walrus.alloc : sbuf
func.func private @too_tall() {
  %t = walrus.alloc : sbuf<128x45056xf32>
  walrus.memset %t, 0.0 : sbuf<128x45056xf32>
  return
}

// CHECK-LABEL: func.func private @skipped
// CHECK: walrus.alloc : sbuf
func.func private @skipped() attributes {opt_level = "skip_allocators"} {
  %t = walrus.alloc : sbuf<128x8xf32>
  walrus.memset %t, 0.0 : sbuf<128x8xf32>
  return
}
