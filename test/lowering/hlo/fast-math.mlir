// An op may stray from its correctly rounded result only where nothing magnifies the last place.
// RUN: penguin-opt %s --hlo-to-penguin=fast-math --split-input-file | FileCheck %s
// RUN: penguin-opt %s --hlo-to-penguin --split-input-file | not grep fastmath

// CHECK-LABEL: func.func @quotients
// CHECK:         arith.divf %{{.*}} fastmath<contract,afn>
// CHECK:         arith.divf %{{.*}} fastmath<contract> :
// CHECK:         math.floor
func.func @quotients(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %free = stablehlo.divide %b, %a : tensor<4xf32>
  %seen = stablehlo.divide %a, %b : tensor<4xf32>
  %scaled = stablehlo.multiply %seen, %a : tensor<4xf32>
  %floor = stablehlo.floor %scaled : tensor<4xf32>
  return %free, %floor : tensor<4xf32>, tensor<4xf32>
}

// -----

// A root is never subnormal, so its reciprocal is finite.
// CHECK-LABEL: func.func @normal_divisor
// CHECK:         arith.divf %{{.*}} fastmath<arcp,contract,afn>
func.func @normal_divisor(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %root = stablehlo.sqrt %b : tensor<4xf32>
  %quotient = stablehlo.divide %a, %root : tensor<4xf32>
  return %quotient : tensor<4xf32>
}

// -----

// A barrier rounds its operand even in f32, where the steps before it are rounded anyway.
// CHECK-LABEL: func.func @barrier
// CHECK:         arith.mulf %{{.*}} fastmath<contract>
// CHECK:         arith.addf %{{[0-9]+}}, %{{[0-9]+}} : f32
func.func @barrier(%a: tensor<4xf32>) -> tensor<4xf32> {
  %square = stablehlo.multiply %a, %a : tensor<4xf32>
  %sum = stablehlo.add %square, %a : tensor<4xf32>
  %kept = stablehlo.optimization_barrier %sum : tensor<4xf32>
  return %kept : tensor<4xf32>
}

// -----

// Any step may be the one that overflows.
// CHECK-LABEL: func.func @finiteness
// CHECK:         arith.mulf %{{[0-9]+}}, %{{[0-9]+}} : f16
// CHECK:         arith.subf %{{[0-9]+}}, %{{[0-9]+}} : f16
func.func @finiteness(%a: tensor<4xf16>) -> tensor<4xi1> {
  %square = stablehlo.multiply %a, %a : tensor<4xf16>
  %rest = stablehlo.subtract %square, %a : tensor<4xf16>
  %finite = stablehlo.is_finite %rest : (tensor<4xf16>) -> tensor<4xi1>
  return %finite : tensor<4xi1>
}
