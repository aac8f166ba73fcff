// RUN: walrus-opt %s --walrus-to-neuron --split-input-file | FileCheck %s

// A queue is first in, first out, so the product waits only for the later load. The store waits only for the product.
// CHECK-LABEL: module @implied
// CHECK:       neuron.stream vector {
// CHECK-NEXT:    neuron.tensor_tensor {{.*}} after s7 >= 16 then s1 += 1
// CHECK:       neuron.stream sync {
// CHECK-NEXT:    dge_mode = none then s6 += 16
// CHECK-NEXT:    dge_mode = none then s7 += 16
// CHECK-NEXT:    dge_mode = none after s1 >= 1 then s8 += 16
// CHECK-NEXT:    neuron.wait after s8 >= 16{{$}}
// CHECK-NEXT:  }
module @implied {
  func.func @main(%x: memref<8x8xf32, "hbm"> {walrus.address = 0, walrus.output}) {
    %a = walrus.alloc at 0 : sbuf<8x8xf32>
    %b = walrus.alloc at 32 : sbuf<8x8xf32>
    walrus.dma_copy %a, %x, dge_mode = none : sbuf<8x8xf32>, hbm<8x8xf32>
    walrus.dma_copy %b, %x, dge_mode = none : sbuf<8x8xf32>, hbm<8x8xf32>
    walrus.tensor_tensor %a, %a, %b, multiply : sbuf<8x8xf32>, sbuf<8x8xf32>
    walrus.dma_copy %x, %a, dge_mode = none : hbm<8x8xf32>, sbuf<8x8xf32>
    return
  }
}

// -----

// Loads of two queues have no order. A second wait needs a step of its own.
// CHECK-LABEL: module @two_queues
// CHECK:         neuron.wait after s6 >= 16{{$}}
// CHECK-NEXT:    neuron.tensor_tensor {{.*}} after s7 >= 16 then s1 += 1
module @two_queues {
  func.func @main(%x: memref<8x8xf32, "hbm"> {walrus.address = 0}) {
    %a = walrus.alloc at 0 : sbuf<8x8xf32>
    %b = walrus.alloc at 32 : sbuf<8x8xf32>
    walrus.dma_copy %a, %x, dge_mode = none : sbuf<8x8xf32>, hbm<8x8xf32>
    walrus.dma_copy %b, %x, dge_mode = none, engine = scalar : sbuf<8x8xf32>, hbm<8x8xf32>
    walrus.tensor_tensor %a, %a, %b, multiply : sbuf<8x8xf32>, sbuf<8x8xf32>
    return
  }
}

// -----

// An engine is pipelined, so it waits for its own results. Work on other bytes, or on other partitions, does not.
// CHECK-LABEL: module @one_engine
// CHECK:         neuron.memset sbuf(0) f32[32, 4], 1.0 then s1 += 1
// CHECK-NEXT:    neuron.memset sbuf(16) f32[32, 4], 2.0 then s1 += 1
// CHECK-NEXT:    neuron.memset sbuf(p32, 0) f32[32, 8], 3.0 then s1 += 1
// CHECK-NEXT:    neuron.reciprocal {{.*}} after s1 >= 2 then s1 += 1
module @one_engine {
  func.func @main() {
    %a = walrus.alloc at 0 : sbuf<64x8xf32>
    walrus.memset %a[0:32, 0:4], 1.0 : sbuf<64x8xf32>
    walrus.memset %a[0:32, 4:8], 2.0 : sbuf<64x8xf32>
    walrus.memset %a[32:64, :], 3.0 : sbuf<64x8xf32>
    walrus.reciprocal %a[0:32, :], %a[0:32, :] : sbuf<64x8xf32>
    return
  }
}

// -----

// Matmuls of one group follow each other freely. Tensor stays off a bank that Vector reads, even on other bytes.
// CHECK-LABEL: module @banks
// CHECK:         neuron.matmul psum(0) {{.*}} f32[8, 8] then s0 += 1
// CHECK-NEXT:    neuron.matmul psum(0) {{.*}} accumulate then s0 += 1
// CHECK-NEXT:    neuron.matmul psum(2048) {{.*}} f32[8, 8] then s0 += 1
// CHECK-NEXT:    neuron.matmul psum(32) {{.*}} after s1 >= 1 then s0 += 1
// CHECK:         neuron.tensor_copy {{.*}} after s0 >= 2 then s1 += 1
module @banks {
  func.func @main() {
    %a = walrus.alloc at 0 : sbuf<8x8xf32>
    %b = walrus.alloc at 32 : sbuf<8x8xf32>
    %p = walrus.alloc at 0 : psum<8x1024xf32>
    walrus.matmul %p[:, 0:8], %a, %a : psum<8x1024xf32>, sbuf<8x8xf32>
    walrus.matmul %p[:, 0:8], %a, %a, accumulate : psum<8x1024xf32>, sbuf<8x8xf32>
    walrus.tensor_copy %b, %p[:, 0:8] : sbuf<8x8xf32>, psum<8x1024xf32>
    walrus.matmul %p[:, 512:520], %a, %a : psum<8x1024xf32>, sbuf<8x8xf32>
    walrus.matmul %p[:, 8:16], %a, %a : psum<8x1024xf32>, sbuf<8x8xf32>
    return
  }
}

// -----

// No two of these share a byte. Vector shares its SBUF port with GpSimd, and its port that reads PSUM with Scalar.
// CHECK-LABEL: module @ports
// CHECK:         neuron.memset sbuf(32) f32[8, 8], 0.0 after s3 >= 1 then s1 += 1
// CHECK-NEXT:    neuron.tensor_copy sbuf(160) f32[8, 8], psum(0) f32[8, 8] then s1 += 1
// CHECK:         neuron.activation sbuf(64) {{.*}} f32[8, 8] then s2 += 1
// CHECK-NEXT:    neuron.activation sbuf(96) {{.*}} after s1 >= 2 then s2 += 1
module @ports {
  func.func @main() {
    %a = walrus.alloc at 0 : sbuf<8x5x8xf32>
    %b = walrus.alloc at 160 : sbuf<8x8xf32>
    %p = walrus.alloc at 0 : psum<8x1024xf32>
    walrus.memset %a[:, 0, :], 0.0, engine = gpsimd : sbuf<8x5x8xf32>
    walrus.memset %a[:, 1, :], 0.0 : sbuf<8x5x8xf32>
    walrus.tensor_copy %b, %p[:, 0:8] : sbuf<8x8xf32>, psum<8x1024xf32>
    walrus.activation %a[:, 2, :], copy, %a[:, 4, :] : sbuf<8x5x8xf32>
    walrus.activation %a[:, 3, :], copy, %p[:, 512:520] : sbuf<8x5x8xf32>, psum<8x1024xf32>
    return
  }
}

// -----

// Two transfers that write the same word would corrupt each other, and a gather may read any row of its table.
// CHECK-LABEL: module @transfers
// CHECK:       neuron.stream gpsimd {
// CHECK-NEXT:    vector_offset {{.*}} after s7 >= 16 then s8 += 16
// CHECK:       neuron.stream sync {
// CHECK-NEXT:    neuron.dma_copy hbm(60) {{.*}} none then s6 += 16
// CHECK-NEXT:    neuron.dma_copy hbm(62) {{.*}} after s6 >= 16 then s7 += 16
module @transfers {
  func.func @main(%x: memref<32xbf16, "hbm"> {walrus.address = 0, walrus.output}) {
    %a = walrus.alloc at 0 : sbuf<1x2xbf16>
    %i = walrus.alloc at 32 : sbuf<1x1xi32>
    walrus.dma_copy %x[30], %a[:, 0], dge_mode = none : hbm<32xbf16>, sbuf<1x2xbf16>
    walrus.dma_copy %x[31], %a[:, 0], dge_mode = none : hbm<32xbf16>, sbuf<1x2xbf16>
    walrus.dma_copy %a[:, 1], %x from 0 [1, 1], vector_offset = %i, dge_mode = swdge, engine = gpsimd
        : sbuf<1x2xbf16>, hbm<32xbf16>, sbuf<1x1xi32>
    return
  }
}
