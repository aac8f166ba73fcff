// RUN: penguin-opt %s --split-input-file --verify-diagnostics --remarks --penguin-tile | FileCheck %s

// CHECK-LABEL: func.func @type
// CHECK:         {penguin.fallback_reason = "the engines have no type i64", penguin.fallback_remedy = "use a type of 8, 16 or 32 bits", penguin.slow}
func.func @type(%x: tensor<8xi64>) -> tensor<8xi64> {
  // expected-remark @+2 {{`penguin.nest` falls back to a scalar program: the engines have no type i64}}
  // expected-note @+1 {{help: use a type of 8, 16 or 32 bits}}
  %r = penguin.nest (%i < 8) -> tensor<8xi64> {
    %e = penguin.load %x[%i] : tensor<8xi64>
    penguin.yield %e : i64
  }
  return %r : tensor<8xi64>
}

// -----

func.func @operator(%x: tensor<8xi32>) -> tensor<8xi32> {
  // expected-remark @+1 {{no instruction computes `math.ctpop`}}
  %r = penguin.nest (%i < 8) -> tensor<8xi32> {
    %e = penguin.load %x[%i] : tensor<8xi32>
    %y = math.ctpop %e : i32
    penguin.yield %y : i32
  }
  return %r : tensor<8xi32>
}

// -----

func.func @requested(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-remark @+1 {{it is marked `penguin.slow`}}
  %r = penguin.nest (%i < 8) -> tensor<8xf32> attributes {penguin.slow} {
    %e = penguin.load %x[%i] : tensor<8xf32>
    penguin.yield %e : f32
  }
  return %r : tensor<8xf32>
}

// -----

module attributes {floe.dge_levels = []} {
  func.func @dge_off(%x: tensor<64x32xf32>, %at: tensor<i32>) -> tensor<32xf32> {
    // expected-remark @+2 {{an address depends on data, and the DGE level `scalar_dynamic_offset` is off}}
    // expected-note @+1 {{help: leave out -O0 and --disable-dge}}
    %r = penguin.nest (%j < 32) -> tensor<32xf32> {
      %word = penguin.load %at[] : tensor<i32>
      %row = arith.index_cast %word : i32 to index
      %e = penguin.load %x[%row, %j] : tensor<64x32xf32>
      penguin.yield %e : f32
    }
    return %r : tensor<32xf32>
  }
}

// -----

func.func @short_rows(%x: tensor<64xi32>, %at: tensor<1000xi32>) -> tensor<64xi32> {
  // expected-remark @+2 {{its stores may overlap, and are too many and too short to send one by one}}
  // expected-note @+1 {{help: if the indices are unique}}
  %r = penguin.update %x (%i < 1000) : tensor<64xi32> {
    %word = penguin.load %at[%i] : tensor<1000xi32>
    %place = arith.index_cast %word : i32 to index
    penguin.store %word at [%place] : i32
  }
  return %r : tensor<64xi32>
}

// -----

func.func @scan(%x: tensor<8xi32>) -> tensor<8xi32> {
  // expected-remark @+1 {{an instruction scans only one tensor of floats, by one operator}}
  %r = penguin.scan %x along 0 : tensor<8xi32> combine (%a: i32, %b: i32) {
    %sum = arith.addi %a, %b : i32
    penguin.yield %sum : i32
  }
  return %r : tensor<8xi32>
}
