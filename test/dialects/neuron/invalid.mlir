// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// The rules of programs and streams. Those of each instruction are walrus's, and are tested there.

// expected-error @below {{uses 1000000000000 bytes of HBM, but trn1 has 17179869184}}
neuron.program hbm 1000000000000 {
}

// -----

// expected-error @below {{runs `@absent`, which the module does not define}}
neuron.program hbm 0 runs [@absent] {
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{takes bytes 48..80, but the program has 64 in HBM}}
  neuron.input at 48 : tensor<8xf32>
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{needs a static tensor of integers or floats, not tensor<?xf32>}}
  neuron.output at 0 : tensor<?xf32>
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{takes bytes 0..128, but the program has 64 in HBM}}
  neuron.constant dense<1> : tensor<32xi32> at 0
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{needs its data as `dense<...>`}}
  neuron.constant sparse<[[0]], [1]> : tensor<4xi32> at 0
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{cannot be part of a program, which holds inputs, outputs, constants and streams}}
  %0 = arith.constant 0 : i32
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{must be directly in a `neuron.stream`}}
  neuron.wait
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
  }
  // expected-error @below {{is the second for sync on core 0}}
  neuron.stream sync {
  }
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{is for core 1, but trn1 runs a program on at most 1}}
  neuron.stream sync core 1 {
  }
}

// -----

neuron.program hbm 64 {
  // expected-error @below {{attribute 'engine' failed to satisfy constraint: one of tensor, vector, scalar, gpsimd, sync}}
  neuron.stream dma {
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{is not an instruction, so it cannot be in a stream}}
    %0 = arith.constant 0 : i32
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{`load_activation_table` is for scalar, but is in the stream of vector}}
    neuron.load_activation_table sqrt
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream tensor {
    // expected-error @below {{it runs on vector or gpsimd, not on tensor}}
    neuron.memset sbuf(0) f32[1, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{`dst` is out of bounds: it touches bytes 196608..196612 of sbuf, which has 196608}}
    neuron.memset sbuf(196608) f32[1, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{`dst` is at 2, but its elements are aligned to 4 bytes}}
    neuron.memset sbuf(2) f32[1, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{operand `dst` has the address -4, which is not an unsigned 64-bit number}}
    neuron.memset sbuf(-4) f32[1, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{`dst` spans partitions 96..160, but there are 128}}
    neuron.memset sbuf(p96, 0) f32[64, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{there is no register r64: a sequencer has 64}}
    neuron.memset sbuf(0 + r64) f32[1, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{sbuf@0x0+32*r1 f32[1, 1] has a base, but is not in hbm}}
    neuron.memset sbuf(0, base r1) f32[1, 1], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream vector {
    // expected-error @below {{has an operand with no dimensions}}
    neuron.memset sbuf(0) f32[], 0.0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{`dma_copy` has no `dge_mode`}}
    neuron.dma_copy hbm(0) f32[8], hbm(32) f32[8]
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{hbm@0x30 f32[8] is out of bounds: it ends at byte 80 of the program's 64 in HBM}}
    neuron.dma_copy hbm(0) f32[8], hbm(48) f32[8], dge_mode = none
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{a transfer completes by adding 16, not by `s6 += 1`}}
    neuron.dma_copy hbm(0) f32[8], hbm(32) f32[8], dge_mode = none then s6 += 1
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{there is no semaphore 256: trn1 has 256}}
    neuron.wait after s256 >= 1
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{there is no semaphore 256: trn1 has 256}}
    neuron.wait after s0 >= 1 and s256 >= 1
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{has the threshold -1, which is not an unsigned 32-bit number}}
    neuron.wait after s0 >= -1
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{`threshold` is 4294967296, outside a semaphore's 32 bits}}
    neuron.wait after s0 >= 1 and s1 >= 4294967296
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{there is no semaphore 256: trn1 has 256}}
    neuron.wait then s256 = 0
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{it branches to 2, in a stream of 1 instructions}}
    neuron.branch 2
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{`target` is -1, but counts from 0}}
    neuron.branch -1
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{`lhs` goes with a comparison, and only with one}}
    neuron.branch 0, condition = less
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream gpsimd {
    // expected-error @below {{runs scalar program 0, but there are 0}}
    neuron.scalar_program 0, [], []
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream gpsimd {
    // expected-error @below {{the buffer f32[4:2] is not contiguous}}
    neuron.scalar_program 0, [hbm(0) f32[4 by 2]], []
  }
}

// -----

neuron.program hbm 64 {
  neuron.stream sync {
    // expected-error @below {{has an unknown kind of wait or update}}
    "neuron.wait"() <{sync = array<i64: 3, 0, 0, 0, 0, 0, 0>}> : () -> ()
  }
}
