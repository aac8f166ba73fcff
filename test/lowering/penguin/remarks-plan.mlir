// RUN: penguin-opt %s --split-input-file --remarks --penguin-block --penguin-tile -o /dev/null 2>&1 | FileCheck %s

// CHECK: remark: `penguin.nest` is planned at {{[0-9.]+}} us: [256, 512] with axis 0 on the partitions, in blocks of [{{[0-9]+, [0-9]+}}]
// CHECK: note: [256, 512] with axis 1 on the partitions is infeasible: a row that stays on the chip would be read across
// CHECK: note: [256, 512] on one partition was tried at {{[0-9.]+}} us
func.func @main(%x: tensor<256x512xf32>) -> tensor<256x512xf32> {
  %r = penguin.nest (%i < 256, %j < 512) -> tensor<256x512xf32> {
    %row = penguin.nest (%k < 512) -> tensor<512xf32> {
      %e = penguin.load %x[%i, %k] : tensor<256x512xf32>
      %y = math.exp %e : f32
      penguin.yield %y : f32
    }
    %first = penguin.load %row[0] : tensor<512xf32>
    %own = penguin.load %row[%j] : tensor<512xf32>
    %d = arith.subf %own, %first : f32
    penguin.yield %d : f32
  }
  return %r : tensor<256x512xf32>
}

// -----

// No block makes a local tensor smaller.
// CHECK: remark: `penguin.nest` falls back to a scalar program: its tiles need {{[0-9]+}}% of SBUF
func.func @main(%x: tensor<256x65537xf32>) -> tensor<256x65537xf32> {
  %r = penguin.nest (%i < 256, %j < 65537) -> tensor<256x65537xf32> {
    %row = penguin.nest (%k < 65537) -> tensor<65537xf32> {
      %e = penguin.load %x[%i, %k] : tensor<256x65537xf32>
      %y = math.exp %e : f32
      penguin.yield %y : f32
    }
    %first = penguin.load %row[0] : tensor<65537xf32>
    %own = penguin.load %row[%j] : tensor<65537xf32>
    %d = arith.subf %own, %first : f32
    penguin.yield %d : f32
  }
  return %r : tensor<256x65537xf32>
}
