// RUN: walrus-opt %s --walrus-normalize | FileCheck %s
// Loops come back counting from 0 in steps of 1, with their starts, their steps and any constant index in the offsets.

// CHECK:      affine.for %[[I:.*]] = 0 to 3 {
// CHECK-NEXT:   walrus.memset %0[:, %[[I]] * 8 + 7 +: 2], 0.0
func.func @main() {
  %t = walrus.alloc : sbuf<1x32xf32>
  %three = arith.constant 3 : index
  affine.for %i = 2 to 12 step 4 {
    walrus.memset %t[:, %i * 2 + %three +: 2], 0.0 : sbuf<1x32xf32>
  }
  return
}
