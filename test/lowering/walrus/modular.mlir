// RUN: walrus-opt %s --walrus-build="modular verify" | FileCheck %s
// A layer is compiled once, with its kernels inlined. Its temporary lies below its caller's, and its parameters have no
// address. The last call passes one tensor as both input and output, which the compiled layer does not allow for.

// CHECK-LABEL: func.func @main
// CHECK: walrus.alloc at 1536 : hbm
// CHECK-COUNT-2: call @layer
// CHECK-NOT: call
// CHECK-COUNT-2: walrus.reciprocal
func.func @main(%x: memref<4x32xf32, "hbm">, %y: memref<4x32xf32, "hbm"> {walrus.output}) {
  %between = walrus.alloc : hbm<4x32xf32>
  func.call @layer(%x, %between) : (memref<4x32xf32, "hbm">, memref<4x32xf32, "hbm">) -> ()
  func.call @layer(%between, %y) : (memref<4x32xf32, "hbm">, memref<4x32xf32, "hbm">) -> ()
  func.call @layer(%y, %y) : (memref<4x32xf32, "hbm">, memref<4x32xf32, "hbm">) -> ()
  return
}

// CHECK-LABEL: func.func private @layer
// CHECK-NOT: walrus.address
// CHECK-COUNT-2: walrus.reciprocal
// CHECK-NOT: @kernel
func.func private @layer(%x: memref<4x32xf32, "hbm">, %y: memref<4x32xf32, "hbm">) {
  %between = walrus.alloc : hbm<4x32xf32>
  func.call @kernel(%x, %between) : (memref<4x32xf32, "hbm">, memref<4x32xf32, "hbm">) -> ()
  func.call @kernel(%between, %y) : (memref<4x32xf32, "hbm">, memref<4x32xf32, "hbm">) -> ()
  return
}

func.func private @kernel(%x: memref<4x32xf32, "hbm">, %y: memref<4x32xf32, "hbm">) {
  %t = walrus.alloc : sbuf<4x32xf32>
  walrus.dma_copy %t, %x : sbuf<4x32xf32>, hbm<4x32xf32>
  walrus.reciprocal %t, %t : sbuf<4x32xf32>
  walrus.dma_copy %y, %t : hbm<4x32xf32>, sbuf<4x32xf32>
  return
}
