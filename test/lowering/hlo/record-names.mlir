// RUN: penguin-opt %s --hlo-record-names --split-input-file | FileCheck %s

// An attribute counts before a location. A tuple's tensors have no names, and a token is no input.
// CHECK: floe.input_names = ["w['a']", "dense.0", "", "", "x"]
func.func @main(%w: tensor<f32> {jax.arg_info = "w['a']"} loc("other"),
                %d: tensor<f32> {tf_saved_model.index_path = ["dense", 0]},
                %t: tuple<tensor<f32>, tensor<f32>> loc("t"), %token: !stablehlo.token loc("token"),
                %x: tensor<f32> loc("x")) {
  return
}

// -----

// A name that two inputs share, or that XLA made up, says nothing.
// CHECK-NOT: floe.input_names
func.func @main(%a: tensor<f32> loc("xla__device_data"), %b: tensor<f32> loc("xla__device_data"),
                %c: tensor<f32> loc("Arg_2")) {
  return
}
