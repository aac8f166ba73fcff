// RUN: penguin-opt %s --hlo-expose-barriers --hlo-to-penguin --penguin-widen-floats | FileCheck %s
// The exact result keeps the roundings that a compile must keep, or it would excuse one that skips them.

// CHECK-LABEL: func.func @barrier
// CHECK: %[[SUM:.*]] = arith.addf {{.*}} : f64
// CHECK-NEXT: arith.truncf %[[SUM]] : f64 to bf16
func.func @barrier(%x: tensor<4xbf16>, %y: tensor<4xbf16>) -> tensor<4xbf16> {
  %sum = stablehlo.add %x, %y : tensor<4xbf16>
  %kept = stablehlo.optimization_barrier %sum : tensor<4xbf16>
  return %kept : tensor<4xbf16>
}

// CHECK-LABEL: func.func @overflow
// CHECK: %[[SUM:.*]] = arith.addf {{.*}} : f64
// CHECK-NEXT: arith.truncf %[[SUM]] : f64 to f16
func.func @overflow(%x: tensor<4xf16>, %y: tensor<4xf16>) -> tensor<4xi1> {
  %sum = stablehlo.add %x, %y : tensor<4xf16>
  %finite = stablehlo.is_finite %sum : (tensor<4xf16>) -> tensor<4xi1>
  return %finite : tensor<4xi1>
}

// CHECK-LABEL: func.func @unseen
// CHECK-NOT: arith.truncf
func.func @unseen(%x: tensor<4xf16>, %y: tensor<4xf16>) -> tensor<4xf16> {
  %sum = stablehlo.add %x, %y : tensor<4xf16>
  return %sum : tensor<4xf16>
}
