// RUN: walrus-opt %s --walrus-assign-slots --verify-diagnostics | FileCheck %s

func.func @main() {
  func.call @slots() : () -> ()
  func.call @too_many() : () -> ()
  func.call @allocated() : () -> ()
  return
}

// A dead tile keeps its slot. Only the end of a scope frees one.
// CHECK-LABEL: func.func private @slots
// CHECK: walrus.alloc at 0 :
// CHECK: walrus.alloc at 32 :
// CHECK: walrus.alloc at 32 :
func.func private @slots() attributes {opt_level = "skip_allocators"} {
  %dead = walrus.alloc : sbuf<128x8xf32>
  walrus.memset %dead, 0.0 : sbuf<128x8xf32>
  affine.for %i = 0 to 2 {
    %scoped = walrus.alloc : sbuf<128x8xf32>
    walrus.memset %scoped, 0.0 : sbuf<128x8xf32>
  }
  %last = walrus.alloc : sbuf<128x8xf32>
  walrus.memset %last, 0.0 : sbuf<128x8xf32>
  return
}

// CHECK-LABEL: func.func private @too_many() attributes {opt_level = "skip_middle_end"}
// expected-warning @below {{fixed slots for this op would take 18432 bytes of psum, which has 16384}}
// expected-note @below {{the allocators place its tiles}}
func.func private @too_many() attributes {opt_level = "skip_allocators"} {
  %a = walrus.alloc : psum<128x4096xf32>
  %b = walrus.alloc : psum<128x8xf32>
  return
}

// CHECK-LABEL: func.func private @allocated
// CHECK: walrus.alloc : sbuf
func.func private @allocated() {
  %t = walrus.alloc : sbuf<128x8xf32>
  walrus.memset %t, 0.0 : sbuf<128x8xf32>
  return
}
