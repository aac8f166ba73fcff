// RUN: penguin-opt %s --penguin-widen-floats | FileCheck %s
// Every float widens and casts between floats vanish, but a bitcast still sees the bits that the program meant.

// CHECK-LABEL: func.func @main(%arg0: tensor<2xf64>) -> (tensor<2xf64>, tensor<2xi16>)
func.func @main(%x: tensor<2xbf16>) -> (tensor<2xf32>, tensor<2xi16>) {
  // CHECK: arith.constant dense<[5.000000e-01, -2.000000e+00]> : tensor<2xf64>
  %table = arith.constant dense<[0.5, -2.0]> : tensor<2xf8E4M3FN>
  // CHECK: arith.constant dense<3.000000e+00> : tensor<9xf64>
  %splat = arith.constant dense<3.0> : tensor<9xf16>
  // CHECK: %[[TENTH:.*]] = arith.constant 0.10000000149011612 : f64
  %tenth = arith.constant 0.1 : f32
  %r:2 = penguin.nest (%i < 2) -> tensor<2xf32>, tensor<2xi16> {
    // CHECK: %[[E:.*]] = penguin.load
    %e = penguin.load %x[%i] : tensor<2xbf16>
    // CHECK-NEXT: arith.mulf %[[E]], %[[TENTH]] : f64
    // A product with zero is zero, even beside a NaN.
    // CHECK: arith.select
    %wide = arith.extf %e : bf16 to f32
    %scaled = arith.mulf %wide, %tenth : f32
    // CHECK-NEXT: %[[NARROW:.*]] = arith.truncf %[[E]] : f64 to bf16
    // CHECK-NEXT: arith.bitcast %[[NARROW]] : bf16 to i16
    %bits = arith.bitcast %e : bf16 to i16
    penguin.yield %scaled, %bits : f32, i16
  }
  return %r#0, %r#1 : tensor<2xf32>, tensor<2xi16>
}
