// RUN: walrus-opt %s --walrus-remove-dead-code=verify | FileCheck %s --implicit-check-not=walrus.reciprocal --implicit-check-not="hbm<4x8xf32>"
// A chain that ends in a temporary goes. An instruction whose only result is in the accumulators stays.

// CHECK: walrus.memset
// CHECK: walrus.activation {{.*}} exp, {{.*}} reset_reduce
// CHECK: walrus.activation {{.*}} tanh, {{.*}} reduce_res
// CHECK: walrus.dma_copy %arg0
func.func @main(%y: memref<4x1xf32, "hbm"> {walrus.output}) {
  %t = walrus.alloc : sbuf<4x8xf32>
  %unread = walrus.alloc : sbuf<4x8xf32>
  %inverse = walrus.alloc : sbuf<4x8xf32>
  %sum = walrus.alloc : sbuf<4x1xf32>
  %scratch = walrus.alloc : hbm<4x8xf32>
  walrus.memset %t, 1.0 : sbuf<4x8xf32>
  walrus.reciprocal %inverse, %t : sbuf<4x8xf32>, sbuf<4x8xf32>
  walrus.dma_copy %scratch, %inverse : hbm<4x8xf32>, sbuf<4x8xf32>
  walrus.activation %unread, exp, %t, reduce_cmd = reset_reduce : sbuf<4x8xf32>, sbuf<4x8xf32>
  walrus.activation %unread, tanh, %t, reduce_res = %sum, reduce_cmd = reduce : sbuf<4x8xf32>, sbuf<4x8xf32>, sbuf<4x1xf32>
  walrus.dma_copy %y, %sum : hbm<4x1xf32>, sbuf<4x1xf32>
  return
}
