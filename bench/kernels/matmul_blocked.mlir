// The product of matmul_tiled.mlir, hoisted over blocks of 2 x 2 result tiles. Each tile is still one transfer.
// The right tiles are held one column at a time, since in fp32 two columns do not fit in SBUF.

func.func @main(%lhs: memref<8192x4096xbf16, "hbm">, %rhs: memref<8192x8192xbf16, "hbm">,
                %out: memref<4096x8192xbf16, "hbm"> {walrus.output}) {
  affine.for %m = 0 to 4096 step 256 {
    %a = walrus.alloc : sbuf<128x2x64x128xbf16>
    affine.for %i = 0 to 2 {
      affine.for %k = 0 to 64 {
        walrus.dma_copy %a[:, %i, %k, :], %lhs[%k * 128 +: 128, %m + %i * 128 +: 128]
            : sbuf<128x2x64x128xbf16>, hbm<8192x4096xbf16>
      }
    }
    affine.for %n = 0 to 8192 step 1024 {
      affine.for %j = 0 to 2 {
        %b = walrus.alloc : sbuf<128x64x512xbf16>
        affine.for %k = 0 to 64 {
          walrus.dma_copy %b[:, %k, :], %rhs[%k * 128 +: 128, %n + %j * 512 +: 512]
              : sbuf<128x64x512xbf16>, hbm<8192x8192xbf16>
        }
        affine.for %i = 0 to 2 {
          %sum = walrus.alloc : psum<128x512xf32>
          walrus.matmul %sum, %a[:, %i, 0, :], %b[:, 0, :]
              : psum<128x512xf32>, sbuf<128x2x64x128xbf16>, sbuf<128x64x512xbf16>
          affine.for %k = 1 to 64 {
            walrus.matmul %sum, %a[:, %i, %k, :], %b[:, %k, :], accumulate
                : psum<128x512xf32>, sbuf<128x2x64x128xbf16>, sbuf<128x64x512xbf16>
          }
          %result = walrus.alloc : sbuf<128x512xbf16>
          walrus.tensor_copy %result, %sum : sbuf<128x512xbf16>, psum<128x512xf32>
          walrus.dma_copy %out[%m + %i * 128 +: 128, %n + %j * 512 +: 512], %result
              : hbm<4096x8192xbf16>, sbuf<128x512xbf16>
        }
      }
    }
  }
  return
}
