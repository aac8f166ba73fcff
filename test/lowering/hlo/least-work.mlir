// RUN: penguin-opt %s --hlo-least-work | FileCheck %s

// 2 x 8 x 16 x 32 FLOPs in 16 bits, and the bytes of the two operands and the result.
// CHECK: floe.least_work = array<i64: 0, 8192, 0, 1792>
func.func @main(%x: tensor<8x16xbf16>, %w: tensor<16x32xbf16>, %unread: tensor<1000xf32>) -> tensor<8x32xbf16> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<8x16xbf16>, tensor<16x32xbf16>) -> tensor<8x32xbf16>
  return %y : tensor<8x32xbf16>
}
