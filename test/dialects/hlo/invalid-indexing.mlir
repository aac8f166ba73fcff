// RUN: penguin-opt %s --split-input-file --verify-diagnostics
// Ops that move elements to places that depend on data.

func.func @f(%m: tensor<4x4xf32>, %n: tensor<i32>) {
  // expected-error @+1 {{has 1 entries in start_indices, but needs 2}}
  stablehlo.dynamic_slice %m, %n, sizes = [4, 4] : (tensor<4x4xf32>, tensor<i32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %n: tensor<i32>, %u: tensor<ui8>) {
  // expected-error @+1 {{has start indices of different types}}
  stablehlo.dynamic_slice %m, %n, %u, sizes = [4, 4] : (tensor<4x4xf32>, tensor<i32>, tensor<ui8>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{needs a scalar as its start index}}
  stablehlo.dynamic_slice %v, %i, sizes = [4] : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %n: tensor<i32>, %w: tensor<3xf32>) {
  // expected-error @+1 {{does not fit in tensor<3xf32>}}
  stablehlo.dynamic_update_slice %w, %v, %n : (tensor<3xf32>, tensor<4xf32>, tensor<i32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %n: tensor<i32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{needs one element type for its operand and update}}
  stablehlo.dynamic_update_slice %v, %i, %n : (tensor<4xf32>, tensor<4xi32>, tensor<i32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has start_index_map [2]}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [2], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has collapsed_slice_dims [1, 0], which must ascend}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 1>, dimension_numbers = #stablehlo.gather<
    collapsed_slice_dims = [1, 0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has 0 entries in offset_dims, but needs 1}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has index_vector_dim 5}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 5>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %ii: tensor<4x2xi32>) {
  // expected-error @+1 {{has 1 entries in start_index_map, but needs 2}}
  "stablehlo.gather"(%m, %ii) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4x2xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{repeats a dimension in collapsed_slice_dims and operand_batching_dims}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1, operand_batching_dims = [0]>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %ii: tensor<4x2xi32>) {
  // expected-error @+1 {{among its start_indices_batching_dims}}
  "stablehlo.gather"(%m, %ii) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    collapsed_slice_dims = [0], start_index_map = [0, 1], offset_dims = [1], index_vector_dim = 1,
    start_indices_batching_dims = [1]>}
    : (tensor<4x4xf32>, tensor<4x2xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has operand_batching_dims of sizes [], but start_indices_batching_dims of sizes [4]}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1,
    start_indices_batching_dims = [0]>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{has [4] index vectors, but [3] windows}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<3x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{where the slice has size 2 and not 1}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 2, 4>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{its operands give the shape [4, 3]}}
  "stablehlo.gather"(%m, %i) {slice_sizes = array<i64: 1, 3>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>, %l: tensor<2xi64>) {
  // expected-error @+1 {{does not fit in tensor<4x4xf32>}}
  "stablehlo.dynamic_gather"(%m, %i, %l) {dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<4x4xf32>, tensor<4xi32>, tensor<2xi64>) -> tensor<4x5xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>, %r: tensor<4x3xf32>) {
  // expected-error @+1 {{has a window of 4 along dimension 1, of size 3}}
  "stablehlo.scatter"(%r, %i, %m) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<4x3xf32>, tensor<4xi32>, tensor<4x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>, %ii: tensor<4x2xi32>) {
  // expected-error @+1 {{needs one element type for its input and update}}
  "stablehlo.scatter"(%m, %i, %ii) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<4x4xf32>, tensor<4xi32>, tensor<4x2xi32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has dimension 1, but inputs of rank 1}}
  "stablehlo.sort"(%v) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {dimension = 1} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{has a region that returns (tensor<f32>), not (tensor<i1>)}}
  "stablehlo.sort"(%v) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %w: tensor<3xf32>) {
  // expected-error @+1 {{has inputs of different shapes}}
  "stablehlo.sort"(%v, %w) ({
  ^bb0(%a: tensor<f32>, %z: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) : (tensor<4xf32>, tensor<3xf32>) -> (tensor<4xf32>, tensor<3xf32>)
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{cannot take 5 elements}}
  chlo.top_k(%v, k = 5) : tensor<4xf32> -> (tensor<5xf32>, tensor<5xi32>)
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{cannot pick along dim 0 with 1 batch dims}}
  "stablehlo.torch_index_select"(%m, %i) {dim = 0, batch_dims = 1} : (tensor<4x4xf32>, tensor<4xi32>) -> tensor<4x4xf32>
  return
}
