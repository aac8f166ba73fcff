// RUN: walrus-opt %s --walrus-peephole | FileCheck %s --implicit-check-not=walrus.tensor_copy

func.func @main() {
  %x = walrus.alloc : sbuf<4x8xf32>
  %y = walrus.alloc : sbuf<4x8xbf16>
  walrus.tensor_copy %x, %x : sbuf<4x8xf32>

  // CHECK: walrus.tensor_scalar %1, %0, multiply, 2.0, op1 = subtract, operand1 = 1.0, reverse1 :
  %a = walrus.alloc : sbuf<4x8xf32>
  walrus.tensor_scalar %a, %x, multiply, 2.0 : sbuf<4x8xf32>, sbuf<4x8xf32>
  walrus.tensor_scalar %y, %a, subtract, 1.0, reverse0 : sbuf<4x8xbf16>, sbuf<4x8xf32>

  // CHECK: walrus.activation %1, exp, %0, scale = 0.5 :
  %b = walrus.alloc : sbuf<4x8xf32>
  %c = walrus.alloc : sbuf<4x8xf32>
  walrus.tensor_scalar %b, %x, multiply, 0.5 : sbuf<4x8xf32>, sbuf<4x8xf32>
  walrus.activation %c, exp, %b : sbuf<4x8xf32>, sbuf<4x8xf32>
  walrus.tensor_copy %y, %c : sbuf<4x8xbf16>, sbuf<4x8xf32>

  // The tile between these two rounds, so joining them would change the result.
  // CHECK: walrus.tensor_scalar {{.*}} multiply, 3.0 :
  // CHECK: walrus.tensor_scalar {{.*}} add, 4.0 :
  %d = walrus.alloc : sbuf<4x8xbf16>
  walrus.tensor_scalar %d, %x, multiply, 3.0 : sbuf<4x8xbf16>, sbuf<4x8xf32>
  walrus.tensor_scalar %x, %d, add, 4.0 : sbuf<4x8xf32>, sbuf<4x8xbf16>
  return
}
