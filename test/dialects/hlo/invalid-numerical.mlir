// RUN: penguin-opt %s --split-input-file --verify-diagnostics
// Batch norm, linear algebra, Fourier transforms and random numbers.

func.func @f(%v: tensor<4xf32>, %m: tensor<4x4xf32>) {
  // expected-error @+1 {{has feature_index [2]}}
  "stablehlo.batch_norm_training"(%m, %v, %v) {epsilon = 0.1 : f32, feature_index = 2}
    : (tensor<4x4xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{needs one element for each of 3 features}}
  "stablehlo.batch_norm_inference"(%r, %v, %v, %v, %v) {epsilon = 0.1 : f32, feature_index = 1}
    : (tensor<4x3xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %m: tensor<4x4xf32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{has an operand and a gradient of different shapes}}
  "stablehlo.batch_norm_grad"(%m, %v, %v, %v, %r) {epsilon = 0.1 : f32, feature_index = 0}
    : (tensor<4x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4x3xf32>) -> (tensor<4x4xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func @f(%r: tensor<4x3xf32>) {
  // expected-error @+1 {{needs square matrices}}
  stablehlo.cholesky %r : tensor<4x3xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{cannot solve tensor<4x4xf32> against tensor<4x3xf32>}}
  "stablehlo.triangular_solve"(%m, %r) {left_side = false, lower = true, unit_diagonal = true,
    transpose_a = #stablehlo<transpose ADJOINT>} : (tensor<4x4xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{has 0 lengths, but needs 1 to 3}}
  stablehlo.fft %c, type = FFT, length = [] : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{which are not the last of}}
  stablehlo.fft %c, type = FFT, length = [3] : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{needs a signal of floats}}
  stablehlo.fft %c, type = RFFT, length = [4] : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @f(%c: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{is tensor<3xcomplex<f32>>}}
  stablehlo.fft %c, type = IRFFT, length = [4] : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%n: tensor<i32>, %l: tensor<2xi64>) {
  // expected-error @+1 {{needs floats for a normal distribution}}
  stablehlo.rng %n, %n, %l, distribution = NORMAL : (tensor<i32>, tensor<i32>, tensor<2xi64>) -> tensor<4x2xi32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %l: tensor<2xi64>) {
  // expected-error @+1 {{needs a scalar as its parameter}}
  stablehlo.rng %v, %v, %l, distribution = UNIFORM : (tensor<4xf32>, tensor<4xf32>, tensor<2xi64>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%st: tensor<3xui64>) {
  // expected-error @+1 {{needs a state of two 64-bit words}}
  stablehlo.rng_bit_generator %st, algorithm = THREE_FRY : (tensor<3xui64>) -> (tensor<3xui64>, tensor<4xi32>)
  return
}
