// RUN: floe compile %s --emit walrus -o - | FileCheck %s
// RUN: floe compile %s --emit penguin -o %t.mlir && floe compile %t.mlir --verify -o %t.floe
// RUN: floe compile %s --target trn2 --verify -o %t.floe
// RUN: sed 's/4x8xf32>/4x9xf32>/g; /backend_config/s/4x9/4x8/g' %s | not floe compile - -o %t.floe 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: sed 's/multiply, 2.0/multiply, %%t/' %s | not floe compile - -o %t.floe 2>&1 | FileCheck %s --check-prefix=RULE
// A kernel travels through the model's passes as text, and then becomes a function like any other.

// CHECK:     func.func private @kernel0(
// CHECK:       walrus.tensor_scalar {{.*}} multiply, 2.0
// CHECK-NOT: walrus.kernel
// SHAPE:     error: {{.*}} passes (tensor<4x9xf32>), but its kernel takes (tensor<4x8xf32>)
// RULE:      double.mlir:4:{{[0-9]+}}: error:
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y = stablehlo.tanh %x : tensor<4x8xf32>
  %z = stablehlo.custom_call @FloeKernel(%y) {
    backend_config = "double.mlir\nfunc.func @double(%x: memref<4x8xf32, \"hbm\">, %y: memref<4x8xf32, \"hbm\"> {walrus.output}) {\n%t = walrus.alloc : sbuf<4x8xf32>\nwalrus.dma_copy %t, %x : sbuf<4x8xf32>, hbm<4x8xf32>\nwalrus.tensor_scalar %t, %t, multiply, 2.0 : sbuf<4x8xf32>\nwalrus.dma_copy %y, %t : hbm<4x8xf32>, sbuf<4x8xf32>\nreturn\n}"
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %w = stablehlo.add %z, %x : tensor<4x8xf32>
  return %w : tensor<4x8xf32>
}
