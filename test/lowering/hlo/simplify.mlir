// RUN: penguin-opt %s --hlo-simplify --canonicalize --cse | FileCheck %s

!s = tensor<64x64xf32>
!p = tensor<64x64xi1>
!i = tensor<64x64xi32>

// `tril(ones)`, negated in floats as PyTorch does, is a comparison of indices.
// CHECK-LABEL: func.func @spelled_mask
// CHECK-NOT:     stablehlo.subtract {{.*}}f32
// CHECK:         %[[MASK:.*]] = stablehlo.compare {{.*}}i32
// CHECK-NEXT:    %[[KEPT:.*]] = stablehlo.select %[[MASK]]
// CHECK-NEXT:    return %[[KEPT]]
func.func @spelled_mask(%x: !s) -> !s {
  %fill = stablehlo.constant dense<-9.0> : !s
  %zeros = stablehlo.constant dense<0.0> : !s
  %ones = stablehlo.constant dense<1.0> : !s
  %row = stablehlo.iota dim = 0 : !i
  %column = stablehlo.iota dim = 1 : !i
  %below = stablehlo.compare GE, %row, %column : (!i, !i) -> !p
  %tril = stablehlo.select %below, %ones, %zeros : !p, !s
  %above = stablehlo.subtract %ones, %tril : !s
  %keep = stablehlo.compare EQ, %above, %zeros : (!s, !s) -> !p
  %y = stablehlo.select %keep, %x, %fill : !p, !s
  return %y : !s
}

// CHECK-LABEL: func.func @powers
// CHECK:         %[[SQUARE:.*]] = stablehlo.multiply %arg0, %arg0
// CHECK:         stablehlo.multiply {{.*}}%[[SQUARE]]
// CHECK:         stablehlo.power
// CHECK-NOT:     stablehlo.power
func.func @powers(%x: !s) -> (!s, !s) {
  %three = stablehlo.constant dense<3.0> : !s
  %odd = stablehlo.constant dense<2.7> : !s
  %cube = stablehlo.power %x, %three : !s
  %other = stablehlo.power %x, %odd : !s
  return %cube, %other : !s, !s
}

// CHECK-LABEL: func.func @scale
// CHECK:         %[[PRODUCT:.*]] = stablehlo.dot_general %arg0, %arg1
// CHECK:         stablehlo.multiply %[[PRODUCT]]
func.func @scale(%q: !s, %k: !s) -> !s {
  %eighth = stablehlo.constant dense<0.125> : !s
  %scaled = stablehlo.multiply %q, %eighth : !s
  %y = stablehlo.dot_general %scaled, %k, contracting_dims = [1] x [1] : (!s, !s) -> !s
  return %y : !s
}

// So small a factor may be there to keep the sum finite.
// CHECK-LABEL: func.func @guard_against_overflow
// CHECK:         %[[SCALED:.*]] = stablehlo.multiply %arg0
// CHECK:         stablehlo.dot_general %[[SCALED]]
func.func @guard_against_overflow(%q: !s, %k: !s) -> !s {
  %tiny = stablehlo.constant dense<1.0e-20> : !s
  %scaled = stablehlo.multiply %q, %tiny : !s
  %y = stablehlo.dot_general %scaled, %k, contracting_dims = [1] x [1] : (!s, !s) -> !s
  return %y : !s
}
