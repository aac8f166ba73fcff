// RUN: floe run %s --reference | FileCheck %s
// One chain of f32 additions would drift from 100000 by about 1%.

// CHECK: output0: f32[] = [100000.0]
func.func @main() -> tensor<f32> {
  %tenths = stablehlo.constant dense<0.1> : tensor<1000000xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%tenths init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<1000000xf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}
