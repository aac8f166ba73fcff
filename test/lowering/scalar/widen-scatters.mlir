// Updates that meet are one chain of additions. A second run finds nothing more to do.
// RUN: penguin-opt %s --penguin-widen-scatters --penguin-widen-scatters | FileCheck %s

// CHECK-LABEL: func.func @many
// CHECK:         penguin.update %{{.*}} : tensor<4xf32>
// CHECK:           arith.extf
// CHECK:           arith.subf %old, %new : f32
// CHECK:         arith.truncf
// CHECK-NOT:     f64
func.func @many(%table: tensor<4xbf16>, %at: tensor<100000xi32>, %x: tensor<100000xbf16>) -> tensor<4xbf16> {
  %r = penguin.update %table (%i < 100000) : tensor<4xbf16> {
    %row = penguin.load %at[%i] : tensor<100000xi32>
    %index = arith.index_cast %row : i32 to index
    %e = penguin.load %x[%i] : tensor<100000xbf16>
    penguin.store %e at [%index] : bf16
  } combine (%old: bf16, %new: bf16) {
    %rest = arith.subf %old, %new : bf16
    penguin.yield %rest : bf16
  }
  return %r : tensor<4xbf16>
}

// The elements of one row never meet, however long it is.
// CHECK-LABEL: func.func @few
// CHECK-NOT:     f32
func.func @few(%table: tensor<4x512xbf16>, %at: tensor<2xi32>, %x: tensor<2x512xbf16>) -> tensor<4x512xbf16> {
  %r = penguin.update %table (%i < 2, %j < 512) : tensor<4x512xbf16> {
    %row = penguin.load %at[%i] : tensor<2xi32>
    %index = arith.index_cast %row : i32 to index
    %e = penguin.load %x[%i, %j] : tensor<2x512xbf16>
    penguin.store %e at [%index, %j] : bf16
  } combine (%old: bf16, %new: bf16) {
    %sum = arith.addf %old, %new : bf16
    penguin.yield %sum : bf16
  }
  return %r : tensor<4x512xbf16>
}
