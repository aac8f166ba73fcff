// RUN: walrus-opt %s --walrus-normalize --split-input-file --verify-diagnostics
// The rules that span a function or a module, which hold wherever a pass reads one.

// expected-error @below {{`@main` takes memref<8xf32> as argument 0, which is not a buffer in HBM}}
// expected-note @below {{help: write its type as `memref<4x8xf32, "hbm">`}}
func.func @main(%x: memref<8xf32>) {
  return
}

// -----

// expected-error @below {{`@main` returns values, but a walrus function returns nothing}}
// expected-note @below {{help: pass each result as a last argument, with the attribute `walrus.output`}}
func.func @main(%x: memref<8xf32, "hbm">) -> memref<8xf32, "hbm"> {
  return %x : memref<8xf32, "hbm">
}

// -----

// expected-error @below {{takes an input as argument 1, after an output}}
func.func @main(%y: memref<8xf32, "hbm"> {walrus.output}, %x: memref<8xf32, "hbm">) {
  return
}

// -----

// expected-error @below {{`walrus.address` cannot be "low": it must be an integer}}
func.func @main(%x: memref<8xf32, "hbm"> {walrus.address = "low"}) {
  return
}

// -----

// expected-error @below {{a buffer in hbm starts at a multiple of 32, not at 4}}
func.func @main(%x: memref<8xf32, "hbm"> {walrus.address = 4}) {
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm">) {
  // expected-error @below {{writes argument 0, which is an input}}
  // expected-note @below {{help: give an argument that receives a result the attribute `walrus.output`}}
  walrus.dma_copy %x, %x : hbm<8xf32>
  return
}

// -----

func.func @main() {
  // expected-error @below {{cannot be part of a walrus function}}
  %m = memref.alloc() : memref<8xf32>
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  // expected-error @below {{carries values, but in walrus they are kept in buffers}}
  %sum = affine.for %i = 0 to 2 iter_args(%s = %zero) -> i32 {
    affine.yield %s : i32
  }
  return
}

// -----

func.func @main() {
  %n = arith.constant 4 : index
  // expected-error @below {{needs constant bounds}}
  affine.for %i = 0 to %n {
  }
  return
}

// -----

func.func @main() {
  %yes = arith.constant true
  // expected-error @below {{needs a `walrus.nonzero` as its condition}}
  scf.if %yes {
  }
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm">) {
  // expected-error @below {{runs `@f`, which the module does not define}}
  walrus.scalar_program @f ins(%x) outs() : hbm<8xf32>
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm">) {
  // expected-error @below {{passes 1 buffers, but `@f` takes 0}}
  walrus.scalar_program @f ins(%x) outs() : hbm<8xf32>
  return
}
func.func private @f() {
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm">) {
  // expected-error @below {{passes 32 bytes as argument 0, which takes 36}}
  walrus.scalar_program @f ins(%x) outs() : hbm<8xf32>
  return
}
func.func private @f(%a: memref<9xf32>) {
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm">) {
  // expected-error @below {{needs a static memref without a memory space as argument 0, not f32}}
  walrus.scalar_program @f ins(%x) outs() : hbm<8xf32>
  return
}
func.func private @f(%a: f32) {
  return
}

// -----

func.func @main(%x: memref<8xf32, "hbm">) {
  // expected-error @below {{passes an input as argument 0, which has `penguin.out`}}
  walrus.scalar_program @f ins(%x) outs() : hbm<8xf32>
  return
}
func.func private @f(%a: memref<8xf32> {penguin.out}) {
  return
}

// -----

// expected-error @+2 {{the `walrus` dialect has no attribute `walrus.ouptut`}}
// expected-note @+1 {{help: did you mean `walrus.output`?}}
func.func @main(%x: memref<8xf32, "hbm"> {walrus.ouptut}) {
  return
}
