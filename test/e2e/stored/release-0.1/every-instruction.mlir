// Each instruction, to fix how it is written and how it is encoded. It is not meant to run.
module attributes {floe.target = "trn2"} {
  neuron.program hbm 65536 runs [@nothing] {
    neuron.input at 0 : tensor<16x32xf32>
    neuron.output at 2048 : tensor<i1>
    neuron.constant dense<[1, 2]> : tensor<2xi32> at 4096
    neuron.stream tensor {
      neuron.matmul psum(p64, 2048) f32[64, 512], sbuf(0) bf16[128, 64], sbuf(128) bf16[128, 4 by 256, 128], accumulate after s6 >= 16 then s0 += 1
      neuron.transpose psum(0) f32[16, 32], sbuf(0) f32[32, 16]
    }
    neuron.stream vector {
      neuron.tensor_tensor sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], psum(0) f32[32, 32], add
      neuron.tensor_scalar sbuf(0) f32[32, 32], sbuf(0 + r1) f32[32, 32], subtract, sbuf(512) f32[32, 1], op1 = maximum, operand1 = -inf
      neuron.scalar_tensor_tensor sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], multiply, 0.5, add, psum(0) f32[32, 32]
      neuron.reciprocal sbuf(0) f32[32, 1], sbuf(0) f32[32, 1]
      neuron.tensor_copy sbuf(124) f32[32, 32 by -1], psum(0) f32[32, 32]
      neuron.range_select sbuf(0) f32[32, 32], psum(0) f32[32, 32], greater_equal, less, sbuf(512) f32[32, 1], sbuf(516) f32[32, 1], -inf, range_start = 32
      neuron.memset sbuf(0) ui8[32, 32], 255
      neuron.tensor_copy_predicated sbuf(0) f32[32, 32], 1.0, sbuf(512) ui8[32, 32]
      neuron.select_reduce sbuf(0) f32[32, 32], sbuf(512) ui8[32, 32], sbuf(0) f32[32, 32], 0.0
      neuron.tensor_reduce sbuf(512) f32[32, 1], maximum, sbuf(0) f32[32, 32], negate
      neuron.tensor_scalar_reduce sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], multiply, 2.0, add, reduce_res = sbuf(512) f32[32, 1]
      neuron.tensor_scalar_cumulative sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], multiply, add, 1.0
      neuron.tensor_tensor_scan sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], psum(0) f32[32, 32], 0.0, multiply, add
      neuron.bn_stats sbuf(512) f32[32, 6], sbuf(0) f32[32, 32]
      neuron.bn_aggr sbuf(0) f32[32, 2], sbuf(512) f32[32, 6]
      neuron.max8 sbuf(512) f32[32, 8], sbuf(0) f32[32, 32]
      neuron.find_index8 sbuf(1024) ui32[32, 8], sbuf(0) f32[32, 32], sbuf(512) f32[32, 8]
      neuron.match_replace8 sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], sbuf(512) f32[32, 8], -inf
      neuron.stream_shuffle sbuf(0) f32[32, 32], sbuf(0) f32[32, 32], [1, 0, 255, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    }
    neuron.stream scalar {
      neuron.load_activation_table exp_log
      neuron.activation sbuf(0) bf16[128, 64], exp, psum(0) f32[128, 64], scale = 0.125
    }
    neuron.stream gpsimd {
      neuron.dma_copy sbuf(0) f32[16, 32], hbm(0) f32[16 by 0, 32], vector_offset = sbuf(512) i32[16, 1], offset_stride = 32, dge_mode = swdge then s7 += 16
      neuron.iota sbuf(0) i32[32, 8], [4, 1], [2, 4], channel_multiplier = 8
      neuron.affine_select sbuf(0) f32[32, 32], [-1], [32], sbuf(0) f32[32, 32], 0.0, cmp_op = greater_equal
      neuron.tensor_partition_reduce sbuf(512) f32[1, 32], average, sbuf(0) f32[32, 32]
      neuron.n_gather sbuf(512) f32[32, 8], sbuf(0) f32[32, 32], sbuf(1024) ui32[32, 8]
      neuron.local_gather sbuf(512) f32[32, 32], sbuf(0) f32[32, 32], sbuf(1024) ui16[32, 2]
      neuron.sendrecv sbuf(0) f32[32, 32], sbuf(512) f32[32, 32]
      neuron.scalar_program 0, [], [hbm(2048) ui8[1]]
    }
    neuron.stream sync core 0 {
      neuron.dma_copy hbm(8192 + r0, base r5) f32[16 by 32, 32], sbuf(0) f32[16, 32], dge_mode = none after s1 >= r2 then s6 += 16 spill
      neuron.dma_transpose sbuf(0) f32[32, 16], hbm(0) f32[16 by 32, 32], dge_mode = none
      neuron.dma_compute sbuf(0) f32[16, 32], [sbuf(0) f32[16, 32], hbm(0) f32[512]], dge_mode = none
      neuron.register_move r1, value = -7
      neuron.register_load r2, hbm(4096) i32[1]
      neuron.register_store sbuf(0) i32[1, 1], r2
      neuron.register_alu r1, multiply, r1, rhs = r2
      neuron.wait
      neuron.wait after s1 >= 4294967295 and s2 >= r3 then s3 -= 2
      neuron.wait after s1 >= 1 and s2 >= 0 then s3 = 0
      neuron.branch 3, condition = less, lhs = r1, value = 8
    }
    neuron.stream gpsimd core 1 {
      neuron.core_barrier [hbm(0) f32[512]]
    }
  }
  func.func private @nothing(%arg0: memref<1xi8> {penguin.out}) {
    return
  }
}
