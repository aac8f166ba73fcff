// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// Buffers fit their memories, and instructions stay inside their buffers.

// expected-error @below {{the buffer takes bytes 0..262144 of sbuf, which has 180224 usable on each partition}}
%a = walrus.alloc : sbuf<128x65536xf32>

// -----

// expected-error @below {{a buffer in sbuf starts at a multiple of 32, not at 4}}
%a = walrus.alloc at 4 : sbuf<128x8xf32>

// -----

// expected-error @below {{a buffer in psum starts at a multiple of 2048, not at 1024}}
%a = walrus.alloc at 1024 : psum<128x8xf32>

// -----

// expected-error @below {{has the negative address -32}}
%a = walrus.alloc at -32 : hbm<8xf32>

// -----

// expected-error @below {{takes partitions 64..192, but there are 128}}
%a = walrus.alloc partition 64 : sbuf<128x8xf32>

// -----

// expected-error @below {{names a partition, but HBM has none}}
%a = walrus.alloc partition 1 : hbm<8xf32>

// -----

// expected-error @below {{is in hbm, but `frame`, `movable` and `reuse_distance` are for buffers on the chip}}
%a = walrus.alloc at 0 : hbm<8xf32> movable

// -----

// expected-error @below {{has no address, which `movable` describes}}
%a = walrus.alloc : sbuf<4x8xf32> movable

// -----

// expected-error @below {{attribute 'reuse_distance' failed to satisfy constraint}}
%a = walrus.alloc : sbuf<4x8xf32> reuse_distance -1

// -----

// expected-error @below {{is a spill slot in sbuf, but those are in hbm}}
%a = walrus.alloc spill : sbuf<128x8xf32>

// -----

// expected-error @below {{holds i4, a type that Floe lacks}}
%a = walrus.alloc : hbm<8xi4>

// -----

// expected-error @below {{needs its data written as `dense<...>`}}
%k = walrus.constant sparse<[[0]], [1.0]> : tensor<4xf32>

// -----

// expected-error @below {{has data of type tensor<4xf32>, but its buffer holds tensor<8xf32>}}
%k = "walrus.constant"() <{value = dense<1.0> : tensor<4xf32>}> : () -> memref<8xf32, "hbm">

// -----

%a = walrus.alloc : hbm<8xf32>
// expected-error @below {{needs 36 bytes, but its source has 32}}
%b = walrus.reshape %a : hbm<8xf32> to hbm<9xf32>

// -----

%k = walrus.constant dense<1.0> : tensor<32x32xf32>
// expected-error @below {{writes operand `dst`, which is a constant}}
walrus.dma_copy %k, %k : hbm<32x32xf32>

// -----

%k = walrus.constant dense<1.0> : tensor<32x32xf32>
// expected-error @below {{has a constant as output 0}}
walrus.scalar_program @f ins() outs(%k) : hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{operand `dst` touches bytes 64..192, but its buffer has 128 on each partition}}
walrus.memset %a from 16 [32], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{operand `dst` takes partitions 0..64, but its buffer has 32}}
walrus.memset %a[0:64, :], 0.0 : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%e = walrus.alloc : hbm<32x32xf64>
// expected-error @below {{operand `src` has elements of f64, a type that no engine has}}
walrus.dma_copy %a, %e : sbuf<32x32xf32>, hbm<32x32xf64>

// -----

// expected-error @below {{uses r63, which is kept for the conditions of branches}}
walrus.register_move r63

// -----

%a = walrus.alloc : sbuf<32x32xf32>
affine.for %i = 0 to 5 {
  // expected-error @below {{operand `dst` touches bytes 0..160 over the trips of its loops, but its buffer has 128 on each partition}}
  walrus.memset %a[:, %i * 8 +: 8], 0.0 : sbuf<32x32xf32>
}

// -----

func.func @f(%i: index) {
  %a = walrus.alloc : sbuf<32x32xf32>
  // expected-error @below {{operand `dst` moves with a value that is not the index of an `affine.for` with constant bounds}}
  walrus.memset %a[:, %i], 0.0 : sbuf<32x32xf32>
  return
}

// -----

%w = walrus.alloc : hbm<2xi32>
// expected-error @below {{`src` is 2 x 1, but must be 1 x 1}}
%holds = walrus.nonzero %w : hbm<2xi32>

// -----

%w = walrus.alloc : hbm<1xi32>
// expected-error @below {{must come directly before the `scf.if` or `scf.condition` that uses it}}
%holds = walrus.nonzero %w : hbm<1xi32>
walrus.register_store %w, r0 : hbm<1xi32>
scf.if %holds {
}

// -----

// expected-error @below {{`floe.target` cannot be "trn9": it must be one of trn1, trn2}}
module attributes {floe.target = "trn9"} {
  %a = walrus.alloc : hbm<8xf32>
}
