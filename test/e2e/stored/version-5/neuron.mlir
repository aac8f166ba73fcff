#loc2 = loc("advice.mlir":2:8)
#loc3 = loc("add"(#loc2))
module attributes {floe.dge_levels = ["io", "scalar_dynamic_offset", "vector_dynamic_offsets"], floe.donated_inputs = array<i64: 1>, floe.least_work = array<i64: 0, 0, 0, 128>, floe.target = "trn1"} {
  neuron.program hbm 160 runs [@main_scalar0] {
    neuron.input at 0 : tensor<8xf64> loc(#loc1)
    neuron.input at 64 : tensor<2xf32> loc(#loc1)
    neuron.output at 96 : tensor<8xf64> loc(#loc1)
    neuron.stream gpsimd {
      neuron.scalar_program 0, [hbm(0) ui8[64]], [hbm(96) ui8[64]] then s3 += 1 loc(#loc3)
      neuron.wait after s3 >= 1 loc(#loc3)
    } loc(#loc1)
  } loc(#loc1)
  func.func private @main_scalar0(%arg0: memref<8xf64> loc("add"(#loc2)), %arg1: memref<8xf64> {penguin.out} loc("add"(#loc2))) attributes {penguin.fallback_reason = "the engines have no type f64", penguin.fallback_remedy = "use a type of 8, 16 or 32 bits"} {
    %c0 = arith.constant 0 : index loc(#loc3)
    %c8 = arith.constant 8 : index loc(#loc3)
    %c1 = arith.constant 1 : index loc(#loc3)
    scf.for %arg2 = %c0 to %c8 step %c1 {
      %0 = memref.load %arg0[%arg2] : memref<8xf64> loc(#loc3)
      %1 = memref.load %arg0[%arg2] : memref<8xf64> loc(#loc3)
      %2 = arith.addf %0, %1 fastmath<contract> : f64 loc(#loc3)
      memref.store %2, %arg1[%arg2] : memref<8xf64> loc(#loc3)
    } {penguin.parallel} loc(#loc3)
    return loc(#loc3)
  } loc(#loc3)
} loc(#loc)
#loc = loc("advice.mlir":0:0)
#loc1 = loc("advice.mlir":1:1)
