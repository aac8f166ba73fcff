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

// A cast that was asked for is only rounding.
// DEFINE: %{lossy} = floe compile %s --auto-cast matmult --auto-cast-type fp8_e4m3 -o lossy.floe
// RUN: %{lossy} --verify 2>&1 | FileCheck %s --check-prefix=SEEDED
// RUN: %{lossy} --internal-tensorizer-opt-level=nki && rm lossy.floe

// But it does not excuse a tolerance. The error is at the op where the difference begins, and nothing is written.
// RUN: %status 1 %{lossy} --verify --tolerance 0.1 0.01 | FileCheck %s --check-prefix=MISMATCH
// RUN: %status 1 %{lossy} --internal-tensorizer-opt-level=nki --tolerance 0.1 0.01 \
// RUN:   | FileCheck %s --check-prefixes=MISMATCH,NKI
// RUN: not ls lossy.floe
// RUN: %{lossy} --internal-tensorizer-opt-level=nki --tolerance 0.1 0.01 --internal-disable-birsim-validation

func.func @main(%x: tensor<8x64xf32>, %w: tensor<64x8xf32>) -> (tensor<8x64xf32>, tensor<8x8xf32>) {
  %root = stablehlo.sqrt %x : tensor<8x64xf32>
  %negated = stablehlo.negate %w : tensor<64x8xf32>
  // MISMATCH: verify.mlir:[[#@LINE+4]]:14: error: the simulated result differs from the reference:
  // MISMATCH-SAME: output1[{{[0-9]}}, {{[0-9]}}] is {{.+}}, but the reference gives {{.+}} tolerance of 0.1% + 0.01
  // MISMATCH: note: this `stablehlo.dot_general` is the first op whose value differs
  // NKI: help: widen --tolerance
  %product = stablehlo.dot_general %x, %negated, contracting_dims = [1] x [0]
      : (tensor<8x64xf32>, tensor<64x8xf32>) -> tensor<8x8xf32>
  %magnitude = stablehlo.abs %product : tensor<8x8xf32>
  return %root, %magnitude : tensor<8x64xf32>, tensor<8x8xf32>
}
