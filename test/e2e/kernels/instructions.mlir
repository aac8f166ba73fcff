// The instructions and the forms that selection does not choose, each into its own part of the output.
!x = memref<32x64xf32, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%x: !x, %narrow: memref<32x64xf8E5M2, "hbm">, %y: memref<32x512xf32, "hbm"> {walrus.output},
                  %z: !x {walrus.output}, %word: memref<1xi32, "hbm"> {walrus.output}) {
    %a = walrus.alloc : sbuf<32x64xf32>
    %out = walrus.alloc : sbuf<32x512xf32>
    walrus.dma_copy %a, %x : sbuf<32x64xf32>, hbm<32x64xf32>
    walrus.memset %out, 0.0 : sbuf<32x512xf32>

    %e = walrus.alloc : sbuf<32x64xf8E5M2>
    %p = walrus.alloc : psum<32x32xf32>
    walrus.dma_copy %e, %narrow : sbuf<32x64xf8E5M2>, hbm<32x64xf8E5M2>
    walrus.matmul %p, %e, %e, double_row : psum<32x32xf32>, sbuf<32x64xf8E5M2>
    walrus.tensor_scalar %out[:, 0:32], %p, multiply, 0.015625, engine = scalar : sbuf<32x512xf32>, psum<32x32xf32>
    walrus.dma_transpose %out[:, 32:64], %a[:, 0:32] : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.dma_transpose %out[:, 64:128], %x from 0 [16 by 128, 4 by 32, 32] : sbuf<32x512xf32>, hbm<32x64xf32>
    walrus.dma_compute %out[:, 128:192], [%a, %x] : sbuf<32x512xf32>, sbuf<32x64xf32>, hbm<32x64xf32>

    %bounds = walrus.alloc : sbuf<32x2xf32>
    walrus.iota %bounds, [20], [2], channel_multiplier = 1 : sbuf<32x2xf32>
    walrus.range_select %out[:, 192:224], %a[:, 0:32], greater_equal, less, %bounds[:, 0], %bounds[:, 1], -2.0,
        range_start = 8, reduce_res = %out[:, 224], reduce_cmd = reset_reduce
        : sbuf<32x512xf32>, sbuf<32x64xf32>, sbuf<32x2xf32>
    walrus.range_select %out[:, 225:232], %a[:, 0:7], greater, less, %bounds[:, 0], %bounds[:, 1], -3.4028235e38,
        range_start = 18 : sbuf<32x512xf32>, sbuf<32x64xf32>, sbuf<32x2xf32>
    walrus.tensor_scalar_reduce %out[:, 232:240], %a[:, 0:8], subtract, 1.0, add, reduce_res = %out[:, 240], reverse0
        : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.tensor_scalar_cumulative %out[:, 241:256], %a[:, 0:15], multiply, subtract, 2.0
        : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.tensor_scalar %out[:, 256:264], %a[:, 0:8], abs, 7.0 : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.tensor_partition_reduce %out[0, 264:272], average, %a[:, 0:8] : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.bn_stats %out[:, 272:278], %a[:, 0:33] : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.bn_aggr %out[:, 278:280], %out[:, 272:278] : sbuf<32x512xf32>
    walrus.transpose %out[:, 280:312], %a[:, 32:64], engine = vector : sbuf<32x512xf32>, sbuf<32x64xf32>

    // The fp8 values have ties.
    %coarse = walrus.alloc : sbuf<32x64xf32>
    %found = walrus.alloc : sbuf<32x16xui32>
    walrus.tensor_copy %coarse, %e, engine = scalar : sbuf<32x64xf32>, sbuf<32x64xf8E5M2>
    walrus.max8 %out[:, 312:320], %coarse : sbuf<32x512xf32>, sbuf<32x64xf32>
    walrus.find_index8 %found[:, 0:8], %coarse, %out[:, 312:320] : sbuf<32x16xui32>, sbuf<32x64xf32>, sbuf<32x512xf32>
    walrus.match_replace8 %out[:, 320:384], %coarse, %out[:, 312:320], -inf, dst_idx = %found[:, 8:16]
        : sbuf<32x512xf32>, sbuf<32x64xf32>, sbuf<32x16xui32>
    walrus.n_gather %out[:, 384:400], %a, %found : sbuf<32x512xf32>, sbuf<32x64xf32>, sbuf<32x16xui32>
    %index = walrus.alloc : sbuf<32x2xui16>
    walrus.iota %index, [16], [2], channel_multiplier = 1 : sbuf<32x2xui16>
    walrus.local_gather %out[:, 400:440], %a, %index, num_elem_per_idx = 2, num_valid_indices = 20
        : sbuf<32x512xf32>, sbuf<32x64xf32>, sbuf<32x2xui16>
    walrus.stream_shuffle %out[:, 440:448], %a[:, 0:8],
        [1, 0, 255, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 31]
        : sbuf<32x512xf32>, sbuf<32x64xf32>

    // Offsets from 30 down to -1: a gather that adds and skips both ends, and a scatter that adds, backwards.
    %rows = walrus.alloc : sbuf<32x1xi32>
    walrus.iota %rows, [0], [1], offset = 30, channel_multiplier = -1 : sbuf<32x1xi32>
    walrus.dma_compute %out[:, 448:512], [%out[:, 448:512], %x from 0 [32 by 0, 64]], vector_offset = %rows,
        offset_stride = 64, offset_limit = 28, oob_mode = skip : sbuf<32x512xf32>, hbm<32x64xf32>, sbuf<32x1xi32>
    walrus.dma_copy %y, %out : hbm<32x512xf32>, sbuf<32x512xf32>
    walrus.dma_copy %z, %x : hbm<32x64xf32>, hbm<32x64xf32>
    walrus.dma_compute %z from 1920 [32 by 0, 64], [%z from 1920 [32 by 0, 64], %a], vector_offset = %rows,
        offset_stride = -64 : hbm<32x64xf32>, sbuf<32x64xf32>, sbuf<32x1xi32>

    walrus.register_move r1, value = 7
    walrus.register_move r2, src = r1
    walrus.register_store %word, r2 : hbm<1xi32>
    return
  }
}
