// RUN: penguin-opt %s --split-input-file --floe-set-target=target=trn2 --hlo-to-penguin -o %t
// RUN: penguin-opt %t --split-input-file --penguin-middle-end-pipeline --penguin-block | FileCheck %s
// RUN: penguin-opt %t --split-input-file --floe-set-target=cores=1 --penguin-middle-end-pipeline --penguin-block \
// RUN:   | FileCheck %s --check-prefix=ONE --implicit-check-not=penguin.shard

// ONE: floe.cores = 1

// With many rows and few weights, each core takes half of the rows.
// CHECK-LABEL: func.func @rows
// CHECK:         penguin.shard = array<i64: 0, 8192>
func.func @rows(%x: tensor<16384x256xbf16>, %w: tensor<256x256xbf16>) -> tensor<16384x256xbf16> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<16384x256xbf16>, tensor<256x256xbf16>) -> tensor<16384x256xbf16>
  return %y : tensor<16384x256xbf16>
}

// -----

// With few rows, each loads half of the weights.
// CHECK-LABEL: func.func @columns
// CHECK:         penguin.shard = array<i64: 1, 4096>
func.func @columns(%x: tensor<256x2048xbf16>, %w: tensor<2048x8192xbf16>) -> tensor<256x8192xbf16> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<256x2048xbf16>, tensor<2048x8192xbf16>) -> tensor<256x8192xbf16>
  return %y : tensor<256x8192xbf16>
}

// -----

// Only halving the sum spares both cores from loading all of an operand.
// CHECK-LABEL: func.func @sum
// CHECK:         %[[PARTS:.*]] = penguin.nest {{.*}} -> tensor<2x128x128xf32> {{.*}} penguin.shard = array<i64: 0, 1>
// CHECK:           penguin.load %arg0[%{{.*}} * 32768 +
// CHECK:         penguin.nest
// CHECK:           penguin.reduce (%{{.*}} < 2)
func.func @sum(%x: tensor<65536x128xbf16>, %g: tensor<65536x128xbf16>) -> tensor<128x128xbf16> {
  %y = stablehlo.dot_general %x, %g, contracting_dims = [0] x [0]
      : (tensor<65536x128xbf16>, tensor<65536x128xbf16>) -> tensor<128x128xbf16>
  return %y : tensor<128x128xbf16>
}

// -----

// CHECK-LABEL: func.func @small
// CHECK-NOT:     penguin.shard
// CHECK:         return
func.func @small(%x: tensor<128x64xf32>) -> tensor<128x64xf32> {
  %y = stablehlo.tanh %x : tensor<128x64xf32>
  return %y : tensor<128x64xf32>
}

// -----

// The later rows of a causal softmax are the longer ones, so the first core has more than half of the 2,048.
// CHECK-LABEL: func.func @causal
// CHECK:         penguin.shard = array<i64: 0, 1{{[1-9][0-9][0-9]}}>
func.func @causal(%q: tensor<2048x128xbf16>, %k: tensor<128x2048xbf16>) -> tensor<2048xf32> {
  %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [0]
      : (tensor<2048x128xbf16>, tensor<128x2048xbf16>) -> tensor<2048x2048xf32>
  %row = stablehlo.iota dim = 0 : tensor<2048x2048xi32>
  %column = stablehlo.iota dim = 1 : tensor<2048x2048xi32>
  %visible = stablehlo.compare GE, %row, %column : (tensor<2048x2048xi32>, tensor<2048x2048xi32>) -> tensor<2048x2048xi1>
  %fill = stablehlo.constant dense<0xFF800000> : tensor<2048x2048xf32>
  %masked = stablehlo.select %visible, %scores, %fill : tensor<2048x2048xi1>, tensor<2048x2048xf32>
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %max = stablehlo.reduce(%masked init: %least) applies stablehlo.maximum across dimensions = [1]
      : (tensor<2048x2048xf32>, tensor<f32>) -> tensor<2048xf32>
  %maxima = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<2048xf32>) -> tensor<2048x2048xf32>
  %shifted = stablehlo.subtract %masked, %maxima : tensor<2048x2048xf32>
  %weights = stablehlo.exponential %shifted : tensor<2048x2048xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%weights init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<2048x2048xf32>, tensor<f32>) -> tensor<2048xf32>
  return %sum : tensor<2048xf32>
}
