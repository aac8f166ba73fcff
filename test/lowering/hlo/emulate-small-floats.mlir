// RUN: penguin-opt %s --hlo-emulate-small-floats | FileCheck %s

// A move needs no conversion, and the module remembers what each byte stands for.
// CHECK: floe.small_float_inputs = {f4e2m1fn = array<i64: 1>, f8e3m4 = array<i64: 0>}
// CHECK-SAME: floe.small_float_outputs = {f4e2m1fn = array<i64: 0>, f8e3m4 = array<i64: 1>}
// CHECK: func.func @main(%{{.*}}: tensor<4xui8>, %[[Y:.*]]: tensor<2x3xui8>)
// CHECK-NEXT: stablehlo.transpose %[[Y]]
// CHECK: stablehlo.exponential %{{.*}} : tensor<4xf32>
func.func @main(%x: tensor<4xf8E3M4>, %y: tensor<2x3xf4E2M1FN>) -> (tensor<3x2xf4E2M1FN>, tensor<4xf8E3M4>) {
  %moved = stablehlo.transpose %y, dims = [1, 0] : (tensor<2x3xf4E2M1FN>) -> tensor<3x2xf4E2M1FN>
  %computed = stablehlo.exponential %x : tensor<4xf8E3M4>
  return %moved, %computed : tensor<3x2xf4E2M1FN>, tensor<4xf8E3M4>
}
