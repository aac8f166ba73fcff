// RUN: penguin-opt %s --split-input-file --verify-diagnostics --penguin-tile | FileCheck %s

// A plan that is there stays. What the engines lack falls back to a scalar program.
// CHECK-LABEL: func.func @three_nests
// CHECK:         penguin.nest {{.*}} {penguin.blocks = array<i64: 7>}
// CHECK:         penguin.nest {{.*}} {penguin.blocks = array<i64: {{.*}}>
// CHECK:         penguin.nest {{.*}} penguin.slow}
func.func @three_nests(%x: tensor<100xi32>) -> (tensor<100xi32>, tensor<100xi32>, tensor<100xi32>) {
  %planned = penguin.nest (%i < 100) -> tensor<100xi32> attributes {penguin.blocks = array<i64: 7>} {
    %e = penguin.load %x[%i] : tensor<100xi32>
    penguin.yield %e : i32
  }
  %sum = penguin.nest (%i < 100) -> tensor<100xi32> {
    %e = penguin.load %x[%i] : tensor<100xi32>
    %r = arith.addi %e, %e : i32
    penguin.yield %r : i32
  }
  %count = penguin.nest (%i < 100) -> tensor<100xi32> {
    %e = penguin.load %x[%i] : tensor<100xi32>
    %r = math.ctpop %e : i32
    penguin.yield %r : i32
  }
  return %planned, %sum, %count : tensor<100xi32>, tensor<100xi32>, tensor<100xi32>
}

// -----

// An address that depends on data needs its DGE level.
// CHECK-LABEL: func.func @gather_without_dge
// CHECK:         penguin.nest {{.*}} penguin.slow}
module attributes {floe.dge_levels = []} {
  func.func @gather_without_dge(%rows: tensor<9x4xf32>, %at: tensor<5xi32>) -> tensor<5x4xf32> {
    %r = penguin.nest (%i < 5, %j < 4) -> tensor<5x4xf32> {
      %row = penguin.load %at[%i] : tensor<5xi32>
      %index = arith.index_cast %row : i32 to index
      %e = penguin.load %rows[%index, %j] : tensor<9x4xf32>
      penguin.yield %e : f32
    }
    return %r : tensor<5x4xf32>
  }
}

// -----

func.func @too_few_blocks(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{needs a size above 0 for each of 2 axes}}
  %r = penguin.nest (%i < 4, %j < 4) -> tensor<4x4xf32> attributes {penguin.blocks = array<i64: 4>} {
    %e = penguin.load %x[%j, %i] : tensor<4x4xf32>
    penguin.yield %e : f32
  }
  return %r : tensor<4x4xf32>
}

// -----

// However the operands lie, a matmul gets as many columns as the array takes.
// CHECK-LABEL: func.func @full_tiles
// CHECK:         penguin.nest {{.*}} {penguin.blocks = array<i64: 128, 512>
func.func @full_tiles(%a: tensor<1024x2048xf32>, %b: tensor<2048x4096xf32>) -> tensor<1024x4096xf32> {
  %r = penguin.nest (%i < 1024, %j < 4096) -> tensor<1024x4096xf32> {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%k < 2048) init(%zero) -> f32 {
      %left = penguin.load %a[%i, %k] : tensor<1024x2048xf32>
      %right = penguin.load %b[%k, %j] : tensor<2048x4096xf32>
      %product = arith.mulf %left, %right : f32
      penguin.yield %product : f32
    } combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    penguin.yield %sum : f32
  }
  return %r : tensor<1024x4096xf32>
}
