// RUN: split-file %s %t
// RUN: walrus-opt %t/program.mlir | walrus-opt | FileCheck %s --check-prefix=IR
// RUN: floe compile %t/program.mlir -o %t/program.floe && floe disasm %t/program.floe | FileCheck %s
// RUN: walrus-opt %t/invalid.mlir --split-input-file --verify-diagnostics

// IR: neuron.repeat 0 to 1 moving [32] from [32] to [64]

// The executable has the copy, and only the result has moved.
// CHECK:      dma_copy hbm@0x20 f32[8], hbm@0x0 f32[8]
// CHECK-NEXT: dma_copy hbm@0x40 f32[8], hbm@0x0 f32[8]

//--- program.mlir
neuron.program hbm 96 {
  neuron.input at 0 : tensor<8xf32>
  neuron.output at 32 : tensor<16xf32>
  neuron.stream sync {
    neuron.dma_copy hbm(32) f32[8], hbm(0) f32[8], dge_mode = none then s6 += 16
    neuron.repeat 0 to 1 moving [32] from [32] to [64]
    neuron.wait after s6 >= 32
  }
}

//--- invalid.mlir
neuron.program hbm 96 {
  neuron.stream sync {
    // expected-error @+1 {{can repeat only the 0 ops before it}}
    neuron.repeat 0 to 1 moving [] from [] to []
  }
}

// -----

neuron.program hbm 96 {
  neuron.stream sync {
    neuron.repeat 0 to 0 moving [] from [] to []
    // expected-error @+1 {{would repeat a branch or a repeat}}
    neuron.repeat 0 to 1 moving [] from [] to []
  }
}

// -----

neuron.program hbm 96 {
  neuron.stream sync {
    // expected-error @+1 {{moves a tensor past the program's HBM}}
    neuron.repeat 0 to 0 moving [32] from [0] to [80]
  }
}

// -----

neuron.program hbm 96 {
  neuron.stream sync {
    // expected-error @+1 {{moves some bytes twice}}
    neuron.repeat 0 to 0 moving [32, 32] from [0, 16] to [32, 64]
  }
}
