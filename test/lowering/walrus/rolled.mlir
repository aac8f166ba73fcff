// RUN: walrus-opt %s --split-input-file --verify-diagnostics --walrus-merge-transfers=verify \
// RUN:   --walrus-split-buffers=verify --walrus-forward-loads=verify --walrus-remove-dead-code=verify \
// RUN:   --walrus-assign-dge=verify --walrus-preschedule=verify --walrus-allocate-psum=verify \
// RUN:   --walrus-allocate-sbuf=verify --walrus-rotate=verify --walrus-schedule=verify --walrus-allocate-hbm=verify \
// RUN:   | FileCheck %s
// Only `walrus-unroll` unrolls. The others leave loops, calls and foreign attributes, and refuse what they cannot do.

// CHECK-LABEL: func.func @main
// CHECK-SAME: {my.name = "x", walrus.address = 0 : i64}) attributes {my.tag = 3 : i64}
// CHECK-NEXT: call @kernel
// CHECK: func.func private @kernel({{.*}}) attributes {my.tag = 4 : i64, no_inline}
// CHECK: affine.for
// CHECK-NOT: walrus.memset
// CHECK: func.func private @uncalled
func.func @main(%x: memref<8x8xf32, "hbm"> {my.name = "x"}) attributes {my.tag = 3} {
  func.call @kernel(%x) : (memref<8x8xf32, "hbm">) -> ()
  return
}
func.func private @kernel(%x: memref<8x8xf32, "hbm">) attributes {my.tag = 4, no_inline} {
  affine.for %i = 0 to 2 {
    %unread = walrus.alloc : sbuf<4x8xf32>
    walrus.memset %unread, 0.0 : sbuf<4x8xf32>
  }
  return
}
func.func private @uncalled() {
  return
}

// -----

// The two parameters are one tensor, so the second load stays, and stays after the store.
// CHECK-LABEL: func.func private @twice
// CHECK: walrus.dma_copy %{{.*}}, %arg0
// CHECK: walrus.dma_copy %arg1
// CHECK: walrus.dma_copy %{{.*}}, %arg0
!t = memref<4x8xf32, "hbm">
func.func @main(%y: !t {walrus.output}) {
  func.call @twice(%y, %y) : (!t, !t) -> ()
  return
}
func.func private @twice(%x: !t, %y: !t) {
  %a = walrus.alloc : sbuf<4x8xf32>
  %b = walrus.alloc : sbuf<4x8xf32>
  %c = walrus.alloc : sbuf<4x8xf32>
  walrus.dma_copy %a, %x : sbuf<4x8xf32>, !t
  walrus.reciprocal %b, %a : sbuf<4x8xf32>, sbuf<4x8xf32>
  walrus.dma_copy %y, %b : !t, sbuf<4x8xf32>
  walrus.dma_copy %c, %x : sbuf<4x8xf32>, !t
  walrus.reciprocal %c, %c : sbuf<4x8xf32>
  walrus.dma_copy %y, %c : !t, sbuf<4x8xf32>
  return
}

// -----

// The first load goes to another place on each trip, so the second cannot be read from there.
// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: walrus.dma_copy %{{.*}}, %arg0
func.func @main(%x: memref<4x8xf32, "hbm">, %y: memref<8x8xf32, "hbm"> {walrus.output}) {
  affine.for %i = 0 to 2 {
    %moving = walrus.alloc : sbuf<4x16xf32>
    %t = walrus.alloc : sbuf<4x8xf32>
    %sum = walrus.alloc : sbuf<4x8xf32>
    walrus.dma_copy %moving[:, %i * 8 +: 8], %x : sbuf<4x16xf32>, hbm<4x8xf32>
    walrus.dma_copy %t, %x : sbuf<4x8xf32>, hbm<4x8xf32>
    walrus.tensor_tensor %sum, %t, %moving[:, %i * 8 +: 8], add : sbuf<4x8xf32>, sbuf<4x8xf32>, sbuf<4x16xf32>
    walrus.dma_copy %y[%i * 4 +: 4, :], %sum : hbm<8x8xf32>, sbuf<4x8xf32>
  }
  return
}

// -----

func.func @main(%y: memref<4x8xf32, "hbm"> {walrus.output}) {
  // expected-error @below {{this buffer has an address in sbuf, which a call during its life may overwrite}}
  // expected-note @below {{run `walrus-unroll` first}}
  %t = walrus.alloc at 0 : sbuf<4x8xf32>
  walrus.memset %t, 1.0 : sbuf<4x8xf32>
  func.call @kernel() : () -> ()
  walrus.dma_copy %y, %t : hbm<4x8xf32>, sbuf<4x8xf32>
  return
}
func.func private @kernel() {
  return
}

// -----

func.func @main() {
  %t = walrus.alloc : sbuf<128x512xbf16>
  %most = walrus.alloc at 0 : psum<128x3584xf32>
  %sum = walrus.alloc : psum<128x1024xf32>
  walrus.memset %most, 0.0 : psum<128x3584xf32>
  affine.for %i = 0 to 2 {
    // expected-error @below {{this sum finds no PSUM bank, and cannot spill while a loop moves it}}
    // expected-note @below {{run `walrus-unroll` first}}
    walrus.matmul %sum[:, %i * 512 +: 512], %t[:, 0:128], %t : psum<128x1024xf32>, sbuf<128x512xbf16>
  }
  walrus.memset %most, 0.0 : psum<128x3584xf32>
  return
}

// -----

module attributes {floe.target = "trn2"} {
  func.func @main() {
    func.call @kernel() : () -> ()
    return
  }
  func.func @second() attributes {walrus.core = 1} {
    func.call @kernel() : () -> ()
    return
  }
  // expected-error @below {{both cores call `@kernel`, and each needs its own buffers}}
  // expected-note @below {{run `walrus-unroll` first}}
  func.func private @kernel() {
    return
  }
}
