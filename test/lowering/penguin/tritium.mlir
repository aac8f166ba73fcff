// RUN: penguin-opt %s --split-input-file --hlo-to-penguin --penguin-fuse-elementwise --penguin-fuse-rows -o %t
// RUN: penguin-opt %t --split-input-file --penguin-tritium | FileCheck %s
// RUN: penguin-opt %t --split-input-file --penguin-tritium=plan=99 | FileCheck %s --check-prefix=APART

// An epilogue reads the sums straight from PSUM.
// CHECK-LABEL: func.func @epilogue
// CHECK:         penguin.reduce
// CHECK-NOT:     penguin.nest
// CHECK:         math.tanh
// APART-LABEL: func.func @epilogue
// APART-COUNT-2: penguin.nest
// APART:         math.tanh
func.func @epilogue(%x: tensor<512x256xbf16>, %w: tensor<256x512xbf16>) -> tensor<512x512xbf16> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<512x256xbf16>, tensor<256x512xbf16>) -> tensor<512x512xbf16>
  %r = stablehlo.tanh %y : tensor<512x512xbf16>
  return %r : tensor<512x512xbf16>
}

// -----

// The scores never reach HBM, and it is the result that is divided.
// CHECK-LABEL: func.func @attention
// CHECK-NOT:     tensor<1024x2048xf32>
// CHECK:         penguin.load %arg2
// CHECK:         arith.divf
// CHECK-NOT:     tensor<1024x2048xf32>
// CHECK:         return
func.func @attention(%q: tensor<1024x64xf32>, %k: tensor<2048x64xf32>, %v: tensor<2048x64xf32>) -> tensor<1024x64xf32> {
  %x = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1]
      : (tensor<1024x64xf32>, tensor<2048x64xf32>) -> tensor<1024x2048xf32>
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
  %o = stablehlo.dot_general %p, %v, contracting_dims = [1] x [0]
      : (tensor<1024x2048xf32>, tensor<2048x64xf32>) -> tensor<1024x64xf32>
  return %o : tensor<1024x64xf32>
}

// -----

// A row too long for SBUF goes through in chunks, each with its own maximum, sum and product.
// CHECK-LABEL: func.func @long_attention
// CHECK-NOT:     tensor<1024x65536xf32>
// CHECK:         :3 = penguin.reduce (%{{.*}} < 16)
// CHECK-NOT:     tensor<1024x65536xf32>
// CHECK:         return
func.func @long_attention(%q: tensor<1024x64xf32>, %k: tensor<65536x64xf32>, %v: tensor<65536x64xf32>) -> tensor<1024x64xf32> {
  %x = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1]
      : (tensor<1024x64xf32>, tensor<65536x64xf32>) -> tensor<1024x65536xf32>
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %max = stablehlo.reduce(%x init: %least) applies stablehlo.maximum across dimensions = [1]
      : (tensor<1024x65536xf32>, tensor<f32>) -> tensor<1024xf32>
  %maxes = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<1024xf32>) -> tensor<1024x65536xf32>
  %below = stablehlo.subtract %x, %maxes : tensor<1024x65536xf32>
  %e = stablehlo.exponential %below : tensor<1024x65536xf32>
  %sum = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<1024x65536xf32>, tensor<f32>) -> tensor<1024xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<1024xf32>) -> tensor<1024x65536xf32>
  %p = stablehlo.divide %e, %sums : tensor<1024x65536xf32>
  %o = stablehlo.dot_general %p, %v, contracting_dims = [1] x [0]
      : (tensor<1024x65536xf32>, tensor<65536x64xf32>) -> tensor<1024x64xf32>
  return %o : tensor<1024x64xf32>
}
