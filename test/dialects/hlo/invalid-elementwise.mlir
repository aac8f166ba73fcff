// RUN: penguin-opt %s --split-input-file --verify-diagnostics
// Elementwise ops.

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{is not an op that Floe supports}}
  stablehlo.frobnicate %v : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %w: tensor<3xf32>) {
  // expected-error @+1 {{requires the same type}}
  stablehlo.add %v, %w : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{must be ranked tensor of}}
  stablehlo.and %v, %v : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{expected a type with 1 operands and 1 result}}
  stablehlo.negate %v : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{expected a format such as e5m10}}
  stablehlo.reduce_precision %v, format = half : tensor<4xf32>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{but must have (tensor<4xf32>)}}
  stablehlo.abs %c : tensor<4xcomplex<f32>>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{but must have (tensor<4xf32>)}}
  stablehlo.real %c : (tensor<4xcomplex<f32>>) -> tensor<4xf64>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{expected a tensor of complex numbers}}
  stablehlo.complex %v, %v : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{but must have (tensor<4xcomplex<f32>>)}}
  stablehlo.complex %v, %v : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xcomplex<f64>>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{cannot mix complex and real types}}
  stablehlo.bitcast_convert %c : (tensor<4xcomplex<f32>>) -> tensor<4xf64>
  return
}

// -----

func.func @f(%x: tensor<3xi24>) {
  // expected-error @+1 {{cannot split 24 bits into 16s}}
  stablehlo.bitcast_convert %x : (tensor<3xi24>) -> tensor<3xi16>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{needs the shape [4, 2] to hold the bits}}
  stablehlo.bitcast_convert %v : (tensor<4xf32>) -> tensor<8xi16>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>, %w: tensor<3xf32>) {
  // expected-error @+1 {{needs a scalar or the shape [4] as its min}}
  stablehlo.clamp %w, %v, %s : (tensor<3xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{compares f32 as SIGNED, but must use FLOAT or TOTALORDER}}
  stablehlo.compare LT, %v, %v, SIGNED : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %p: tensor<i1>, %w: tensor<3xf32>) {
  // expected-error @+1 {{chooses between different types}}
  stablehlo.select %p, %v, %w : (tensor<i1>, tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%b: tensor<4xi1>, %w: tensor<3xf32>) {
  // expected-error @+1 {{as its predicate}}
  stablehlo.select %b, %w, %w : tensor<4xi1>, tensor<3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{must list all 1 in order}}
  "stablehlo.map"(%v, %v) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {dimensions = array<i64>} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has a region that takes}}
  "stablehlo.map"(%v) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %w: tensor<3xf32>) {
  // expected-error @+1 {{cannot broadcast the sizes 4 and 3}}
  chlo.broadcast_add %m, %w : (tensor<4x4xf32>, tensor<3xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{needs one element type for its operands}}
  chlo.broadcast_add %v, %i : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %m: tensor<4x4xf32>) {
  // expected-error @+1 {{has 2 entries in broadcast_dimensions, but needs 1}}
  chlo.broadcast_add %m, %v {broadcast_dimensions = array<i64: 0, 1>} : (tensor<4x4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{cannot fill a tensor of f32}}
  "chlo.constant_like"(%v) {value = 1 : i32} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
