// RUN: walrus-opt %s --walrus-to-neuron --split-input-file | FileCheck %s

// Trips overlap: a load waits for the use of its own tile a trip ago, and not for that of the other tile. On the first
// trip that count would be below zero, so Vector's semaphore starts from 1. Engines with no work have no loop.
// CHECK-LABEL: module @double_buffered
// CHECK-NOT:   neuron.stream
// CHECK:       neuron.stream vector {
// CHECK-NEXT:    neuron.wait then s1 += 1
// CHECK-NOT:   neuron.stream
// CHECK:       neuron.stream sync {
// CHECK-COUNT-3: neuron.register_move
// CHECK-NEXT:    neuron.dma_copy sbuf(0) f32[1, 8], hbm(0 + [[ROW:r[0-9]+]]) {{.*}} after s1 >= [[DONE:r[0-9]+]] then s6 += 16
// CHECK-NEXT:    neuron.register_alu [[NEXT:r[0-9]+]], add, [[DONE]], value = 1
// CHECK-NEXT:    neuron.dma_copy sbuf(32) f32[1, 8], hbm(32 + [[ROW]]) {{.*}} after s1 >= [[NEXT]] then s7 += 16
// CHECK-NEXT:    neuron.register_alu [[I:r[0-9]+]], add, [[I]], value = 1
// CHECK-NEXT:    neuron.register_alu [[DONE]], add, [[DONE]], value = 2
// CHECK-NEXT:    neuron.register_alu [[ROW]], add, [[ROW]], value = 16
// CHECK-NEXT:    neuron.branch 3, condition = less, lhs = [[I]], value = 50
module @double_buffered {
  func.func @main(%x: memref<100x8xf32, "hbm"> {walrus.address = 0}) {
    %a = walrus.alloc at 0 : sbuf<1x8xf32>
    %b = walrus.alloc at 32 : sbuf<1x8xf32>
    affine.for %i = 0 to 100 step 2 {
      walrus.dma_copy %a, %x[%i, :], dge_mode = none : sbuf<1x8xf32>, hbm<100x8xf32>
      walrus.dma_copy %b, %x[%i + 1, :], dge_mode = none : sbuf<1x8xf32>, hbm<100x8xf32>
      walrus.reciprocal %a, %a : sbuf<1x8xf32>
      walrus.reciprocal %b, %b : sbuf<1x8xf32>
    }
    return
  }
}

// -----

// A stream loads the condition between two meetings: after it is written, and before anything can write it again.
// CHECK-LABEL: module @while_loop
// CHECK:       neuron.stream vector {
// CHECK-NEXT:    neuron.memset {{.*}} then s1 += 1
// CHECK-NEXT:    neuron.wait after s1 >= 1
// CHECK-NEXT:    neuron.wait then s5 += 1
// CHECK-NEXT:    neuron.register_alu r0, add, r0, value = 5
// CHECK-NEXT:    neuron.wait after s5 >= r0
// CHECK-NEXT:    neuron.register_load r63, sbuf(0) i32[1, 1]
// CHECK-NEXT:    neuron.wait then s5 += 1
// CHECK-NEXT:    neuron.register_alu r0, add, r0, value = 5
// CHECK-NEXT:    neuron.wait after s5 >= r0
// CHECK-NEXT:    neuron.branch 11, condition = equal, lhs = r63
// CHECK-NEXT:    neuron.branch 0
// CHECK-NEXT:  }
module @while_loop {
  func.func @main() {
    %flag = walrus.alloc at 0 : sbuf<1x1xi32>
    scf.while : () -> () {
      walrus.memset %flag, 0 : sbuf<1x1xi32>
      %more = walrus.nonzero %flag : sbuf<1x1xi32>
      scf.condition(%more)
    } do {
      scf.yield
    }
    return
  }
}

// -----

// The copy is stored once. Only the argument that differs between the calls takes a register. The last call passes one
// buffer twice, which the shared copy was not synchronised for, so it is inlined.
// CHECK-LABEL: module @calls
// CHECK:       neuron.stream sync {
// CHECK-NEXT:    neuron.register_move [[TO:r[0-9]+]], value = 1
// CHECK-NEXT:    neuron.register_move [[CALLER:r[0-9]+]]
// CHECK-NEXT:    neuron.branch [[COPY:[0-9]+]]
// CHECK-NEXT:    neuron.register_move [[TO]], value = 2
// CHECK-NEXT:    neuron.register_move [[CALLER]], value = 1
// CHECK-NEXT:    neuron.branch [[COPY]]
// CHECK-NEXT:    neuron.dma_copy hbm(80) f32[4], hbm(64) f32[4]
// CHECK:         neuron.dma_copy hbm(16, base [[TO]]) f32[4], hbm(0) f32[4]
// CHECK:         neuron.branch 3, condition = equal, lhs = [[CALLER]]
// CHECK-NEXT:    neuron.branch 6
// CHECK-NOT:   func.func
module @calls {
  func.func @main(%x: memref<8xf32, "hbm"> {walrus.address = 0},
                  %y: memref<8xf32, "hbm"> {walrus.address = 32, walrus.output},
                  %z: memref<8xf32, "hbm"> {walrus.address = 64, walrus.output}) {
    func.call @copy(%x, %y) : (memref<8xf32, "hbm">, memref<8xf32, "hbm">) -> ()
    func.call @copy(%x, %z) : (memref<8xf32, "hbm">, memref<8xf32, "hbm">) -> ()
    func.call @copy(%z, %z) : (memref<8xf32, "hbm">, memref<8xf32, "hbm">) -> ()
    return
  }
  func.func private @copy(%from: memref<8xf32, "hbm">, %to: memref<8xf32, "hbm">) {
    walrus.dma_copy %to[4:8], %from[0:4], dge_mode = none : hbm<8xf32>, hbm<8xf32>
    return
  }
}
