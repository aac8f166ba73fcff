// RUN: walrus-opt %s --walrus-to-neuron --split-input-file --verify-diagnostics
// What must have been settled before the last lowering, and what the sequencers cannot do.

// expected-error @below {{a buffer of 32 bytes in hbm has no address, which the back end gives it}}
func.func @main(%x: memref<8xf32, "hbm">) {
  return
}

// -----

func.func @main() {
  // expected-error @below {{a buffer of 32 bytes in sbuf has no address, which the back end gives it}}
  %a = walrus.alloc : sbuf<1x8xf32>
  walrus.memset %a, 0.0 : sbuf<1x8xf32>
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm"> {walrus.address = 0}) {
  %a = walrus.alloc at 0 : sbuf<1x8xf32>
  // expected-error @below {{`dma_copy` has no `dge_mode`, which the back end chooses}}
  walrus.dma_copy %a, %x : sbuf<1x8xf32>, hbm<8xf32>
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm"> {walrus.address = 0}) {
  // expected-error @below {{an input or a constant starts at byte 0, inside another at 0..32}}
  %k = walrus.constant dense<1.0> : tensor<8xf32> at 0
  return
}

// -----

func.func @main() {
  // expected-error @below {{`@main` calls itself, but the engines have no stack}}
  func.call @main() : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error @below {{a loop of 4294967296 trips cannot count in 31 bits}}
  affine.for %i = 0 to 4294967296 {
  }
  return
}

// -----

func.func @main() {
  %a = walrus.alloc at 0 : sbuf<1x8xf32>
  // expected-error @below {{by the end of this loop a semaphore counts to 4294967296, past 31 bits}}
  affine.for %i = 0 to 65536 {
    affine.for %j = 0 to 65536 {
      walrus.memset %a, 0.0 : sbuf<1x8xf32>
    }
  }
  return
}

// -----

func.func @main(%x: memref<3x2000000000xui8, "hbm"> {walrus.address = 0}) {
  %a = walrus.alloc at 0 : sbuf<1x8xf32>
  affine.for %i = 0 to 3 {
    // expected-error @below {{an operand moves by 4000000000 elements, but a register has 31 bits}}
    walrus.dma_copy %a, %x[%i, 0:8], dge_mode = none : sbuf<1x8xf32>, hbm<3x2000000000xui8>
  }
  return
}
