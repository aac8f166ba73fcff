// RUN: penguin-opt %s --hlo-split-products --canonicalize --cse | FileCheck %s

// Two bytes by two bytes.
// CHECK-LABEL:   func.func @halves
// CHECK-COUNT-4:   stablehlo.dot_general {{.*}}i8>) -> tensor<64x64x{{u?}}i32>
// CHECK-NOT:       stablehlo.dot_general
func.func @halves(%a: tensor<64x64xi16>, %b: tensor<64x64xi16>) -> tensor<64x64xi32> {
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
    : (tensor<64x64xi16>, tensor<64x64xi16>) -> tensor<64x64xi32>
  return %y : tensor<64x64xi32>
}

// Widened bytes are still bytes.
// CHECK-LABEL: func.func @widened
// CHECK:         stablehlo.dot_general {{.*}}i8>) -> tensor<64x64x{{u?}}i32>
// CHECK-NOT:     stablehlo.dot_general
func.func @widened(%a: tensor<64x64xi8>) -> tensor<64x64xi32> {
  %wide = stablehlo.convert %a : (tensor<64x64xi8>) -> tensor<64x64xi32>
  %y = stablehlo.dot_general %wide, %wide, contracting_dims = [1] x [0]
    : (tensor<64x64xi32>, tensor<64x64xi32>) -> tensor<64x64xi32>
  return %y : tensor<64x64xi32>
}
