// The middle end matches these forms. The end-to-end tests hold their results against XLA.
// RUN: penguin-opt %s --hlo-to-penguin --split-input-file --verify-diagnostics | FileCheck %s

// A splat is a scalar in the body, and unsignedness picks the op.
// CHECK-LABEL: func.func @elementwise
// CHECK-NEXT: penguin.nest
// CHECK-NEXT: %[[X:.*]] = penguin.load %arg0
// CHECK-NEXT: %[[C:.*]] = arith.constant 3 : i8
// CHECK-NEXT: arith.divui %[[X]], %[[C]]
func.func @elementwise(%x: tensor<4xui8>) -> tensor<4xui8> {
  %three = stablehlo.constant dense<3> : tensor<4xui8>
  %0 = stablehlo.divide %x, %three : tensor<4xui8>
  return %0 : tensor<4xui8>
}

// CHECK-LABEL: func.func @matmul_sums_in_f32
// CHECK: penguin.reduce (%{{.*}} < 3) init(%{{.*}}) -> f32
// CHECK-COUNT-2: arith.extf
// CHECK: arith.mulf
// CHECK: arith.addf
// CHECK: arith.truncf
func.func @matmul_sums_in_f32(%x: tensor<2x3xbf16>, %y: tensor<3x4xbf16>) -> tensor<2x4xbf16> {
  %0 = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0]
      : (tensor<2x3xbf16>, tensor<3x4xbf16>) -> tensor<2x4xbf16>
  return %0 : tensor<2x4xbf16>
}

// The filler, and then the elements that are not cut off.
// CHECK-LABEL: func.func @pad
// CHECK-NEXT: penguin.nest
// CHECK: penguin.update {{.*}} < 3)
// CHECK-NOT: penguin.update
func.func @pad(%x: tensor<4xf32>, %s: tensor<f32>) -> tensor<5xf32> {
  %0 = stablehlo.pad %x, %s, low = [2], high = [-1], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

// As a window, this would be quadratic.
// CHECK-LABEL: func.func @cumulative_sum
// CHECK-NEXT: penguin.scan %arg0 along 0
func.func @cumulative_sum(%x: tensor<9xf32>) -> tensor<9xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%x, %zero) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 9>, padding = dense<[[8, 0]]> : tensor<1x2xi64>}
      : (tensor<9xf32>, tensor<f32>) -> tensor<9xf32>
  return %0 : tensor<9xf32>
}

// CHECK-LABEL: func.func @clamped_start
// CHECK: arith.maxsi
// CHECK: %[[LAST:.*]] = arith.constant 7 : i32
// CHECK: arith.minsi %{{.*}}, %[[LAST]]
func.func @clamped_start(%x: tensor<9xf32>, %i: tensor<i32>) -> tensor<2xf32> {
  %0 = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<9xf32>, tensor<i32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: func.func @case
// CHECK-COUNT-2: scf.if
// CHECK-NOT: scf.if
func.func @case(%i: tensor<i32>, %x: tensor<f32>) -> tensor<f32> {
  %0 = "stablehlo.case"(%i) ({
    stablehlo.return %x : tensor<f32>
  }, {
    stablehlo.return %x : tensor<f32>
  }, {
    stablehlo.return %x : tensor<f32>
  }) : (tensor<i32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @not_decomposed(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+2 {{`stablehlo.cholesky` cannot be lowered as it is}}
  // expected-note @+1 {{run `hlo-pipeline` first}}
  %0 = stablehlo.cholesky %x : tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
