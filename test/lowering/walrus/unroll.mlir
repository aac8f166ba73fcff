// RUN: walrus-opt %s --walrus-unroll=max-instructions=100 --split-input-file --verify-diagnostics | FileCheck %s

// Each trip gets a buffer of its own, so that trips can overlap. The kernel's parameter becomes the caller's buffer.
// CHECK-LABEL: func.func @main
// CHECK-NEXT: %[[A:.*]] = walrus.alloc
// CHECK-NEXT: walrus.dma_copy %[[A]], %arg0[0:4, :]
// CHECK-NEXT: %[[B:.*]] = walrus.alloc
// CHECK-NEXT: walrus.dma_copy %[[B]], %arg0[4:8, :]
// CHECK-NEXT: return
// CHECK-NOT: @load
func.func @main(%x: memref<8x8xf32, "hbm">) {
  func.call @load(%x) : (memref<8x8xf32, "hbm">) -> ()
  return
}
func.func private @load(%from: memref<8x8xf32, "hbm">) {
  affine.for %i = 0 to 2 {
    %t = walrus.alloc : sbuf<4x8xf32>
    walrus.dma_copy %t, %from[%i * 4 +: 4, :] : sbuf<4x8xf32>, hbm<8x8xf32>
  }
  return
}

// -----

// Control that depends on data stays, and a buffer from outside it stays outside.
// CHECK: %[[T:.*]] = walrus.alloc
// CHECK-NEXT: scf.while
// CHECK: scf.if
// CHECK-COUNT-2: walrus.memset %[[T]]
func.func @main(%flag: memref<1xi32, "hbm">) {
  %t = walrus.alloc : sbuf<4x8xf32>
  scf.while : () -> () {
    %more = walrus.nonzero %flag : hbm<1xi32>
    scf.condition(%more)
  } do {
    %taken = walrus.nonzero %flag : hbm<1xi32>
    scf.if %taken {
      affine.for %i = 0 to 2 {
        walrus.memset %t, 0.0 : sbuf<4x8xf32>
      }
    }
    scf.yield
  }
  return
}

// -----

func.func @main() {
  %t = walrus.alloc : sbuf<4x8xf32>
  // expected-error @below {{this unrolls to 1000000000000 instructions, and the limit is 100}}
  // expected-note @below {{--loops-in-backend}}
  affine.for %i = 0 to 1000000000000 {
    walrus.memset %t, 0.0 : sbuf<4x8xf32>
  }
  return
}

// -----

func.func @main() {
  func.call @again() : () -> ()
  return
}
// expected-error @below {{kernel `@again` is recursive}}
func.func private @again() {
  func.call @again() : () -> ()
  return
}

// -----

// A kernel without a level takes its caller's.
func.func @main() attributes {opt_level = "skip_allocators"} {
  func.call @kernel() : () -> ()
  return
}
func.func private @kernel() {
  // expected-error @below {{this buffer in sbuf has no address, and `@kernel` is at `skip_allocators`}}
  // expected-note @below {{place it with `at`}}
  %t = walrus.alloc : sbuf<4x8xf32>
  walrus.memset %t, 0.0 : sbuf<4x8xf32>
  return
}

// -----

// The attributes of a function that stays are kept, though Floe does not know them.
// CHECK: func.func @main(%arg0: {{.*}} {my.name = "x"}) attributes {my.tag}
func.func @main(%x: memref<8xf32, "hbm"> {my.name = "x"}) attributes {my.tag} {
  return
}
