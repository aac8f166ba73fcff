// RUN: walrus-opt %s | FileCheck %s
// RUN: walrus-opt %s | walrus-opt | FileCheck %s
// RUN: walrus-opt %s --emit-bytecode | walrus-opt | FileCheck %s
// RUN: walrus-opt %s --mlir-print-op-generic | mlir-opt --allow-unregistered-dialect | walrus-opt | FileCheck %s
// Every op comes back unchanged from text, from bytecode, from a stock tool, and from the model that passes work on.
// RUN: walrus-opt %s --walrus-normalize | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK-SAME: {walrus.address = 4096 : i64, walrus.output}
func.func @main(%x: memref<256x512xf32, "hbm">, %y: memref<256x512xf32, "hbm"> {walrus.address = 4096, walrus.output}) {
  // CHECK: walrus.alloc : sbuf<128x512xf32>
  %t = walrus.alloc : sbuf<128x512xf32>
  // CHECK: walrus.alloc at 2048 partition 64 : psum<64x512xf32>
  %p = walrus.alloc at 2048 partition 64 : psum<64x512xf32>
  // CHECK: walrus.alloc spill : hbm<128xf32>
  %s = walrus.alloc spill : hbm<128xf32>
  // CHECK: walrus.constant dense<[1, 2]> : tensor<2xi32> at 64
  %c = walrus.constant dense<[1, 2]> : tensor<2xi32> at 64
  // CHECK: walrus.alloc at 0 : sbuf<4x8xf32> id 2 frame 9 movable
  %placed = walrus.alloc at 0 : sbuf<4x8xf32> id 2 frame 9 movable
  // CHECK: walrus.alloc : sbuf<4x8xf32> reuse_distance 12
  %unplaced = walrus.alloc : sbuf<4x8xf32> reuse_distance 12
  // CHECK: walrus.constant dense<3> : tensor<2xi32> id 0
  %first = walrus.constant dense<3> : tensor<2xi32> id 0

  // CHECK: affine.for %[[I:.*]] = 0 to 2
  affine.for %i = 0 to 2 {
    // CHECK: walrus.dma_copy %{{.*}}, %arg0[%[[I]] * 128 +: 128, :] : sbuf<128x512xf32>, hbm<256x512xf32>
    walrus.dma_copy %t, %x[%i * 128 +: 128, :] : sbuf<128x512xf32>, hbm<256x512xf32>
  }
  // CHECK: walrus.tensor_copy %{{.*}}[:, 0:128], %{{.*}}[0:64] as ui32 from 8 [4 by 128, 32] :
  walrus.tensor_copy %p[:, 0:128], %t[0:64] as ui32 from 8 [4 by 128, 32] : psum<64x512xf32>, sbuf<128x512xf32>

  // CHECK: scf.while
  // CHECK-NEXT: walrus.nonzero %{{.*}}[1:2] : hbm<2xi32>
  scf.while : () -> () {
    %more = walrus.nonzero %c[1] : hbm<2xi32>
    scf.condition(%more)
  } do {
    // CHECK: walrus.nonzero %{{.*}}[0:1, 0:1] as i32 : sbuf<128x512xf32>
    // CHECK-NEXT: scf.if
    %taken = walrus.nonzero %t[0, 0] as i32 : sbuf<128x512xf32>
    scf.if %taken {
      // CHECK: walrus.reshape %arg1 : hbm<256x512xf32> to hbm<4096xf32>
      // CHECK-NEXT: func.call @transfers
      %flat = walrus.reshape %y : hbm<256x512xf32> to hbm<4096xf32>
      func.call @transfers(%flat) : (memref<4096xf32, "hbm">) -> ()
    } else {
      // CHECK: walrus.scalar_program @first ins(%arg0) outs(%arg1) : hbm<256x512xf32>, hbm<256x512xf32>
      walrus.scalar_program @first ins(%x) outs(%y) : hbm<256x512xf32>, hbm<256x512xf32>
    }
    scf.yield
  }
  return
}

// CHECK-LABEL: func.func private @transfers
func.func private @transfers(%h: memref<4096xf32, "hbm">) {
  %t = walrus.alloc : sbuf<16x32xf32>
  %i = walrus.alloc : sbuf<16x1xi32>
  // CHECK: walrus.dma_copy %0, %arg0 from 0 [16 by 0, 32], vector_offset = %1, offset_stride = 32, offset_limit = 128, oob_mode = skip, dge_mode = swdge, engine = gpsimd :
  walrus.dma_copy %t, %h from 0 [16 by 0, 32], vector_offset = %i, offset_stride = 32, offset_limit = 128,
      oob_mode = skip, engine = gpsimd, dge_mode = swdge : sbuf<16x32xf32>, hbm<4096xf32>, sbuf<16x1xi32>
  // CHECK: walrus.dma_transpose %0, %arg0 from 0 [32 by 16, 16] :
  walrus.dma_transpose %t, %h from 0 [32 by 16, 16] : sbuf<16x32xf32>, hbm<4096xf32>
  // CHECK: walrus.dma_compute %0, [%0, %arg0[512:1024]] :
  walrus.dma_compute %t, [%t, %h[512:1024]] : sbuf<16x32xf32>, hbm<4096xf32>
  // CHECK: walrus.register_move r1, value = 7, engine = vector
  walrus.register_move r1, value = 7, engine = vector
  // CHECK: walrus.register_load r2, %1[0:1, :] :
  walrus.register_load r2, %i[0, 0] : sbuf<16x1xi32>
  // CHECK: walrus.register_store %1[0:1, :], r2 :
  walrus.register_store %i[0, 0], r2 : sbuf<16x1xi32>
  return
}

// CHECK-LABEL: func.func private @computation
func.func private @computation() {
  %a = walrus.alloc : sbuf<32x32xf32>
  %c = walrus.alloc : sbuf<32x1xf32>
  %m = walrus.alloc : sbuf<32x32xui8>
  %p = walrus.alloc : psum<32x32xf32>
  %u = walrus.alloc : sbuf<32x8xui32>
  %v = walrus.alloc : sbuf<32x2xui16>
  // CHECK: walrus.matmul %3, %0, %0, accumulate :
  walrus.matmul %p, %a, %a, accumulate : psum<32x32xf32>, sbuf<32x32xf32>
  // CHECK: walrus.transpose %0, %3, engine = vector :
  walrus.transpose %a, %p, engine = vector : sbuf<32x32xf32>, psum<32x32xf32>
  // CHECK: walrus.activation %0, exp, %0, bias = %1, scale = 0.125, reduce_res = %1, reduce_cmd = reset_reduce :
  walrus.activation %a, exp, %a, bias = %c, scale = 0.125, reduce_res = %c, reduce_cmd = reset_reduce : sbuf<32x32xf32>, sbuf<32x1xf32>
  // CHECK: walrus.tensor_tensor %0, %0, %3, add :
  walrus.tensor_tensor %a, %a, %p, add : sbuf<32x32xf32>, psum<32x32xf32>
  // CHECK: walrus.tensor_scalar %0, %0, subtract, %1, reverse0, op1 = maximum, operand1 = -inf :
  walrus.tensor_scalar %a, %a, subtract, %c, reverse0, op1 = maximum, operand1 = -inf : sbuf<32x32xf32>, sbuf<32x1xf32>
  // CHECK: walrus.scalar_tensor_tensor %0, %0, multiply, 1.0e-05, add, %0 :
  walrus.scalar_tensor_tensor %a, %a, multiply, 1.0e-5, add, %a : sbuf<32x32xf32>
  // CHECK: walrus.reciprocal %1, %1 :
  walrus.reciprocal %c, %c : sbuf<32x1xf32>
  // CHECK: walrus.memset %0, nan(0x1234), engine = gpsimd :
  walrus.memset %a, nan(0x1234), engine = gpsimd : sbuf<32x32xf32>
  // CHECK: walrus.tensor_copy_predicated %0, -0.0, %2, reverse_pred :
  walrus.tensor_copy_predicated %a, -0.0, %m, reverse_pred : sbuf<32x32xf32>, sbuf<32x32xui8>
  // CHECK: walrus.select_reduce %0, %2, %0, %1 :
  walrus.select_reduce %a, %m, %a, %c : sbuf<32x32xf32>, sbuf<32x32xui8>, sbuf<32x1xf32>
  // CHECK: walrus.iota %4, [4, 1], [2, 4], offset = -3, channel_multiplier = 8 :
  walrus.iota %u, [4, 1], [2, 4], offset = -3, channel_multiplier = 8 : sbuf<32x8xui32>
  // CHECK: walrus.affine_select %0, [-1], [32], %0, 0.0, cmp_op = greater_equal, channel_multiplier = 1 :
  walrus.affine_select %a, [-1], [32], %a, 0.0, cmp_op = greater_equal, channel_multiplier = 1 : sbuf<32x32xf32>
  // CHECK: walrus.tensor_reduce %1, maximum, %0, negate :
  walrus.tensor_reduce %c, maximum, %a, negate : sbuf<32x1xf32>, sbuf<32x32xf32>
  // CHECK: walrus.tensor_scalar_reduce %0, %0, multiply, 2.0, add, reduce_res = %1 :
  walrus.tensor_scalar_reduce %a, %a, multiply, 2.0, add, reduce_res = %c : sbuf<32x32xf32>, sbuf<32x1xf32>
  // CHECK: walrus.tensor_scalar_cumulative %0, %0, multiply, add, 1.0 :
  walrus.tensor_scalar_cumulative %a, %a, multiply, add, 1.0 : sbuf<32x32xf32>
  // CHECK: walrus.tensor_tensor_scan %0, %0, %3, %1, multiply, add :
  walrus.tensor_tensor_scan %a, %a, %p, %c, multiply, add : sbuf<32x32xf32>, psum<32x32xf32>, sbuf<32x1xf32>
  // CHECK: walrus.tensor_partition_reduce %0[0:1, :], average, %0 :
  walrus.tensor_partition_reduce %a[0, :], average, %a : sbuf<32x32xf32>
  // CHECK: walrus.bn_stats %0[:, 0:6], %3 :
  walrus.bn_stats %a[:, 0:6], %p : sbuf<32x32xf32>, psum<32x32xf32>
  // CHECK: walrus.bn_aggr %0[:, 6:8], %0[:, 0:6] :
  walrus.bn_aggr %a[:, 6:8], %a[:, 0:6] : sbuf<32x32xf32>
  // CHECK: walrus.max8 %0[:, 0:8], %3 :
  walrus.max8 %a[:, 0:8], %p : sbuf<32x32xf32>, psum<32x32xf32>
  // CHECK: walrus.find_index8 %4, %3, %0[:, 0:8] :
  walrus.find_index8 %u, %p, %a[:, 0:8] : sbuf<32x8xui32>, psum<32x32xf32>, sbuf<32x32xf32>
  // CHECK: walrus.match_replace8 %3, %3, %0[:, 0:8], -inf, dst_idx = %4 :
  walrus.match_replace8 %p, %p, %a[:, 0:8], -inf, dst_idx = %u : psum<32x32xf32>, sbuf<32x32xf32>, sbuf<32x8xui32>
  // CHECK: walrus.stream_shuffle %0, %0, [1, 0, 255,
  walrus.stream_shuffle %a, %a, [1, 0, 255, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : sbuf<32x32xf32>
  // CHECK: walrus.stream_transpose %0, %3 :
  walrus.stream_transpose %a, %p : sbuf<32x32xf32>, psum<32x32xf32>
  // CHECK: walrus.n_gather %0[:, 0:8], %0[:, 8:32], %4 :
  walrus.n_gather %a[:, 0:8], %a[:, 8:32], %u : sbuf<32x32xf32>, sbuf<32x8xui32>
  // CHECK: walrus.local_gather %0[:, 0:8], %0[:, 8:32], %5, num_elem_per_idx = 2, num_valid_indices = 4 :
  walrus.local_gather %a[:, 0:8], %a[:, 8:32], %v, num_elem_per_idx = 2, num_valid_indices = 4 : sbuf<32x32xf32>, sbuf<32x2xui16>
  return
}

func.func private @first(%from: memref<1xf32>, %to: memref<1xf32> {penguin.out}) {
  %zero = arith.constant 0 : index
  %value = memref.load %from[%zero] : memref<1xf32>
  memref.store %value, %to[%zero] : memref<1xf32>
  return
}
