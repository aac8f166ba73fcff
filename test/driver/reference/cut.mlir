// RUN: penguin-opt %s --floe-cut=after=2 | FileCheck %s
// The cut returns what later ops would have read: not %a, which is spent, and not the argument, which cannot be wrong.

// CHECK-LABEL: func.func @main(%arg0: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi1>) {
// CHECK-NEXT: stablehlo.negate
// CHECK-NEXT: %[[B:.*]] = stablehlo.exponential
// CHECK-NEXT: %[[C:.*]] = stablehlo.compare
// CHECK-NEXT: return %[[B]], %[[C]]
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32> {jax.result_info = "result"}) {
  %a = stablehlo.negate %x : tensor<4xf32>
  %b = stablehlo.exponential %a : tensor<4xf32>
  %c = stablehlo.compare LT, %a, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %d = stablehlo.select %c, %b, %x : tensor<4xi1>, tensor<4xf32>
  return %d : tensor<4xf32>
}

// RUN: not penguin-opt %s --floe-cut=after=4 2>&1 | FileCheck %s --check-prefix=END
// END: has no op 4 before its end
