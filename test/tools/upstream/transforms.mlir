// Upstream's general transformations work on our ops, in our tools and in stock mlir-opt with the plugin.
// RUN: penguin-opt %s --inline --canonicalize --cse --symbol-dce | FileCheck %s --implicit-check-not=func.func
// RUN: mlir-opt --load-dialect-plugin=%plugin %s --inline --canonicalize --cse --symbol-dce \
// RUN:   | FileCheck %s --implicit-check-not=func.func

// CHECK-LABEL: func.func @hlo
// CHECK-NEXT: %[[E:.*]] = stablehlo.exponential
// CHECK-NEXT: return %[[E]], %[[E]]
func.func @hlo(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %unused = stablehlo.negate %x : tensor<4xf32>
  %a = stablehlo.exponential %x : tensor<4xf32>
  %b = call @exponential(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}
func.func private @exponential(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.exponential %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @penguin
// CHECK-NEXT: %[[R:.*]] = penguin.reshape
// CHECK-NEXT: return %[[R]], %[[R]]
func.func @penguin(%x: tensor<4xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %unused = penguin.empty : tensor<9xf32>
  %a = penguin.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
  %b = call @square(%x) : (tensor<4xf32>) -> tensor<2x2xf32>
  return %a, %b : tensor<2x2xf32>, tensor<2x2xf32>
}
func.func private @square(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  %y = penguin.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// Instructions have effects, so the two copies and their two buffers must all stay. The unused buffer goes.
// CHECK-LABEL: func.func @walrus
// CHECK-NEXT: %[[A:.*]] = walrus.alloc
// CHECK-NEXT: walrus.dma_copy %[[A]]
// CHECK-NEXT: %[[B:.*]] = walrus.alloc
// CHECK-NEXT: walrus.dma_copy %[[B]]
// CHECK-NEXT: return
func.func @walrus(%x: memref<8x4xf32, "hbm">) {
  %unused = walrus.alloc : sbuf<8x4xf32>
  call @load(%x) : (memref<8x4xf32, "hbm">) -> ()
  call @load(%x) : (memref<8x4xf32, "hbm">) -> ()
  return
}
func.func private @load(%x: memref<8x4xf32, "hbm">) {
  %tile = walrus.alloc : sbuf<8x4xf32>
  walrus.dma_copy %tile, %x : sbuf<8x4xf32>, hbm<8x4xf32>
  return
}
