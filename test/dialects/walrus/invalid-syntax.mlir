// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// What the parser refuses.

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{operand `dst` has 1 subscripts, but needs 2}}
walrus.memset %a[0], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{operand `dst` takes indices 16 to 47 of a dimension of 32}}
walrus.memset %a[:, 16:48], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{operand `dst` has a range of 0 elements}}
walrus.memset %a[:, 4:4], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{operand `dst` views 'f32' as 'bf16', which needs a pattern: `from 0 [count]`}}
walrus.memset %a as bf16, 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{has an offset beyond 64 bits}}
walrus.memset %a from 9223372036854775807 + 1 [1], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{expected `,` and `value`}}
walrus.memset %a : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{expected one of the fields engine}}
walrus.memset %a, 0.0, colour = red : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{a NaN's mantissa has 1 to 23 bits}}
walrus.memset %a, nan(0) : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{expected an operand for `src`}}
walrus.tensor_copy %a, 1.0 : sbuf<32x32xf32>

// -----

// expected-error @below {{expected a name such as `r0`}}
walrus.register_move q1

// -----

// expected-error @below {{expected a buffer such as `hbm<8xf32>`, or `sbuf<128x8xf32>` or `psum<128x8xf32>` with the partitions first, not 'memref<32xf32, "sbuf">'}}
%a = walrus.alloc : sbuf<32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{lacks the type of %a}}
walrus.memset %a, 0.0

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{has more types than buffers; a buffer that is named twice is typed once}}
walrus.tensor_copy %a, %a : sbuf<32x32xf32>, sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
affine.for %i = 0 to 2 {
  // expected-error @below {{operand `dst` has partitions that move with a loop}}
  walrus.memset %a[%i, :], 0.0 : sbuf<32x32xf32>
}

// -----

%a = walrus.alloc : sbuf<32x32xf32>
affine.for %i = 0 to 2 {
  // expected-error @below {{expected `first +: count` for a range that moves with a loop}}
  walrus.memset %a[:, %i:4], 0.0 : sbuf<32x32xf32>
}
