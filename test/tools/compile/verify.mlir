// --verify and the nki mode compare the simulated result with the reference executor's.

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: floe compile %s --verify=static 2>&1 | count 0
// RUN: floe compile %s --internal-tensorizer-opt-level=nki --tolerance 0.1 0.01 2>&1 | count 0

// The root of a normal input is a NaN, which proves nothing, so --verify goes on to inputs that are positive.
// RUN: floe compile %s --verify 2>&1 | FileCheck %s --check-prefix=SEEDED
// SEEDED: floe: note: the simulated result matches the reference's, on seeded inputs{{$}}

// RUN: %python -c 'import numpy as np; np.savez("in", np.ones((8, 64), "f"), np.ones((64, 8), "f"))'
// RUN: floe compile %s --verify --inputs in.npz 2>&1 | FileCheck %s --check-prefix=GIVEN
// GIVEN: matches the reference's, on the inputs given


func.func @main(%x: tensor<8x64xf32>, %w: tensor<64x8xf32>) -> (tensor<8x64xf32>, tensor<8x8xf32>) {
  %root = stablehlo.sqrt %x : tensor<8x64xf32>
  %negated = stablehlo.negate %w : tensor<64x8xf32>
  %product = stablehlo.dot_general %x, %negated, contracting_dims = [1] x [0]
      : (tensor<8x64xf32>, tensor<64x8xf32>) -> tensor<8x8xf32>
  %magnitude = stablehlo.abs %product : tensor<8x8xf32>
  return %root, %magnitude : tensor<8x64xf32>, tensor<8x8xf32>
}
