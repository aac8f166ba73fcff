// RUN: penguin-opt %s --penguin-expand-sorts | FileCheck %s

// In a short row, each element counts those before it.
// CHECK-LABEL: func.func @short_rows
// CHECK-NOT:     penguin.sort
// CHECK:         penguin.reduce (%{{.*}} < 16)
func.func @short_rows(%x: tensor<4x16xi16>) -> tensor<4x16xi16> {
  %r = penguin.sort %x along 1 : tensor<4x16xi16> by (%a: i16, %b: i16) {
    %less = arith.cmpi slt, %a, %b : i16
    penguin.yield %less : i1
  }
  return %r : tensor<4x16xi16>
}

// A long one goes through a network, whose work is far from the square of its length.
// CHECK-LABEL: func.func @long_row
// CHECK-NOT:     penguin.sort
// CHECK-NOT:     penguin.reduce (%{{.*}} < 32768)
func.func @long_row(%x: tensor<32768xi16>) -> tensor<32768xi16> {
  %r = penguin.sort %x along 0 : tensor<32768xi16> by (%a: i16, %b: i16) {
    %less = arith.cmpi slt, %a, %b : i16
    penguin.yield %less : i1
  }
  return %r : tensor<32768xi16>
}

// CHECK-LABEL: func.func @no_keys
// CHECK:         penguin.sort
func.func @no_keys(%x: tensor<16xi16>) -> tensor<16xi16> {
  %r = penguin.sort %x along 0 : tensor<16xi16> by (%a: i16, %b: i16) {
    %sum = arith.addi %a, %b : i16
    %less = arith.cmpi slt, %sum, %b : i16
    penguin.yield %less : i1
  }
  return %r : tensor<16xi16>
}
