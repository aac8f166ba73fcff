module attributes {floe.dge_levels = ["io", "scalar_dynamic_offset", "vector_dynamic_offsets"], floe.input_names = ["start", "less"], floe.least_work = array<i64: 0, 0, 0, 12>, floe.target = "trn1"} {
  neuron.program hbm 68 {
    neuron.input at 0 : tensor<f32> loc(#loc1)
    neuron.input at 32 : tensor<f32> loc(#loc1)
    neuron.output at 64 : tensor<f32> loc(#loc1)
    neuron.stream vector {
      neuron.tensor_tensor sbuf(64) f32[1, 1], sbuf(0) f32[1, 1], sbuf(32) f32[1, 1], subtract after s7 >= 16 then s1 += 1 loc(#loc3)
    } loc(#loc1)
    neuron.stream sync {
      neuron.dma_copy sbuf(0) f32[1, 1], hbm(0) f32[1 by 0, 1], dge_mode = none then s6 += 16 loc(#loc3)
      neuron.dma_copy sbuf(32) f32[1, 1], hbm(32) f32[1 by 0, 1], dge_mode = none then s7 += 16 loc(#loc3)
      neuron.dma_copy hbm(64) f32[1 by 0, 1], sbuf(64) f32[1, 1], dge_mode = none after s1 >= 1 then s8 += 16 loc(#loc3)
      neuron.wait after s8 >= 16 loc(#loc3)
    } loc(#loc1)
  } loc(#loc1)
} loc(#loc)
#loc = loc("names.mlir":0:0)
#loc1 = loc("names.mlir":1:1)
#loc2 = loc("names.mlir":2:8)
#loc3 = loc("subtract"(#loc2))
