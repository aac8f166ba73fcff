// RUN: penguin-opt %s --hlo-record-donations | FileCheck %s

// Inputs are counted as they are once tuples are flat.
// CHECK: module attributes {floe.donated_inputs = array<i64: 1, 2, 3>}
!t = tensor<8xf32>
func.func @main(%kept: !t, %pair: tuple<!t, !t> {jax.buffer_donor = true}, %x: !t {tf.aliasing_output = 0 : i32},
                %not: !t {jax.buffer_donor = false}) -> !t {
  return %x : !t
}
