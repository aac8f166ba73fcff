// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// The simulator could run each of these, but AWS's compiler refuses them.

module attributes {floe.target = "trn2"} {
  func.func @hardware_descriptors_cannot_cast(%x: memref<4x8xf32, "hbm">) {
    %t = walrus.alloc : sbuf<4x8xbf16>
    // expected-error @+1 {{it casts f32 to bf16, but hwdge only moves bytes}}
    walrus.dma_copy %t, %x, dge_mode = hwdge : sbuf<4x8xbf16>, hbm<4x8xf32>
    return
  }
}

// -----

func.func @fraction_into_integers() {
  %t = walrus.alloc : sbuf<4x8xi32>
  // expected-error @+1 {{`value` is 2.5, but must be an integer for i32}}
  walrus.memset %t, 2.5 : sbuf<4x8xi32>
  return
}

// -----

module attributes {floe.target = "trn2"} {
  func.func @range_without_one_value() {
    %t = walrus.alloc : sbuf<4x8xf32>
    %c = walrus.alloc : sbuf<4x1xf32>
    // expected-error @+1 {{`comp_op1` is `not_equal`, the one comparison that it lacks}}
    walrus.range_select %t, %t, less, not_equal, %c, %c, -inf : sbuf<4x8xf32>, sbuf<4x1xf32>
    return
  }
}

// -----

module attributes {floe.target = "trn2"} {
  func.func @unaligned_pairs() {
    %e = walrus.alloc : sbuf<32x200xf8E4M3>
    %p = walrus.alloc : psum<100x100xf32>
    // expected-error @+1 {{the halves of `stationary` are 100 elements apart, but `double_row` needs a multiple of 16}}
    walrus.matmul %p, %e, %e, double_row : psum<100x100xf32>, sbuf<32x200xf8E4M3>
    return
  }
}

// -----

module attributes {floe.target = "trn2"} {
  func.func @transpose_that_widens() {
    %e = walrus.alloc : sbuf<32x32xf8E4M3>
    %p = walrus.alloc : psum<32x32xbf16>
    // expected-error @+1 {{`dst` holds bf16, but must hold f8e4m3}}
    walrus.transpose %p, %e : psum<32x32xbf16>, sbuf<32x32xf8E4M3>
    return
  }
}

// -----

module attributes {floe.target = "trn2"} {
  func.func @transpose_into_dense_fp8() {
    %e = walrus.alloc : sbuf<32x32xf8E4M3>
    %p = walrus.alloc : psum<32x32xf8E4M3>
    // expected-error @+1 {{each fp8 takes 16 bits there, so it needs a stride of 2}}
    walrus.transpose %p, %e : psum<32x32xf8E4M3>, sbuf<32x32xf8E4M3>
    return
  }
}
