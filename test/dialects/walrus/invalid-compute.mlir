// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// The hardware's rules for each instruction of Vector, Scalar and GpSimd.

%a = walrus.alloc : sbuf<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`scale` holds i32, but must hold f32}}
walrus.activation %a, exp, %a, scale = %w : sbuf<32x32xf32>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%t = walrus.alloc : sbuf<32x32xtf32>
// expected-error @below {{`bias` holds tf32, but must hold another type}}
walrus.activation %a, exp, %a, bias = %t[:, 0] : sbuf<32x32xf32>, sbuf<32x32xtf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`bias` is a constant, but on trn1 it must be a tile}}
walrus.activation %a, exp, %a, bias = 1.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%c = walrus.alloc : sbuf<32x1xf32>
// expected-error @below {{`reciprocal` takes no `bias` on trn1}}
walrus.activation %a, reciprocal, %a, bias = %c : sbuf<32x32xf32>, sbuf<32x1xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`reduce_cmd` is load_reduce, but must be idle, reset, reduce or reset_reduce}}
walrus.activation %a, exp, %a, reduce_cmd = load_reduce : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{attribute 'op' failed to satisfy constraint: one of copy, square, abs, sign, relu, exp, log, sqrt, rsqrt, reciprocal, sin, arctan, sigmoid, tanh, erf, erf_dx, softplus, mish, silu, silu_dx, gelu, gelu_dx, gelu_apprx_tanh, gelu_apprx_sigmoid, gelu_apprx_sigmoid_dx}}
walrus.activation %a, cosine, %a : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`op` is `abs`, but must be a binary operator}}
walrus.tensor_tensor %a, %a, %a, abs : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`op` is `power`, which runs on gpsimd, not on vector}}
walrus.tensor_tensor %a, %a, %a, power : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%p = walrus.alloc : psum<32x32xf32>
// expected-error @below {{`data1` and `data2` are both in psum, but at most one may be}}
walrus.tensor_tensor %a, %p, %p, add : sbuf<32x32xf32>, psum<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` holds f32, but must hold integers for a bitwise operator}}
walrus.tensor_tensor %a, %a, %a, bitwise_and : sbuf<32x32xf32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`bitwise_and` runs on vector, not on gpsimd}}
walrus.tensor_tensor %i, %i, %i, bitwise_and, engine = gpsimd : sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` holds f32, but must hold 32-bit integers on gpsimd}}
walrus.tensor_tensor %a, %a, %a, add, engine = gpsimd : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`op1` is `multiply`, which needs `operand1`}}
walrus.tensor_scalar %a, %a, add, 1.0, op1 = multiply : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{it has `operand1` but no `op1`}}
walrus.tensor_scalar %a, %a, add, 1.0, operand1 = 2.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{on gpsimd it computes only `rsqrt`}}
walrus.tensor_scalar %a, %a, add, 1.0, engine = gpsimd : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{it cannot run on scalar on trn1; use `activation` there}}
walrus.tensor_scalar %a, %a, add, 1.0, engine = scalar : sbuf<32x32xf32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`add` and `left_shift` must be both bitwise or both arithmetic}}
walrus.tensor_scalar %i, %i, add, 1, op1 = left_shift, operand1 = 2 : sbuf<32x32xi32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`operand0` is 1.0, but must be an integer for a bitwise operator}}
walrus.tensor_scalar %i, %i, left_shift, 1.0 : sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`operand0` holds i32, but must hold f32}}
walrus.tensor_scalar %a, %a, add, %w : sbuf<32x32xf32>, sbuf<32x1xi32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`op1` is `bitwise_or`, but must be an arithmetic operator}}
walrus.scalar_tensor_tensor %i, %i, add, 1, bitwise_or, %i : sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{it cannot run on scalar on trn1; use `activation` there}}
walrus.tensor_copy %a, %a, engine = scalar : sbuf<32x32xf32>

// -----

%m = walrus.alloc : sbuf<32x32xui8>
// expected-error @below {{`value` is 256, which does not fit 8 bits}}
walrus.memset %m, 256 : sbuf<32x32xui8>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`predicate` holds i32, but must hold unsigned integers}}
walrus.tensor_copy_predicated %a, %a, %i : sbuf<32x32xf32>, sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%b = walrus.alloc : sbuf<32x32xbf16>
%m = walrus.alloc : sbuf<32x32xui8>
// expected-error @below {{`src` holds bf16, but must hold f32}}
walrus.tensor_copy_predicated %a, %b, %m : sbuf<32x32xf32>, sbuf<32x32xbf16>, sbuf<32x32xui8>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`predicate` holds i32, but must hold i8, u8, i16 or u16}}
walrus.select_reduce %a, %i, %a, 0.0 : sbuf<32x32xf32>, sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%m = walrus.alloc : sbuf<32x32xui8>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`on_true` holds i32, but must hold neither tf32 nor 32-bit integers}}
walrus.select_reduce %a, %m, %i, 0.0 : sbuf<32x32xf32>, sbuf<32x32xui8>, sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%m = walrus.alloc : sbuf<32x32xui8>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`reduce_res` holds i32, but must hold floats}}
walrus.select_reduce %a, %m, %a, 0.0, reduce_res = %w, reduce_cmd = reduce : sbuf<32x32xf32>, sbuf<32x32xui8>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%m = walrus.alloc : sbuf<32x32xui8>
%c = walrus.alloc : sbuf<32x1xf32>
// expected-error @below {{it has `reduce_res`, but `reduce_cmd` is idle}}
walrus.select_reduce %a, %m, %a, 0.0, reduce_res = %c : sbuf<32x32xf32>, sbuf<32x32xui8>, sbuf<32x1xf32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{it has 2 steps but 1 counts}}
walrus.iota %i, [1, 2], [32] : sbuf<32x32xi32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{it has 5 steps, but at most 4 are allowed}}
walrus.iota %i, [1, 1, 1, 1, 1], [2, 2, 2, 2, 2] : sbuf<32x32xi32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`counts` are [16], but `dst` has 32 elements per partition}}
walrus.iota %i, [1], [16] : sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`cmp_op` is `add`, but must be a comparison}}
walrus.affine_select %a, [1], [32], %a, 0.0, cmp_op = add : sbuf<32x32xf32>

// -----

%c = walrus.alloc : sbuf<32x1xf32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`less` cannot reduce}}
walrus.tensor_reduce %c, less, %a : sbuf<32x1xf32>, sbuf<32x32xf32>

// -----

%w = walrus.alloc : sbuf<32x1xi32>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`negate` needs an arithmetic operator, not `bitwise_or`}}
walrus.tensor_reduce %w, bitwise_or, %i, negate : sbuf<32x1xi32>, sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{reducing trailing dimensions of f32[32, 32] cannot leave the 2 elements per partition of `dst`}}
walrus.tensor_reduce %a[:, 0:2], add, %a : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`reduce_op` is `subtract`, not add, multiply, maximum or minimum}}
walrus.tensor_scalar_reduce %a, %a, add, 0.0, subtract : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`reduce_init` goes with load_reduce, and only with it}}
walrus.tensor_scalar_reduce %a, %a, add, 0.0, add, reduce_init = 1.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`op1` is `less`, not add, subtract, multiply, maximum or minimum}}
walrus.tensor_scalar_cumulative %a, %a, add, less, 0.0 : sbuf<32x32xf32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` holds i32, but must hold floats or narrower integers}}
walrus.tensor_scalar_cumulative %i, %a, add, add, 0.0 : sbuf<32x32xi32>, sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%p = walrus.alloc : psum<32x32xf32>
// expected-error @below {{`data0` and `data1` are both in psum, but at most one may be}}
walrus.tensor_tensor_scan %a, %p, %p, 0.0, multiply, add : sbuf<32x32xf32>, psum<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` is 32 x 32, but must be 1 x 32}}
walrus.tensor_partition_reduce %a, add, %a : sbuf<32x32xf32>

// -----

%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`data` has 1024 elements per partition, but must have 1 to 512}}
walrus.bn_stats %big[:, 0:6], %big : sbuf<128x1024xf32>

// -----

%c = walrus.alloc : sbuf<32x1xf32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` is 32 x 1, but must be 32 x 6}}
walrus.bn_stats %c, %a : sbuf<32x1xf32>, sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`data` has 32 elements per partition, but must hold triples}}
walrus.bn_aggr %a[:, 0:2], %a : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`src` has 7 elements per partition, but must have 8 to 16384}}
walrus.max8 %a[:, 0:8], %a[:, 0:7] : sbuf<32x32xf32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` holds i32, but must hold u16 or u32}}
walrus.find_index8 %i[:, 0:8], %a, %a[:, 0:8] : sbuf<32x32xi32>, sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%c = walrus.alloc : sbuf<32x1xf32>
// expected-error @below {{`vals` is 32 x 1, but must be 32 x 8}}
walrus.match_replace8 %a, %a, %c, 0.0 : sbuf<32x32xf32>, sbuf<32x1xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`shuffle_mask` has 2 entries, but must have 32}}
walrus.stream_shuffle %a, %a, [0, 1] : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`shuffle_mask` holds 32, but its entries are below 32, or 255}}
walrus.stream_shuffle %a, %a, [32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32, 32] : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`shuffle_mask` reads row 7 of `src`, which has 4}}
walrus.stream_shuffle %a, %a[0:4, :], [7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7] : sbuf<32x32xf32>

// -----

%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{with 64 partitions active, both tiles must start on a multiple of 64}}
walrus.stream_shuffle %big[0:64, :], %big[32:64, :], [255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255] : sbuf<128x1024xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`indices` holds i32, but must hold u32}}
walrus.n_gather %a, %a, %i : sbuf<32x32xf32>, sbuf<32x32xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%u = walrus.alloc : sbuf<32x32xui16>
// expected-error @below {{it spans 8 partitions, not a multiple of 16}}
walrus.local_gather %a[0:8, :], %a[0:8, :], %u[0:8, 0:2] : sbuf<32x32xf32>, sbuf<32x32xui16>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%u = walrus.alloc : sbuf<32x32xui16>
// expected-error @below {{`num_elem_per_idx` is 3, not 1, 2, 4, 8, 16 or 32}}
walrus.local_gather %a, %a, %u[:, 0:2], num_elem_per_idx = 3 : sbuf<32x32xf32>, sbuf<32x32xui16>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%u = walrus.alloc : sbuf<32x32xui16>
// expected-error @below {{each group uses 33 indices, but can use at most 32}}
walrus.local_gather %a, %a, %u[:, 0:2], num_valid_indices = 33 : sbuf<32x32xf32>, sbuf<32x32xui16>
