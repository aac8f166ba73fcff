// RUN: penguin-opt %s --split-input-file --verify-diagnostics --penguin-select | FileCheck %s

// The scale and the bias are stages of the activation. The biases do not vary along a row, so they leave its loop.
// CHECK-LABEL: func.func @activation
// CHECK-SAME:    %[[OUT:[^ ]*]]: memref<128x2048xf32, "hbm"> {walrus.output}
// CHECK-NEXT:    call @map0(%arg0, %arg1, %[[OUT]])
// CHECK:       func.func private @map0
// CHECK:         walrus.dma_copy %[[BIAS:[^,]*]], %arg1
// CHECK:         affine.for %{{.*}} = 0 to 4
// CHECK:           walrus.activation {{.*}}exp
// CHECK-SAME:        bias = %[[BIAS]]
// CHECK-NOT:       walrus.tensor_scalar
func.func @activation(%x: tensor<128x2048xf32>, %bias: tensor<128xf32>) -> tensor<128x2048xf32> {
  %r = penguin.nest (%i < 128, %j < 2048) -> tensor<128x2048xf32>
      attributes {penguin.blocks = array<i64: 128, 512>, penguin.lanes = 0} {
    %e = penguin.load %x[%i, %j] : tensor<128x2048xf32>
    %b = penguin.load %bias[%i] : tensor<128xf32>
    %half = arith.constant 0.5 : f32
    %scaled = arith.mulf %e, %half : f32
    %shifted = arith.addf %scaled, %b : f32
    %y = math.exp %shifted : f32
    penguin.yield %y : f32
  }
  return %r : tensor<128x2048xf32>
}

// -----

// The left operand lies the wrong way for the array. The first matmul of a sum overwrites PSUM, and the rest add.
// CHECK-LABEL: func.func private @matmul0
// CHECK:         walrus.transpose
// CHECK:         walrus.matmul
// CHECK-NOT:     accumulate
// CHECK:         affine.for %{{.*}} = 0 to 3
// CHECK-NEXT:      walrus.matmul {{.*}} accumulate
func.func @matmul(%a: tensor<128x512xf32>, %b: tensor<512x256xf32>) -> tensor<128x256xf32> {
  %r = penguin.nest (%i < 128, %j < 256) -> tensor<128x256xf32>
      attributes {penguin.blocks = array<i64: 128, 256>, penguin.lanes = 0} {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%k < 512) init(%zero) -> f32 {
      %left = penguin.load %a[%i, %k] : tensor<128x512xf32>
      %right = penguin.load %b[%k, %j] : tensor<512x256xf32>
      %product = arith.mulf %left, %right : f32
      penguin.yield %product : f32
    } combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    penguin.yield %sum : f32
  }
  return %r : tensor<128x256xf32>
}

// -----

// An input must be copied before it is changed. The second update may then work in place, in the output itself.
// CHECK-LABEL: func.func @updates
// CHECK-NEXT:    walrus.dma_copy %arg1{{.*}}, %arg0
// CHECK-NEXT:    call @update0(%arg1)
// CHECK-NEXT:    call @update1(%arg1)
// CHECK-NEXT:    return
func.func @updates(%x: tensor<100xf32>) -> tensor<100xf32> {
  %one = arith.constant 1.0 : f32
  %a = penguin.update %x (%i < 10) unique : tensor<100xf32> attributes {penguin.blocks = array<i64: 10>} {
    penguin.store %one at [%i] : f32
  }
  %b = penguin.update %a (%i < 10) unique : tensor<100xf32> attributes {penguin.blocks = array<i64: 10>} {
    penguin.store %one at [%i + 90] : f32
  }
  return %b : tensor<100xf32>
}

// -----

func.func @unplanned(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+2 {{has no plan}}
  // expected-note @+1 {{penguin-tile}}
  %r = penguin.nest (%i < 4) -> tensor<4xf32> {
    %e = penguin.load %x[%i] : tensor<4xf32>
    penguin.yield %e : f32
  }
  return %r : tensor<4xf32>
}
