// RUN: penguin-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{`penguin.lanes` cannot be "banana": it must be the position of an axis}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.lanes = "banana"} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+2 {{the `penguin` dialect has no attribute `penguin.lane`}}
  // expected-note @+1 {{help: did you mean `penguin.lanes`?}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.lane = 0} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{has `penguin.lanes` = 2, which is not the position of one of its 2 axes}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.lanes = 2} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{`penguin.blocks` cannot be array<i64: 4, 0>: it must give a size above 0}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.blocks = array<i64: 4, 0>} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{has `penguin.order` = [1, 1], which does not list each of its 2 axes once}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.order = array<i64: 1, 1>} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{has a `penguin.shard` along axis 2, which is not one of its 2 axes}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.shard = array<i64: 2, 1>} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{has a `penguin.shard` at step 8 of 8, which leaves a core no work}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.shard = array<i64: 1, 8>} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{`penguin.dma_sums` cannot be -1 : i64: it must be a number of elements}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.dma_sums = -1} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}

// -----

func.func @inner(%x: f32) -> tensor<4xf32> {
  %r = penguin.nest (%i < 4) -> tensor<4xf32> {
    // expected-error @+1 {{has `penguin.lanes`, which belongs on the outermost op}}
    %row = penguin.nest (%j < 8) -> tensor<8xf32> attributes {penguin.lanes = 0} {
      penguin.yield %x : f32
    }
    penguin.yield %x : f32
  }
  return %r : tensor<4xf32>
}

// -----

// expected-error @+1 {{`penguin.out` belongs on an argument of a function, and not on `func.func`}}
func.func private @f() attributes {penguin.out}

// -----

// expected-error @+2 {{the `penguin` dialect has no attribute `penguin.uot`}}
// expected-note @+1 {{help: }}
func.func private @f(memref<4xf32> {penguin.uot})

// -----

func.func @f(%x: f32) -> tensor<4x8xf32> {
  // expected-error @+1 {{`penguin.dma_share` cannot be 101 : i64: it must be a percentage, from 0 to 100}}
  %r = penguin.nest (%i < 4, %j < 8) -> tensor<4x8xf32> attributes {penguin.dma_share = 101} {
    penguin.yield %x : f32
  }
  return %r : tensor<4x8xf32>
}
