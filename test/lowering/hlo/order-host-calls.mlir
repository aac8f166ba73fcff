// RUN: penguin-opt %s --hlo-order-host-calls --split-input-file --verify-diagnostics | FileCheck %s

// Nothing uses what these calls give, so only the token keeps them, and in this order.
// CHECK-LABEL: module attributes {floe.host_token}
// CHECK: func.func private @tell(%[[X:.*]]: tensor<2xi64>, %[[BEFORE:.*]]: tensor<i32>) -> tensor<i32>
// CHECK: %[[WORDS:.*]] = stablehlo.bitcast_convert %[[X]]
// CHECK: %[[AFTER:.*]] = stablehlo.custom_call @FloeHostCall(%[[WORDS]], %[[BEFORE]])
// CHECK: return %[[AFTER]]
// CHECK: func.func @main
// CHECK: %[[START:.*]] = stablehlo.constant dense<0> : tensor<i32>
// CHECK: %[[FIRST:.*]] = stablehlo.custom_call @FloeHostCall(%[[START]]) {backend_config = "1"}
// CHECK: %[[SECOND:.*]] = call @tell(%{{.*}}, %[[FIRST]])
// CHECK: return %[[SECOND]]
func.func private @tell(%x: tensor<2xi64>) {
  stablehlo.custom_call @FloeHostCall(%x) {backend_config = "2"} : (tensor<2xi64>) -> ()
  return
}
func.func @main(%x: tensor<2xi64>, %empty: tensor<0xf32>) {
  stablehlo.custom_call @FloeHostCall(%empty) {backend_config = "1"} : (tensor<0xf32>) -> ()
  call @tell(%x) : (tensor<2xi64>) -> ()
  return
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{calls the host for single elements}}
  %y = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<f32>):
    %b = stablehlo.custom_call @FloeHostCall(%a) {backend_config = "1"} : (tensor<f32>) -> tensor<f32>
    stablehlo.return %b : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
