// RUN: penguin-opt %s --hlo-split-complex | FileCheck %s --implicit-check-not='complex<'

!z = tensor<4xcomplex<f32>>
!one = tensor<complex<f32>>

// The program's own inputs and outputs keep their bytes.
// CHECK: module attributes {floe.complex_inputs = array<i64: 1>, floe.complex_outputs = array<i64: 0>}
// CHECK-LABEL: func.func @main
// CHECK-SAME: (%arg0: tensor<4xf32>, %arg1: tensor<4x2xf32>) -> tensor<4x2xf32>
// CHECK: call @sorted({{.*}}) : (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
func.func @main(%x: tensor<4xf32>, %z: !z) -> !z {
  %0 = call @sorted(%z) : (!z) -> !z
  return %0 : !z
}

// A comparator takes two real parts, and then two imaginary ones.
// CHECK-LABEL: func.func private @sorted
// CHECK: ^bb0(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>, %[[LEFT:.*]]: tensor<f32>, %[[RIGHT:.*]]: tensor<f32>):
// CHECK: stablehlo.compare LT, %[[LEFT]], %[[RIGHT]]
func.func private @sorted(%z: !z) -> !z {
  %0 = "stablehlo.sort"(%z) ({ ^bb0(%left: !one, %right: !one):
    %1 = stablehlo.imag %left : (!one) -> tensor<f32>
    %2 = stablehlo.imag %right : (!one) -> tensor<f32>
    %3 = stablehlo.compare LT, %1, %2 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %3 : tensor<i1>
  }) : (!z) -> !z
  return %0 : !z
}

// CHECK-LABEL: func.func private @constant
// CHECK-NEXT: dense<[1.000000e+00, 3.000000e+00]>
// CHECK-NEXT: dense<[2.000000e+00, 4.000000e+00]>
func.func private @constant() -> tensor<2xcomplex<f32>> {
  %0 = stablehlo.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>
  return %0 : tensor<2xcomplex<f32>>
}
