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
// CHECK:           penguin.reduce (%{{.*}} < 32768)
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
