// RUN: penguin-opt %s --hlo-name-ops --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

func.func @main(%x: tensor<f32>) {
  // CHECK: stablehlo.tanh {{.*}} loc("tanh"("{{.*}}name-ops.mlir":[[@LINE+1]]:3))
  stablehlo.tanh %x : tensor<f32>
  // CHECK: stablehlo.custom_call {{.*}} loc("AwsNeuronGelu")
  stablehlo.custom_call @AwsNeuronGelu(%x) : (tensor<f32>) -> tensor<f32> loc(unknown)
  // CHECK: stablehlo.abs {{.*}} loc("jit(f)/abs"("model.py":1:2))
  stablehlo.abs %x : tensor<f32> loc("jit(f)/abs"("model.py":1:2))
  return
}
