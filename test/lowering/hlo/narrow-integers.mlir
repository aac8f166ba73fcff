// RUN: penguin-opt %s --hlo-narrow-integers --canonicalize | FileCheck %s

!w = tensor<100xi64>

// CHECK-LABEL: func.func @fits
// CHECK-NOT:     i64
// CHECK:         stablehlo.multiply {{.*}} : tensor<100xi32>
// CHECK-NOT:     i64
// CHECK:         return
func.func @fits(%x: tensor<100xi16>) -> tensor<100xf32> {
  %wide = stablehlo.convert %x : (tensor<100xi16>) -> !w
  %place = stablehlo.iota dim = 0 : !w
  %product = stablehlo.multiply %wide, %place : !w
  %y = stablehlo.convert %product : (!w) -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// CHECK-LABEL: func.func @may_not_fit
// CHECK:         stablehlo.multiply {{.*}} : tensor<100xi64>
func.func @may_not_fit(%x: tensor<100xi32>) -> tensor<100xf32> {
  %wide = stablehlo.convert %x : (tensor<100xi32>) -> !w
  %place = stablehlo.iota dim = 0 : !w
  %product = stablehlo.multiply %wide, %place : !w
  %y = stablehlo.convert %product : (!w) -> tensor<100xf32>
  return %y : tensor<100xf32>
}
