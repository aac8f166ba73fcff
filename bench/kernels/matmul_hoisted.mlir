// The product of matmul_tiled.mlir. The 64 left tiles of a row of results are loaded once for that row.

func.func @main(%lhs: memref<8192x4096xbf16, "hbm">, %rhs: memref<8192x8192xbf16, "hbm">,
                %out: memref<4096x8192xbf16, "hbm"> {walrus.output}) {
  affine.for %m = 0 to 4096 step 128 {
    %a = walrus.alloc : sbuf<128x64x128xbf16>
    affine.for %k = 0 to 64 {
      walrus.dma_copy %a[:, %k, :], %lhs[%k * 128 +: 128, %m +: 128] : sbuf<128x64x128xbf16>, hbm<8192x4096xbf16>
    }
    affine.for %n = 0 to 8192 step 512 {
      %b = walrus.alloc : sbuf<128x64x512xbf16>
      affine.for %k = 0 to 64 {
        walrus.dma_copy %b[:, %k, :], %rhs[%k * 128 +: 128, %n +: 512] : sbuf<128x64x512xbf16>, hbm<8192x8192xbf16>
      }
      %sum = walrus.alloc : psum<128x512xf32>
      walrus.matmul %sum, %a[:, 0, :], %b[:, 0, :] : psum<128x512xf32>, sbuf<128x64x128xbf16>, sbuf<128x64x512xbf16>
      affine.for %k = 1 to 64 {
        walrus.matmul %sum, %a[:, %k, :], %b[:, %k, :], accumulate
            : psum<128x512xf32>, sbuf<128x64x128xbf16>, sbuf<128x64x512xbf16>
      }
      %result = walrus.alloc : sbuf<128x512xbf16>
      walrus.tensor_copy %result, %sum : sbuf<128x512xbf16>, psum<128x512xf32>
      walrus.dma_copy %out[%m +: 128, %n +: 512], %result : hbm<4096x8192xbf16>, sbuf<128x512xbf16>
    }
  }
  return
}
