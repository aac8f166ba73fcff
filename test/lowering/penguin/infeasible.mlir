// RUN: penguin-opt %s --split-input-file --verify-diagnostics --target trn2 --penguin-select

func.func @main(%x: tensor<256x6xi8>) -> tensor<256x6xi8> {
  // expected-error @+1 {{has a plan that the engines cannot follow: the two cores could store into the same word}}
  %r = penguin.nest (%i < 256, %j < 6) -> tensor<256x6xi8>
      attributes {penguin.blocks = array<i64: 128, 6>, penguin.lanes = 0, penguin.shard = array<i64: 1, 3>} {
    %e = penguin.load %x[%i, %j] : tensor<256x6xi8>
    penguin.yield %e : i8
  }
  return %r : tensor<256x6xi8>
}

// -----

func.func @main(%x: tensor<256x6xi8>) -> tensor<256x6xi8> {
  // expected-error @+1 {{has a plan that the engines cannot follow: the result is not a sum of two rows}}
  %r = penguin.nest (%i < 256, %j < 6) -> tensor<256x6xi8>
      attributes {penguin.blocks = array<i64: 128, 6>, penguin.lanes = 0, penguin.dma_sums = 3} {
    %e = penguin.load %x[%i, %j] : tensor<256x6xi8>
    penguin.yield %e : i8
  }
  return %r : tensor<256x6xi8>
}

// -----

func.func @main(%x: tensor<64xi32>, %at: tensor<16xi32>) -> tensor<64xi32> {
  // expected-error @+1 {{stores that may overlap must go one at a time, in the outermost loops}}
  %r = penguin.update %x (%i < 16) : tensor<64xi32> attributes {penguin.blocks = array<i64: 16>} {
    %word = penguin.load %at[%i] : tensor<16xi32>
    %place = arith.index_cast %word : i32 to index
    penguin.store %word at [%place] : i32
  }
  return %r : tensor<64xi32>
}
