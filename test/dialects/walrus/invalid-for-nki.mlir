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
