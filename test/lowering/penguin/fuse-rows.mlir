// RUN: penguin-opt %s --split-input-file --hlo-to-penguin --penguin-fuse-elementwise --penguin-fuse-rows | FileCheck %s

// The row is loaded once, and so are its exponentials computed.
// CHECK-LABEL: func.func @row_that_fits
// CHECK:         penguin.nest (%i0 < 1024, %i1 < 2048)
// CHECK:           penguin.load %arg0
// CHECK-NOT:       penguin.load %arg0
// CHECK:           math.exp
// CHECK-NOT:       {{math.exp|penguin.load %arg0}}
// CHECK:         return
func.func @row_that_fits(%x: tensor<1024x2048xf32>) -> tensor<1024x2048xf32> {
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %max = stablehlo.reduce(%x init: %least) applies stablehlo.maximum across dimensions = [1]
      : (tensor<1024x2048xf32>, tensor<f32>) -> tensor<1024xf32>
  %maxes = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<1024xf32>) -> tensor<1024x2048xf32>
  %below = stablehlo.subtract %x, %maxes : tensor<1024x2048xf32>
  %e = stablehlo.exponential %below : tensor<1024x2048xf32>
  %sum = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<1024x2048xf32>, tensor<f32>) -> tensor<1024xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<1024xf32>) -> tensor<1024x2048xf32>
  %p = stablehlo.divide %e, %sums : tensor<1024x2048xf32>
  return %p : tensor<1024x2048xf32>
}

// -----

// No local tensor could hold this row, so it is read three times. That still beats storing the exponentials.
// CHECK-LABEL: func.func @row_that_does_not
// CHECK-COUNT-3: penguin.load %arg0
// CHECK-NOT:     penguin.nest
func.func @row_that_does_not(%x: tensor<128x100000xf32>) -> tensor<128x100000xf32> {
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %max = stablehlo.reduce(%x init: %least) applies stablehlo.maximum across dimensions = [1]
      : (tensor<128x100000xf32>, tensor<f32>) -> tensor<128xf32>
  %maxes = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<128xf32>) -> tensor<128x100000xf32>
  %below = stablehlo.subtract %x, %maxes : tensor<128x100000xf32>
  %e = stablehlo.exponential %below : tensor<128x100000xf32>
  %sum = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<128x100000xf32>, tensor<f32>) -> tensor<128xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<128xf32>) -> tensor<128x100000xf32>
  %p = stablehlo.divide %e, %sums : tensor<128x100000xf32>
  return %p : tensor<128x100000xf32>
}
