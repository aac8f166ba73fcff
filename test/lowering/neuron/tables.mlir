// RUN: walrus-opt %s --walrus-to-neuron | FileCheck %s --implicit-check-not=load_activation_table

func.func @main() {
  %a = walrus.alloc at 0 : sbuf<8x8xf32>
  // Every table has `copy`, but none is loaded at the start. The choice looks ahead to `log`.
  // CHECK:      neuron.load_activation_table exp_log
  // CHECK-NEXT: copy
  walrus.activation %a, copy, %a : sbuf<8x8xf32>
  walrus.activation %a, exp, %a : sbuf<8x8xf32>
  walrus.activation %a, log, %a : sbuf<8x8xf32>

  // One table serves this loop, so it is loaded before the first trip.
  // CHECK:      neuron.load_activation_table sigmoid
  // CHECK-NEXT: neuron.register_move
  // CHECK:      neuron.branch
  affine.for %i = 0 to 4 {
    walrus.activation %a, tanh, %a : sbuf<8x8xf32>
    walrus.activation %a, erf, %a : sbuf<8x8xf32>
  }

  // None serves this one, and its second trip starts with the wrong table.
  // CHECK: neuron.register_move
  // CHECK: neuron.load_activation_table sigmoid
  // CHECK: neuron.load_activation_table sqrt
  // CHECK: neuron.branch
  affine.for %i = 0 to 4 {
    walrus.activation %a, erf, %a : sbuf<8x8xf32>
    walrus.activation %a, sqrt, %a : sbuf<8x8xf32>
  }
  return
}
