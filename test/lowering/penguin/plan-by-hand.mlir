// RUN: penguin-opt %s --split-input-file --verify-diagnostics --penguin-middle-end-pipeline \
// RUN:   --penguin-block --penguin-tile | FileCheck %s

// The three nests would otherwise become one, and the plan would be lost with the axes that it names.
// CHECK-LABEL: func.func @survives_fusion
// CHECK:         penguin.nest
// CHECK:           math.exp
// CHECK:         penguin.nest {{.*}} {penguin.blocks = array<i64: 64, 100>, penguin.lanes = 0 : i64}
// CHECK-NEXT:      penguin.load
// CHECK-NEXT:      math.tanh
// CHECK-NEXT:      penguin.yield
// CHECK:         penguin.nest
// CHECK:           arith.negf
func.func @survives_fusion(%x: tensor<256x500xf32>) -> tensor<256x500xf32> {
  %a = penguin.nest (%i < 256, %j < 500) -> tensor<256x500xf32> {
    %e = penguin.load %x[%i, %j] : tensor<256x500xf32>
    %y = math.exp %e : f32
    penguin.yield %y : f32
  }
  %b = penguin.nest (%i < 256, %j < 500) -> tensor<256x500xf32>
      attributes {penguin.blocks = array<i64: 64, 100>, penguin.lanes = 0} {
    %e = penguin.load %a[%i, %j] : tensor<256x500xf32>
    %y = math.tanh %e : f32
    penguin.yield %y : f32
  }
  %c = penguin.nest (%i < 256, %j < 500) -> tensor<256x500xf32> {
    %e = penguin.load %b[%i, %j] : tensor<256x500xf32>
    %y = arith.negf %e : f32
    penguin.yield %y : f32
  }
  return %c : tensor<256x500xf32>
}

// -----

// CHECK-LABEL: func.func @incomplete
// CHECK:         penguin.blocks
func.func @incomplete(%x: tensor<256x500xf32>) -> tensor<256x500xf32> {
  // expected-warning @+2 {{has only part of a plan, which is ignored}}
  // expected-note @+1 {{help: a plan needs `penguin.blocks` on its outermost op}}
  %r = penguin.nest (%i < 256, %j < 500) -> tensor<256x500xf32> attributes {penguin.lanes = 1} {
    %e = penguin.load %x[%i, %j] : tensor<256x500xf32>
    %y = math.exp %e : f32
    penguin.yield %y : f32
  }
  return %r : tensor<256x500xf32>
}

// -----

// CHECK-LABEL: func.func @not_for_the_engines
// CHECK:         penguin.slow
func.func @not_for_the_engines(%x: tensor<8xi64>) -> tensor<8xi64> {
  // expected-warning @+1 {{has a plan, which is ignored because it becomes a scalar program}}
  %r = penguin.nest (%i < 8) -> tensor<8xi64> attributes {penguin.blocks = array<i64: 8>} {
    %e = penguin.load %x[%i] : tensor<8xi64>
    penguin.yield %e : i64
  }
  return %r : tensor<8xi64>
}

// -----

// The update is built anew, to accumulate in f32.
// CHECK-LABEL: func.func @survives_widening
// CHECK:         penguin.update {{.*}} tensor<64x32xf32> {{.*}} {penguin.blocks = array<i64: 1, 8>}
func.func @survives_widening(%x: tensor<64x32xbf16>, %at: tensor<16xi32>) -> tensor<64x32xbf16> {
  %r = penguin.update %x (%i < 16, %j < 32) : tensor<64x32xbf16> attributes {penguin.blocks = array<i64: 1, 8>} {
    %word = penguin.load %at[%i] : tensor<16xi32>
    %row = arith.index_cast %word : i32 to index
    %one = arith.constant 1.0 : bf16
    penguin.store %one at [%row, %j] : bf16
  } combine (%old: bf16, %new: bf16) {
    %sum = arith.addf %old, %new : bf16
    penguin.yield %sum : bf16
  }
  return %r : tensor<64x32xbf16>
}
