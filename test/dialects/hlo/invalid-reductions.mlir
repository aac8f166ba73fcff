// RUN: penguin-opt %s --split-input-file --verify-diagnostics
// Reductions and products.

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected a commutative stablehlo op}}
  stablehlo.reduce(%v init: %s) applies stablehlo.subtract across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has dimensions [1]}}
  stablehlo.reduce(%v init: %s) applies stablehlo.add across dimensions = [1] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{needs a scalar as its initial value}}
  stablehlo.reduce(%v init: %v) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{combines f32 as f16}}
  stablehlo.reduce(%v init: %s) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f16>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has 0 results for 1 inputs}}
  stablehlo.reduce(%v init: %s) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> ()
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has window_dimensions [0], but each must be 1 to 2^48}}
  "stablehlo.reduce_window"(%v, %s) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has padding of shape [2], but needs [1, 2]}}
  "stablehlo.reduce_window"(%v, %s) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 1>, padding = dense<0> : tensor<2xi64>} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{but must have (tensor<3xf32>)}}
  "stablehlo.reduce_window"(%v, %s) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has [3] windows, but the source tensor<4xf32>}}
  "stablehlo.select_and_scatter"(%v, %v, %s) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }, {
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{contracting dimensions of sizes [3] on the left and [4] on the right}}
  stablehlo.dot_general %r, %m, contracting_dims = [1] x [0] : (tensor<4x3xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{repeats a dimension in batching and contracting dims}}
  stablehlo.dot_general %m, %m, batching_dims = [0] x [0], contracting_dims = [0] x [1] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{has 3 precisions for 2 operands}}
  stablehlo.dot %m, %m, precision = [HIGH, HIGH, HIGH] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{needs vectors or matrices}}
  stablehlo.dot %s, %m : (tensor<f32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{has no `->`}}
  stablehlo.unary_einsum %m, config = "ab" : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{needs a different letter for each dimension}}
  stablehlo.unary_einsum %m, config = "aa->a" : (tensor<4x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{different sizes under the letter `b`}}
  stablehlo.einsum %r, %v, config = "ab,b->a" : (tensor<4x3xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{has the letter `c` only in its result}}
  stablehlo.unary_einsum %m, config = "ab->c" : (tensor<4x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>, %g: tensor<3x4x4xf32>) {
  // expected-error @+1 {{needs exactly one ragged dimension}}
  "chlo.ragged_dot"(%m, %g, %i) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>}
    : (tensor<4x4xf32>, tensor<3x4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %ii: tensor<4x2xi32>, %g: tensor<3x4x4xf32>) {
  // expected-error @+1 {{needs one list of group sizes}}
  "chlo.ragged_dot"(%m, %g, %ii) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0]>}
    : (tensor<4x4xf32>, tensor<3x4x4xf32>, tensor<4x2xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>, %g: tensor<3x4x4xf32>) {
  // expected-error @+1 {{has group dimensions of sizes [3], but needs [4]}}
  "chlo.ragged_dot"(%m, %g, %i) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0],
    rhs_group_dimensions = [0]>}
    : (tensor<4x4xf32>, tensor<3x4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{spatial dimensions numbered from 0, each once}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 1, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{each at most once, but got strides}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {strides = [1]}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{has a layout of 2 dimensions for tensors of rank 3}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{has tensors of different ranks}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{may have only one kind}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 2, feature_group_count = 2} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{cannot split a batch of 2 into 4 groups}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 4, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{has 6 input features in 2 groups, but a kernel that takes 6}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1, feature_group_count = 2} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{cannot split 4 output features into 3 groups}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[i, 0, o]->[b, 0, f], window = {}
    {batch_group_count = 1, feature_group_count = 3} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{has 2 entries in window_reversal}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {reverse = [true, true]}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{its operands give the shape [2, 2, 4]}}
  stablehlo.convolution(%im, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2]}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @f(%l: tensor<2xi64>, %im: tensor<2x4x6xf32>, %k: tensor<2x6x4xf32>) {
  // expected-error @+1 {{has padding of shape [2], but needs [1, 2]}}
  "stablehlo.dynamic_conv"(%im, %k, %l) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    batch_group_count = 1, feature_group_count = 1} : (tensor<2x4x6xf32>, tensor<2x6x4xf32>, tensor<2xi64>) -> tensor<2x3x4xf32>
  return
}
