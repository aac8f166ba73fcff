// RUN: penguin-opt %s --hlo-find-erfc --canonicalize | FileCheck %s

// The formula is good to three digits. That is all that `bf16` has.
// CHECK-LABEL: func.func @three_digits
// CHECK-NEXT: %[[Y:.*]] = chlo.erfc %arg0 : tensor<8xbf16>
// CHECK-NEXT: return %[[Y]]

// In `f32` it is another function, and stays. Its polynomial needs no exact `fma`.
// RUN: sed s/bf16/f32/g %s | penguin-opt --hlo-find-erfc --hlo-decompose --canonicalize \
// RUN:   | FileCheck %s --check-prefix=WIDE --implicit-check-not=chlo.erfc --implicit-check-not=stablehlo.fma
// WIDE: stablehlo.exponential

!x = tensor<8xf32>

func.func @three_digits(%in: tensor<8xbf16>) -> tensor<8xbf16> {
  %x = stablehlo.convert %in : (tensor<8xbf16>) -> !x
  %zero = stablehlo.constant dense<0.0> : !x
  %one = stablehlo.constant dense<1.0> : !x
  %two = stablehlo.constant dense<2.0> : !x
  %c0 = stablehlo.constant dense<-5.17459> : !x
  %c1 = stablehlo.constant dense<7.24438> : !x
  %c2 = stablehlo.constant dense<0.97255> : !x
  %c3 = stablehlo.constant dense<1.22957> : !x
  %c4 = stablehlo.constant dense<0.56046> : !x
  %size = stablehlo.abs %x : !x
  %square = stablehlo.multiply %size, %size : !x
  %exponent = stablehlo.negate %square : !x
  %decay = stablehlo.exponential %exponent : !x
  %shifted = stablehlo.add %size, %two : !x
  %u = stablehlo.divide %one, %shifted : !x
  %p1 = stablehlo.fma %c0, %u, %c1 : !x
  %p2 = stablehlo.fma %p1, %u, %c2 : !x
  %p3 = stablehlo.fma %p2, %u, %c3 : !x
  %p4 = stablehlo.fma %p3, %u, %c4 : !x
  %scaled = stablehlo.multiply %p4, %u : !x
  %tail = stablehlo.multiply %scaled, %decay : !x
  %negative = stablehlo.compare LT, %x, %zero : (!x, !x) -> tensor<8xi1>
  %mirrored = stablehlo.subtract %two, %tail : !x
  %y = stablehlo.select %negative, %mirrored, %tail : tensor<8xi1>, !x
  %out = stablehlo.convert %y : (!x) -> tensor<8xbf16>
  return %out : tensor<8xbf16>
}
