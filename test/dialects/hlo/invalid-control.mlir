// RUN: penguin-opt %s --split-input-file --verify-diagnostics
// Control flow and tuples.

func.func @f(%v: tensor<4xf32>, %b: tensor<4xi1>) {
  // expected-error @+1 {{needs a scalar as its selector}}
  "stablehlo.if"(%b) ({
    stablehlo.return %v : tensor<4xf32>
  }, {
    stablehlo.return %v : tensor<4xf32>
  }) : (tensor<4xi1>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %n: tensor<i32>) {
  // expected-error @+1 {{has a region that returns (tensor<4xf32>), not (tensor<3xf32>)}}
  "stablehlo.case"(%n) ({
    stablehlo.return %v : tensor<4xf32>
  }) : (tensor<i32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%n: tensor<i32>) {
  // expected-error @+1 {{has no branches}}
  "stablehlo.case"(%n) : (tensor<i32>) -> ()
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{not (tensor<i1>)}}
  stablehlo.while(%a = %v) : tensor<4xf32> cond {
    stablehlo.return %v : tensor<4xf32>
  } do {
    stablehlo.return %v : tensor<4xf32>
  }
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{but must have (tensor<4xf32>)}}
  "stablehlo.optimization_barrier"(%v) : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%t: tuple<tensor<f32>>) {
  // expected-error @+1 {{takes member 1 of tuple<tensor<f32>>}}
  stablehlo.get_tuple_element %t[1] : (tuple<tensor<f32>>) -> tensor<f32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{but must have (tuple<tensor<4xf32>>)}}
  "stablehlo.tuple"(%v) : (tensor<4xf32>) -> tuple<tensor<f32>>
  return
}

// -----

func.func @f(%m: tensor<4x4xf32>) {
  // expected-error @+1 {{needs one length along dimension 1, but has [4, 3]}}
  chlo.scan(%m) inits () dimension=1 {
  ^bb0(%a: tensor<4xf32>):
    stablehlo.return %a : tensor<4xf32>
  } : (tensor<4x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %m: tensor<4x4xf32>) {
  // expected-error @+1 {{has too few results}}
  chlo.scan(%m) inits (%v) dimension=1 {
  ^bb0(%a: tensor<4xf32>):
    stablehlo.return %a : tensor<4xf32>
  } : (tensor<4x4xf32>, tensor<4xf32>) -> ()
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{expected a sharding in brackets}}
  sdy.sharding_constraint %v mesh : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{does not match its function}}
  stablehlo.return %v : tensor<4xf32>
}

// -----

// Dynamic shapes are left to `hlo-check`, but not types that the op's own syntax could not write.
func.func @barrier_refines(%x: tensor<?xf32>) {
  // expected-error @+1 {{has results (tensor<4xf32>), but must have (tensor<?xf32>)}}
  %y = "stablehlo.optimization_barrier"(%x) : (tensor<?xf32>) -> tensor<4xf32>
  return
}
