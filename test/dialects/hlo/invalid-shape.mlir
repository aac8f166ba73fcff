// RUN: penguin-opt %s --split-input-file --verify-diagnostics
// Ops that move elements to places known at compile time, or take sizes as data.

func.func @f() {
  // expected-error @+1 {{has dim [2], but tensor<4x4xf32> has rank 2}}
  stablehlo.iota dim = 2 : tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{turns 4 elements into 3}}
  stablehlo.reshape %v : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has 0 entries in dims, but needs 1}}
  stablehlo.broadcast_in_dim %v, dims = [] : (tensor<4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%w: tensor<3xf32>) {
  // expected-error @+1 {{cannot broadcast dimension 0 from size 3 to 4}}
  stablehlo.broadcast_in_dim %w, dims = [0] : (tensor<3xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{its operands give the shape [2, 4]}}
  stablehlo.broadcast %v, sizes = [2] : (tensor<4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{repeats a dimension in dims [0, 0]}}
  stablehlo.transpose %m, dims = [0, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%r: tensor<4x3xf32>) {
  // expected-error @+1 {{its operands give the shape [3, 4]}}
  stablehlo.transpose %r, dims = [1, 0] : (tensor<4x3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has dims [-1]}}
  stablehlo.reverse %v, dims = [-1] : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{takes 2:5 of dimension 0, of size 4}}
  stablehlo.slice %v [2:5] : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has stride 0 in dimension 0}}
  stablehlo.slice %v [0:3:0] : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{may differ only in dimension 0}}
  stablehlo.concatenate %m, %r, dim = 0 : (tensor<4x4xf32>, tensor<4x3xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{needs a scalar as its padding value}}
  stablehlo.pad %v, %v, low = [0], high = [0], interior = [0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has interior padding -1}}
  stablehlo.pad %v, %s, low = [0], high = [0], interior = [-1] : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{which is beyond 2^48}}
  stablehlo.pad %v, %s, low = [9223372036854775807], high = [0], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %l: tensor<2xi64>) {
  // expected-error @+1 {{needs a list of 1 sizes}}
  stablehlo.dynamic_reshape %v, %l : (tensor<4xf32>, tensor<2xi64>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %l: tensor<2xi64>) {
  // expected-error @+1 {{turns 4 elements into 16}}
  stablehlo.dynamic_reshape %v, %l : (tensor<4xf32>, tensor<2xi64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%l: tensor<2xi64>, %w: tensor<3xf32>) {
  // expected-error @+1 {{cannot broadcast dimension 0}}
  stablehlo.dynamic_broadcast_in_dim %w, %l, dims = [0] : (tensor<3xf32>, tensor<2xi64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%l: tensor<2xi64>) {
  // expected-error @+1 {{has dim [3]}}
  stablehlo.dynamic_iota %l, dim = 3 : (tensor<2xi64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %n: tensor<i32>, %l: tensor<2xi64>) {
  // expected-error @+1 {{needs one element type for its operand and padding value}}
  stablehlo.dynamic_pad %m, %n, %l, %l, %l : (tensor<4x4xf32>, tensor<i32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%l: tensor<2xi64>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{does not fit in tensor<4x3xf32>}}
  stablehlo.real_dynamic_slice %r, %l, %l, %l : (tensor<4x3xf32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has dim [1]}}
  stablehlo.get_dimension_size %v, dim = 1 : (tensor<4xf32>) -> tensor<i32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %n: tensor<i32>) {
  // expected-error @+1 {{but must have (tensor<4xf32>)}}
  stablehlo.set_dimension_size %v, %n, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<3xf32>
  return
}
