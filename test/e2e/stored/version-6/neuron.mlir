module attributes {floe.cores = 2 : i64, floe.devices = 2 : i64, floe.dge_levels = ["io", "scalar_dynamic_offset", "vector_dynamic_offsets", "spill_reload", "dst_reduce", "transpose"], floe.target = "trn2"} {
  neuron.program hbm 36 {
    neuron.output at 0 : tensor<2x1xf32> loc(#loc1)
    neuron.stream vector {
      neuron.tensor_copy sbuf(32) f32[1, 1], sbuf(0) ui32[1, 1] after s4 >= 1 then s1 += 1 loc(#loc2)
    } loc(#loc1)
    neuron.stream gpsimd {
      neuron.all_reduce [sbuf(64) f32[1, 1]], [sbuf(32) f32[1, 1]], add, [0, 1] after s1 >= 1 then s6 += 16 loc(#loc3)
      neuron.all_gather [hbm(0) f32[2, 1]], [hbm(32) f32[1, 1]], [0, 1] after s7 >= 16 then s8 += 16 loc(#loc4)
      neuron.wait after s8 >= 16 loc(#loc4)
    } loc(#loc1)
    neuron.stream sync {
      neuron.rank_id sbuf(0) ui32[1, 1] then s4 += 1 loc(#loc5)
      neuron.dma_copy hbm(32) f32[1, 1], sbuf(64) f32[1, 1], dge_mode = none after s6 >= 16 then s7 += 16 loc(#loc6)
    } loc(#loc1)
    neuron.stream sync core 1 {
    } loc(#loc1)
  } loc(#loc1)
} loc(#loc)
#loc = loc("ranks.mlir":0:0)
#loc1 = loc("ranks.mlir":1:1)
#loc2 = loc("ranks.mlir":7:3)
#loc3 = loc("ranks.mlir":8:3)
#loc4 = loc("ranks.mlir":10:3)
#loc5 = loc("ranks.mlir":6:3)
#loc6 = loc("ranks.mlir":9:3)
