// RUN: penguin-opt %s --hlo-split-words --canonicalize | FileCheck %s --implicit-check-not=xi64 --implicit-check-not=xui64

// The caller's bytes stay as they are, and the module remembers their types.
// CHECK:       module attributes {floe.i64_inputs = array<i64: 0>, floe.ui64_outputs = array<i64: 0>}
// CHECK-LABEL: func.func @main(%arg0: tensor<8x2xui32>) -> tensor<8x2xui32>
func.func @main(%x: tensor<8xi64>) -> tensor<8xui64> {
  %square = stablehlo.multiply %x, %x : tensor<8xi64>
  %y = stablehlo.convert %square : (tensor<8xi64>) -> tensor<8xui64>
  return %y : tensor<8xui64>
}
