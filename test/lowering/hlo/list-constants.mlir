// RUN: penguin-opt %s --hlo-list-constants | FileCheck %s
// RUN: floe run --reference %s | FileCheck %s --check-prefix=RESULT

// Exporters write constants in these ways too, and no later pass knows them.
// CHECK: stablehlo.constant dense<[1, 2]> : tensor<2xi32>
// CHECK-NEXT: stablehlo.constant dense<{{\[}}[0.000000e+00, 1.500000e+00], [-2.000000e+00, 0.000000e+00]]>
// CHECK-NEXT: stablehlo.constant dense<[false, true, true]>
// CHECK-NEXT: stablehlo.constant dense<0> : tensor<2xi8>
// RESULT: output1: f32[2, 2] = [0.0, 1.5, -2.0, 0.0]
func.func @main() -> (tensor<2xi32>, tensor<2x2xf32>, tensor<3xi1>, tensor<2xi8>) {
  %plain = arith.constant dense<[1, 2]> : tensor<2xi32>
  %listed = stablehlo.constant sparse<[[1, 0], [0, 1]], [-2.0, 1.5]> : tensor<2x2xf32>
  %repeated = arith.constant sparse<[[1], [2]], true> : tensor<3xi1>
  %empty = stablehlo.constant sparse<> : tensor<2xi8>
  return %plain, %listed, %repeated, %empty : tensor<2xi32>, tensor<2x2xf32>, tensor<3xi1>, tensor<2xi8>
}
