// RUN: penguin-opt %s --split-input-file --verify-diagnostics

func.func @extents_are_not_the_shape(%e: f32) {
  // expected-error @+1 {{the axes' extents (3, 2) are not the shape of 'tensor<2x3xf32>'}}
  %r = penguin.nest (%i < 3, %j < 2) -> tensor<2x3xf32> { penguin.yield %e : f32 }
  return
}

// -----

func.func @no_result(%e: f32) {
  // expected-error @+1 {{has no result}}
  "penguin.nest"() ({ penguin.yield %e : f32 }) : () -> ()
  return
}

// -----

func.func @two_shapes(%e: f32) {
  // expected-error @+1 {{has results of different shapes: tensor<2xf32> and tensor<3xf32>}}
  %r:2 = penguin.nest (%i < 2) -> tensor<2xf32>, tensor<3xf32> { penguin.yield %e, %e : f32, f32 }
  return
}

// -----

func.func @an_axis_is_missing(%e: f32) {
  // expected-error @+1 {{needs a body that takes (index), not ()}}
  %r = "penguin.nest"() ({ penguin.yield %e : f32 }) : () -> tensor<2xf32>
  return
}

// -----

func.func @yields_another_type(%e: f16) {
  // expected-error @+1 {{needs its body to yield (f32), not (f16)}}
  %r = penguin.nest () -> tensor<f32> { penguin.yield %e : f16 }
  return
}

// -----

func.func @store_in_a_combiner(%x: tensor<f32>, %e: f32) {
  // expected-error @+1 {{needs `penguin.yield` at the end of its combiner}}
  %r = penguin.update %x () : tensor<f32> { penguin.store %e at [] : f32 }
      combine (%a: f32, %b: f32) { penguin.store %a at [] : f32 }
  return
}

// -----

func.func @tensor_arithmetic_in_a_body(%x: tensor<2xf32>, %e: f32) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{is in a body, which holds only nests, reduces, loads, and `arith` and `math` on scalars}}
    %y = arith.negf %x : tensor<2xf32>
    penguin.yield %e : f32
  }
  return
}

// -----

func.func @reduce_outside_a_body(%e: f32) {
  // expected-error @+1 {{gives scalars, so it must be in the body of an op on tensors}}
  %r = penguin.reduce (%k < 2) init(%e) -> f32 { penguin.yield %e : f32 }
      combine (%a: f32, %b: f32) { penguin.yield %a : f32 }
  return
}

// -----

func.func @reduce_without_an_axis(%e: f32) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{has no axis}}
    %s = penguin.reduce () init(%e) -> f32 { penguin.yield %e : f32 }
        combine (%a: f32, %b: f32) { penguin.yield %a : f32 }
    penguin.yield %s : f32
  }
  return
}

// -----

func.func @negative_extent(%e: f32) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{has a negative extent: [-2]}}
    %s = penguin.reduce (%k < -2) init(%e) -> f32 { penguin.yield %e : f32 }
        combine (%a: f32, %b: f32) { penguin.yield %a : f32 }
    penguin.yield %s : f32
  }
  return
}

// -----

func.func @init_of_another_type(%e: f32, %init: f16) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{needs inits of its results' types, (f32)}}
    %s = "penguin.reduce"(%init) <{extents = array<i64: 2>}> ({
    ^bb0(%k: index):
      penguin.yield %e : f32
    }, {
    ^bb0(%a: f32, %b: f32):
      penguin.yield %a : f32
    }) : (f16) -> f32
    penguin.yield %s : f32
  }
  return
}

// -----

func.func @combiner_takes_one_value(%e: f32) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{needs a combiner that takes (f32, f32), not (f32)}}
    %s = penguin.reduce (%k < 2) init(%e) -> f32 { penguin.yield %e : f32 }
        combine (%a: f32) { penguin.yield %a : f32 }
    penguin.yield %s : f32
  }
  return
}

// -----

func.func @index_is_not_linear(%x: tensor<4xf32>, %i: index) {
  // expected-error @+1 {{an index must be a constant plus constant multiples of values}}
  %e = penguin.load %x[%i floordiv 2] : tensor<4xf32>
  return
}

// -----

func.func @load_of_another_type(%x: tensor<f32>) {
  // expected-error @+1 {{gives f16 from tensor<f32>}}
  %e = "penguin.load"(%x) <{coefficients = array<i64>}> : (tensor<f32>) -> f16
  return
}

// -----

func.func @too_few_indices(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs 2 indices for tensor<4x4xf32>}}
  %e = penguin.load %x[0] : tensor<4x4xf32>
  return
}

// -----

func.func @load_past_the_end(%x: tensor<4xf32>) {
  %r = penguin.nest (%i < 3) -> tensor<3xf32> {
    // expected-error @+1 {{reaches from 0 to 4 in dimension 0 of tensor<4xf32>}}
    %e = penguin.load %x[%i * 2] : tensor<4xf32>
    penguin.yield %e : f32
  }
  return
}

// -----

func.func @store_before_the_start(%x: tensor<4xf32>, %e: f32) {
  %r = penguin.update %x (%i < 3) : tensor<4xf32> {
    // expected-error @+1 {{reaches from -1 to 1 in dimension 0 of tensor<4xf32>}}
    penguin.store %e at [1 - %i] : f32
  }
  return
}

// -----

// An access that a mask guards, or that never runs, may be out of bounds.
func.func @harmless_accesses(%x: tensor<4xf32>, %e: f32, %inside: i1) {
  %masked = penguin.update %x (%i < 3) : tensor<4xf32> { penguin.store %e at [1 - %i] if %inside : f32 }
  %never = penguin.update %x (%i < 0) : tensor<4xf32> { penguin.store %e at [9] : f32 }
  return
}

// -----

func.func @store_of_another_type(%x: tensor<f32>, %e: f16) {
  %r = penguin.update %x () : tensor<f32> {
    // expected-error @+1 {{writes f16 to tensor<f32>}}
    penguin.store %e at [] : f16
  }
  return
}

// -----

func.func @update_without_a_store(%x: tensor<f32>, %e: f32) {
  // expected-error @+1 {{needs `penguin.store` at the end of its body}}
  %r = penguin.update %x () : tensor<f32> { penguin.yield %e : f32 }
  return
}

// -----

func.func @update_in_a_body(%x: tensor<f32>, %e: f32) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{cannot be in the body of another op}}
    %u = penguin.update %x () : tensor<f32> { penguin.store %e at [] : f32 }
    penguin.yield %e : f32
  }
  return
}

// -----

func.func @scan_in_a_body(%x: tensor<2xf32>, %e: f32) {
  %r = penguin.nest () -> tensor<f32> {
    // expected-error @+1 {{cannot be in the body of another op}}
    %s = penguin.scan %x along 0 : tensor<2xf32> combine (%a: f32, %b: f32) { penguin.yield %a : f32 }
    penguin.yield %e : f32
  }
  return
}

// -----

func.func @no_such_dimension(%x: tensor<2xf32>) {
  // expected-error @+1 {{runs along dimension 1 of a tensor of rank 1}}
  %s = penguin.scan %x along 1 : tensor<2xf32> combine (%a: f32, %b: f32) { penguin.yield %a : f32 }
  return
}

// -----

func.func @scan_changes_the_type(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs results of its inputs' types}}
  %s = "penguin.scan"(%x) <{dimension = 0}> ({
  ^bb0(%a: f32, %b: f32):
    penguin.yield %a : f32
  }) : (tensor<2xf32>) -> tensor<2xf16>
  return
}

// -----

func.func @comparator_gives_no_boolean(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs its comparator to yield (i1), not (f32)}}
  %s = penguin.sort %x along 0 : tensor<2xf32> by (%a: f32, %b: f32) { penguin.yield %a : f32 }
  return
}

// -----

func.func @reshape_changes_the_type(%x: tensor<2xf32>) {
  // expected-error @+1 {{changes the type of the elements: tensor<2xf32> to tensor<2xi32>}}
  %r = penguin.reshape %x : tensor<2xf32> -> tensor<2xi32>
  return
}

// -----

func.func @reshape_changes_the_count(%x: tensor<2xf32>) {
  // expected-error @+1 {{changes the number of elements: 2 to 3}}
  %r = penguin.reshape %x : tensor<2xf32> -> tensor<3xf32>
  return
}

// -----

func.func private @fill(memref<2xf32> {penguin.out})
func.func @result_is_no_out(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs one of the `outs` for each result, of the same type}}
  %r = "penguin.scalar_call"(%x) <{callee = @fill}> : (tensor<2xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @no_callee(%x: tensor<2xf32>) {
  // expected-error @+1 {{calls @fill, which is not a function}}
  %r = penguin.scalar_call @fill ins() outs(%x : tensor<2xf32>)
  return
}

// -----

func.func private @fill(memref<3xf32> {penguin.out})
func.func @callee_of_another_size(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs a callee that takes a memref for each tensor and returns nothing}}
  %r = penguin.scalar_call @fill ins() outs(%x : tensor<2xf32>)
  return
}
