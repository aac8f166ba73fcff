// RUN: penguin-opt %s --hlo-find-slopes --canonicalize | FileCheck %s

!x = tensor<8xf32>

// Automatic differentiation sends g down two paths, which become one product.
// CHECK-LABEL: func.func @silu
// CHECK-COUNT-2: stablehlo.logistic
// CHECK-NOT:     stablehlo.subtract
// CHECK:         %[[Y:.*]] = stablehlo.multiply %arg1,
// CHECK-NEXT:    return %[[Y]]
func.func @silu(%x: !x, %g: !x) -> !x {
  %one = stablehlo.constant dense<1.0> : !x
  %gate = stablehlo.logistic %x : !x
  %rest = stablehlo.subtract %one, %gate : !x
  %bell = stablehlo.multiply %gate, %rest : !x
  %outer = stablehlo.multiply %g, %gate : !x
  %scaled = stablehlo.multiply %x, %g : !x
  %inner = stablehlo.multiply %scaled, %bell : !x
  %y = stablehlo.add %outer, %inner : !x
  return %y : !x
}

// With another constant it is another function.
// CHECK-LABEL: func.func @another
// CHECK:         stablehlo.subtract
func.func @another(%x: !x, %g: !x) -> !x {
  %nearly_one = stablehlo.constant dense<1.00001> : !x
  %gate = stablehlo.logistic %x : !x
  %rest = stablehlo.subtract %nearly_one, %gate : !x
  %bell = stablehlo.multiply %gate, %rest : !x
  %outer = stablehlo.multiply %g, %gate : !x
  %scaled = stablehlo.multiply %x, %g : !x
  %inner = stablehlo.multiply %scaled, %bell : !x
  %y = stablehlo.add %outer, %inner : !x
  return %y : !x
}
