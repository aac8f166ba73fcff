// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: floe compile %s --remarks -o loud.floe 2>&1 | FileCheck %s
// RUN: floe compile %s -o quiet.floe 2>&1 | count 0
// RUN: cmp loud.floe quiet.floe

// The autotuner's trials say nothing.
// RUN: floe compile %s --remarks --internal-autotune -o tuned.floe 2>&1 | FileCheck %s

// The reason travels with the program, through every level.
// RUN: floe compile %s --emit walrus | floe compile - -o resumed.floe
// RUN: floe profile resumed.floe | FileCheck %s --check-prefix=TEXT
// RUN: floe profile resumed.floe --json | FileCheck %s --check-prefix=JSON

// CHECK:      model.py:3:1: remark: `product` is fused into `tanh`: {{[0-9.]+}} us fused, {{[0-9.]+}} us apart
// CHECK-NEXT: note: in `jit(f)/product`
// CHECK-NEXT: model.py:4:1: note: its result is read here
// CHECK-NOT:  fused into
// CHECK:      model.py:3:1: remark: `product` is planned at
// CHECK:      model.py:5:1: remark: `sort` falls back to a scalar program: its comparator is not a comparison of keys
// CHECK:      help: compute keys first

// TEXT: sort  model.py:5  (its comparator is not a comparison of keys)

// JSON:      "op": "jit(f)/sort"
// JSON:      "fallback_reasons": [
// JSON-NEXT:   "its comparator is not a comparison of keys"

!t = tensor<128x128xf32>
func.func @main(%x: !t, %w: !t, %keys: tensor<16xf32>) -> (!t, tensor<16xf32>) {
  %p = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!t, !t) -> !t loc("jit(f)/product"("model.py":3:1))
  %y = stablehlo.tanh %p : !t loc("jit(f)/tanh"("model.py":4:1))
  %sorted = "stablehlo.sort"(%keys) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %ratio = stablehlo.divide %a, %b : tensor<f32>
    %less = stablehlo.compare LT, %ratio, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 0 : i64} : (tensor<16xf32>) -> tensor<16xf32> loc("jit(f)/sort"("model.py":5:1))
  return %y, %sorted : !t, tensor<16xf32>
}
