// RUN: penguin-opt %s --hlo-auto-cast --canonicalize | FileCheck %s --check-prefixes=CHECK,MATMULT
// RUN: penguin-opt %s --hlo-auto-cast='mode=all type=fp16' --canonicalize | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: penguin-opt %s --hlo-auto-cast='mode=all type=fp8_e4m3' --canonicalize | FileCheck %s --check-prefixes=CHECK,FP8

!x = tensor<4x4xf32>

// CHECK-LABEL: func.func @layer
// CHECK-SAME: (%arg0: tensor<4x4xf32>) -> tensor<4x4xf32>

// MATMULT: stablehlo.tanh %arg0 : tensor<4x4xf32>
// MATMULT: stablehlo.dot {{.*}} : (tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xf32>

// A narrow result stays narrow on its way to the next op.
// ALL: %[[T:.*]] = stablehlo.tanh %{{.*}} : tensor<4x4xf16>
// ALL-NEXT: %[[U:.*]] = stablehlo.transpose %[[T]]
// ALL-NEXT: stablehlo.dot %[[T]], %[[U]] : (tensor<4x4xf16>, tensor<4x4xf16>) -> tensor<4x4xf32>

// FP8: dense<2.400000e+02>
// FP8: stablehlo.tanh %{{.*}} : tensor<4x4xbf16>
// FP8: stablehlo.minimum
// FP8: stablehlo.dot {{.*}} : (tensor<4x4xf8E4M3>, tensor<4x4xf8E4M3>) -> tensor<4x4xf32>
func.func @layer(%x: !x) -> !x {
  %0 = stablehlo.tanh %x : !x
  %1 = stablehlo.transpose %0, dims = [1, 0] : (!x) -> !x
  %2 = stablehlo.dot %0, %1 : (!x, !x) -> !x
  return %2 : !x
}

// Data that is only moved keeps its bits, and other types are left alone.
// CHECK-LABEL: func.func @untouched
// CHECK-NOT: stablehlo.convert
func.func @untouched(%x: !x, %d: tensor<4xf64>, %n: tensor<4xi32>) -> (!x, tensor<f64>, tensor<i32>) {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (!x) -> !x
  %1 = stablehlo.dot %d, %d : (tensor<4xf64>, tensor<4xf64>) -> tensor<f64>
  %2 = stablehlo.dot %n, %n : (tensor<4xi32>, tensor<4xi32>) -> tensor<i32>
  return %0, %1, %2 : !x, tensor<f64>, tensor<i32>
}
