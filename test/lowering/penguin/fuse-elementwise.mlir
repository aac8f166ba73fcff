// RUN: penguin-opt %s --split-input-file --hlo-to-penguin --penguin-fuse-elementwise | FileCheck %s

// A view is only another index, so each of its consumers takes it.
// CHECK-LABEL: func.func @views
// CHECK-COUNT-2: penguin.load %arg0[%i1, %i0]
// CHECK-NOT:     penguin.nest
func.func @views(%x: tensor<3x5xf32>) -> (tensor<5x3xf32>, tensor<5x3xf32>) {
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<3x5xf32>) -> tensor<5x3xf32>
  %a = stablehlo.exponential %t : tensor<5x3xf32>
  %b = stablehlo.tanh %t : tensor<5x3xf32>
  return %a, %b : tensor<5x3xf32>, tensor<5x3xf32>
}

// -----

// The two paths join, after which the exponential has one consumer. Its copy is found to be the same tensor.
// CHECK-LABEL: func.func @diamond
// CHECK:         penguin.nest (%{{.*}} < 15)
// CHECK:           math.exp
// CHECK-NOT:       math.exp
// CHECK-NOT:     penguin.nest
func.func @diamond(%x: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %e = stablehlo.exponential %x : tensor<3x5xf32>
  %again = stablehlo.exponential %x : tensor<3x5xf32>
  %a = stablehlo.tanh %e : tensor<3x5xf32>
  %b = stablehlo.negate %again : tensor<3x5xf32>
  %r = stablehlo.add %a, %b : tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}

// -----

// A matmul reads each element many times, so what that costs is for the cost model to say.
// CHECK-LABEL: func.func @not_into_a_matmul
// CHECK:         math.exp
// CHECK:         penguin.nest
// CHECK:           penguin.reduce
func.func @not_into_a_matmul(%x: tensor<4x8xf32>, %w: tensor<8x6xf32>) -> tensor<4x6xf32> {
  %e = stablehlo.exponential %x : tensor<4x8xf32>
  %r = stablehlo.dot_general %e, %w, contracting_dims = [1] x [0] : (tensor<4x8xf32>, tensor<8x6xf32>) -> tensor<4x6xf32>
  return %r : tensor<4x6xf32>
}
