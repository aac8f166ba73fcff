// RUN: penguin-opt %s --split-input-file --hlo-to-penguin --penguin-block | FileCheck %s

// Both operands are reused across blocks that are far larger than one instruction.
// CHECK-LABEL: func.func @matmul
// CHECK:         penguin.nest {{.*}} {penguin.blocks = array<i64: {{[0-9][0-9][0-9]+, [0-9][0-9][0-9][0-9]}}>, penguin.lanes = 0
// CHECK:           penguin.reduce {{.*}} {penguin.blocks = array<i64: {{[0-9]+}}>}
func.func @matmul(%a: tensor<8192x8192xbf16>, %b: tensor<8192x8192xbf16>) -> tensor<8192x8192xbf16> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<8192x8192xbf16>, tensor<8192x8192xbf16>) -> tensor<8192x8192xbf16>
  return %c : tensor<8192x8192xbf16>
}

// -----

// Rows of three would make short transfers, so elementwise work is cut afresh, to fill the partitions.
// CHECK-LABEL: func.func @narrow
// CHECK:         penguin.nest (%i0 < 128, %i1 < 3000) {{.*}} penguin.lanes = 0
func.func @narrow(%x: tensor<128000x3xf32>) -> tensor<128000x3xf32> {
  %y = stablehlo.tanh %x : tensor<128000x3xf32>
  return %y : tensor<128000x3xf32>
}
