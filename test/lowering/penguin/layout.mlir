// RUN: penguin-opt %s --split-input-file --hlo-to-penguin --penguin-layout | FileCheck %s

// The first matmul can write either layout, and the second needs the hidden features on the partitions.
// CHECK-LABEL: func.func @between_matmuls
// CHECK:         penguin.nest (%i0 < 4096, %i1 < 2048)
// CHECK:         penguin.nest (%i0 < 2048, %i1 < 512)
// CHECK:           penguin.load %{{.*}}[%k2, %i0] : tensor<4096x2048xbf16>
func.func @between_matmuls(%x: tensor<128x2048xbf16>, %up: tensor<128x4096xbf16>, %down: tensor<4096x512xbf16>)
    -> tensor<2048x512xbf16> {
  %h = stablehlo.dot_general %x, %up, contracting_dims = [0] x [0]
      : (tensor<128x2048xbf16>, tensor<128x4096xbf16>) -> tensor<2048x4096xbf16>
  %y = stablehlo.dot_general %h, %down, contracting_dims = [1] x [0]
      : (tensor<2048x4096xbf16>, tensor<4096x512xbf16>) -> tensor<2048x512xbf16>
  return %y : tensor<2048x512xbf16>
}

// -----

// The caller sees a result, so its layout stays.
// CHECK-LABEL: func.func @returned
// CHECK-NOT:     tensor<4096x2048xbf16>
func.func @returned(%x: tensor<128x2048xbf16>, %up: tensor<128x4096xbf16>, %down: tensor<4096x512xbf16>)
    -> (tensor<2048x4096xbf16>, tensor<2048x512xbf16>) {
  %h = stablehlo.dot_general %x, %up, contracting_dims = [0] x [0]
      : (tensor<128x2048xbf16>, tensor<128x4096xbf16>) -> tensor<2048x4096xbf16>
  %y = stablehlo.dot_general %h, %down, contracting_dims = [1] x [0]
      : (tensor<2048x4096xbf16>, tensor<4096x512xbf16>) -> tensor<2048x512xbf16>
  return %h, %y : tensor<2048x4096xbf16>, tensor<2048x512xbf16>
}
