// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// The hardware's rules for every operand, and for the Tensor engine.

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{it runs on vector or gpsimd, not on tensor}}
walrus.memset %a, 0.0, engine = tensor : sbuf<32x32xf32>

// -----

%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{operand #0 must be a buffer in sbuf or psum, but got 'memref<32x32xf32, "hbm">'}}
walrus.memset %h, 0.0 : hbm<32x32xf32>

// -----

%p = walrus.alloc : psum<32x32xf32>
// expected-error @below {{`dst` is in psum, which gpsimd cannot reach}}
walrus.memset %p, 0.0, engine = gpsimd : psum<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` is in sbuf, but the tensor engine reads sbuf and writes psum}}
walrus.transpose %a, %a : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` is f32[32, 0], but a count cannot be 0}}
walrus.memset %a from 0 [0], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` has 4 free dimensions, but at most 3 are allowed}}
walrus.tensor_tensor %a from 0 [2, 2, 2, 2], %a[:, 0:16], %a[:, 0:16], add : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` has a partition stride of 2, but partitions are consecutive}}
walrus.memset %a[0 +: 4 by 2, :], 0.0 : sbuf<32x32xf32>

// -----

%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`dst` starts on partition 16, but 32 partitions must start on a multiple of 32}}
walrus.memset %big[16:48, :], 0.0 : sbuf<128x1024xf32>

// -----

%long = walrus.alloc : sbuf<32x131072xui8>
// expected-error @below {{`dst` has a stride of 40000, outside -32768..=32767}}
walrus.memset %long from 0 [2 by 40000], 0 : sbuf<32x131072xui8>

// -----

%long = walrus.alloc : sbuf<32x131072xui8>
// expected-error @below {{`dst` has a count of 70000, over 65535}}
walrus.memset %long from 0 [70000], 0 : sbuf<32x131072xui8>

// -----

%long = walrus.alloc : sbuf<32x131072xui8>
// expected-error @below {{`dst` has 131068 elements per partition, but at most 65536 in sbuf}}
walrus.memset %long from 0 [4 by 32767, 32767], 0 : sbuf<32x131072xui8>

// -----

%bank = walrus.alloc : psum<128x2048xf32>
// expected-error @below {{`dst` has 8192 elements per partition, but at most 4096 in psum}}
walrus.memset %bank from 0 [4 by 0, 2048], 0.0 : psum<128x2048xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`src` is 32 x 16, but must be 32 x 32}}
walrus.tensor_copy %a, %a[:, 0:16] : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`bias` is 32 x 32, but must be 32 x 1}}
walrus.activation %a, exp, %a, bias = %a : sbuf<32x32xf32>

// -----

%c = walrus.alloc : sbuf<32x1xf32>
%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`data` is 128 x 1024, but must be 32 x 1024}}
walrus.tensor_reduce %c, add, %big : sbuf<32x1xf32>, sbuf<128x1024xf32>

// -----

%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`value` is 5000000000, which does not fit 32 bits}}
walrus.memset %i, 5000000000 : sbuf<32x32xi32>

// -----

// expected-error @below {{`dst` is register 64, of only 64}}
walrus.register_move r64

// -----

// expected-error @below {{`value` is 5000000000, which does not fit 32 bits}}
walrus.register_move r1, value = 5000000000

// -----

%c = walrus.alloc : sbuf<32x1xf32>
// expected-error @below {{`src` holds f32, but must hold i32 or u32}}
walrus.register_load r1, %c[0, 0] : sbuf<32x1xf32>

// -----

%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`dst` is 32 x 1, but must be 1 x 1}}
walrus.register_store %w, r1 : sbuf<32x1xi32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`stationary` spans 32 partitions, but `moving` 16}}
walrus.matmul %p, %a, %a[0:16, :] : psum<32x32xf32>, sbuf<32x32xf32>

// -----

%bank = walrus.alloc : psum<128x2048xf32>
%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`stationary` has 129 elements per partition, over 128}}
walrus.matmul %bank[:, 0:32], %big[:, 0:129], %big[:, 0:32] : psum<128x2048xf32>, sbuf<128x1024xf32>

// -----

%bank = walrus.alloc : psum<128x2048xf32>
%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`moving` has 513 elements per partition, over 512}}
walrus.matmul %bank[:, 0:513], %big[:, 0:128], %big[:, 0:513] : psum<128x2048xf32>, sbuf<128x1024xf32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` is 32 x 16, but must be 32 x 32}}
walrus.matmul %p[:, 0:16], %a, %a : psum<32x32xf32>, sbuf<32x32xf32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` holds i32, but must hold f32}}
walrus.matmul %p as i32, %a, %a : psum<32x32xf32>, sbuf<32x32xf32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`stationary` holds i32, but must hold floats}}
walrus.matmul %p, %i, %i : psum<32x32xf32>, sbuf<32x32xi32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%a = walrus.alloc : sbuf<32x32xf32>
%b = walrus.alloc : sbuf<32x32xbf16>
// expected-error @below {{it pairs f32 with bf16, but f32 and tf32 pair only with each other}}
walrus.matmul %p, %a, %b : psum<32x32xf32>, sbuf<32x32xf32>, sbuf<32x32xbf16>

// -----

%bank = walrus.alloc : psum<128x2048xf32>
%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`dst` touches bytes 1024..3072, but must stay in one bank of 2048}}
walrus.matmul %bank[:, 256:768], %big[:, 0:128], %big[:, 0:512] : psum<128x2048xf32>, sbuf<128x1024xf32>

// -----

%big = walrus.alloc : sbuf<128x1024xf32>
// expected-error @below {{`data` is 64 x 64, but vector transposes at most 32 x 32}}
walrus.transpose %big[0:64, 0:64], %big[0:64, 0:64], engine = vector : sbuf<128x1024xf32>

// -----

%b = walrus.alloc : sbuf<32x32xbf16>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` holds bf16, but must hold f32}}
walrus.transpose %b, %a, engine = vector : sbuf<32x32xbf16>, sbuf<32x32xf32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%i = walrus.alloc : sbuf<32x32xi32>
// expected-error @below {{`data` holds i32, but must hold floats}}
walrus.transpose %p, %i : psum<32x32xf32>, sbuf<32x32xi32>

// -----

%p = walrus.alloc : psum<32x32xf32>
%b = walrus.alloc : sbuf<32x32xbf16>
// expected-error @below {{`dst` holds bf16, but must hold f32}}
walrus.transpose %p as bf16 from 0 [32], %b : psum<32x32xf32>, sbuf<32x32xbf16>
