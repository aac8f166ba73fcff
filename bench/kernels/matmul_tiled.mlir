// 4096 x 8192 by 8192 x 8192, with the left side transposed in HBM. Every matmul loads both its tiles.
// GpSimd issues every load, since the time of software DGE is fitted to this kernel on trn2.

func.func @main(%lhs: memref<8192x4096xbf16, "hbm">, %rhs: memref<8192x8192xbf16, "hbm">,
                %out: memref<4096x8192xbf16, "hbm"> {walrus.output}) {
  affine.for %m = 0 to 4096 step 128 {
    affine.for %n = 0 to 8192 step 512 {
      %sum = walrus.alloc : psum<128x512xf32>
      // The first product overwrites the sum, so it stands before the loop.
      %a0 = walrus.alloc : sbuf<128x128xbf16>
      %b0 = walrus.alloc : sbuf<128x512xbf16>
      walrus.dma_copy %a0, %lhs[0:128, %m +: 128], dge_mode = swdge, engine = gpsimd
          : sbuf<128x128xbf16>, hbm<8192x4096xbf16>
      walrus.dma_copy %b0, %rhs[0:128, %n +: 512], dge_mode = swdge, engine = gpsimd
          : sbuf<128x512xbf16>, hbm<8192x8192xbf16>
      walrus.matmul %sum, %a0, %b0 : psum<128x512xf32>, sbuf<128x128xbf16>, sbuf<128x512xbf16>
      affine.for %k = 128 to 8192 step 128 {
        %a = walrus.alloc : sbuf<128x128xbf16>
        %b = walrus.alloc : sbuf<128x512xbf16>
        walrus.dma_copy %a, %lhs[%k +: 128, %m +: 128], dge_mode = swdge, engine = gpsimd
            : sbuf<128x128xbf16>, hbm<8192x4096xbf16>
        walrus.dma_copy %b, %rhs[%k +: 128, %n +: 512], dge_mode = swdge, engine = gpsimd
            : sbuf<128x512xbf16>, hbm<8192x8192xbf16>
        walrus.matmul %sum, %a, %b, accumulate : psum<128x512xf32>, sbuf<128x128xbf16>, sbuf<128x512xbf16>
      }
      %result = walrus.alloc : sbuf<128x512xbf16>
      walrus.tensor_copy %result, %sum : sbuf<128x512xbf16>, psum<128x512xf32>
      walrus.dma_copy %out[%m +: 128, %n +: 512], %result : hbm<4096x8192xbf16>, sbuf<128x512xbf16>
    }
  }
  return
}
