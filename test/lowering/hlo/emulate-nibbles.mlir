// RUN: penguin-opt %s --hlo-emulate-nibbles --canonicalize | FileCheck %s --implicit-check-not=xi4

// CHECK:       module attributes {floe.i4_inputs = array<i64: 0>, floe.i4_outputs = array<i64: 0>}
// CHECK-LABEL: func.func @main(%arg0: tensor<8x{{u?}}i8>) -> tensor<8x{{u?}}i8>
// CHECK:         stablehlo.add
// CHECK:         stablehlo.and
func.func @main(%x: tensor<8xi4>) -> tensor<8xi4> {
  %y = stablehlo.add %x, %x : tensor<8xi4>
  return %y : tensor<8xi4>
}
