// RUN: penguin-opt %s --hlo-choose-platform | FileCheck %s --implicit-check-not=library --implicit-check-not=on_the_cpu

// Only the second platform's code stays, so the first one's library is no reason to refuse the model.
// CHECK-LABEL: @main
// CHECK: call @step
func.func @main(%x: tensor<4xf32>, %i: tensor<i32>) -> tensor<4xf32> {
  %platform = stablehlo.constant {jax.global_constant = "_platform_index"} dense<1> : tensor<i32>
  %y = call @step(%platform, %x, %i) : (tensor<i32>, tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// A choice that depends on data stays too.
// CHECK-LABEL: func.func private @step
// CHECK-NOT: stablehlo.case
// CHECK: "stablehlo.case"(%arg2)
// CHECK-NOT: stablehlo.case
func.func private @step(%platform: tensor<i32> {jax.global_constant = "_platform_index"}, %x: tensor<4xf32>,
                        %i: tensor<i32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %beyond = stablehlo.constant dense<7> : tensor<i32>
  %rule = "stablehlo.case"(%platform) ({
    stablehlo.return %zero : tensor<i32>
  }, {
    stablehlo.return %beyond : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  %y = "stablehlo.case"(%rule) ({
    %nested = "stablehlo.case"(%rule) ({
      %called = func.call @on_the_cpu(%x) : (tensor<4xf32>) -> tensor<4xf32>
      stablehlo.return %called : tensor<4xf32>
    }) : (tensor<i32>) -> tensor<4xf32>
    stablehlo.return %nested : tensor<4xf32>
  }, {
    %chosen = "stablehlo.case"(%i) ({
      stablehlo.return %x : tensor<4xf32>
    }) : (tensor<i32>) -> tensor<4xf32>
    stablehlo.return %chosen : tensor<4xf32>
  }) : (tensor<i32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func private @on_the_cpu(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.custom_call @library(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
