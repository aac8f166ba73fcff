// The product of matmul_tiled.mlir in blocks of M 2048, N 1024 and K 1024, with long rows in every transfer.
// A PSUM group sums one block of K, and Vector adds it to the result in SBUF.

func.func @main(%lhs: memref<8192x4096xbf16, "hbm">, %rhs: memref<8192x8192xbf16, "hbm">,
                %out: memref<4096x8192xbf16, "hbm"> {walrus.output}) {
  affine.for %n = 0 to 8192 step 1024 {
    %result = walrus.alloc : sbuf<128x32x1024xbf16>
    affine.for %i = 0 to 32 {
      walrus.memset %result[:, %i, :], 0.0 : sbuf<128x32x1024xbf16>
    }
    affine.for %k = 0 to 8192 step 1024 {
      %b = walrus.alloc : sbuf<128x8x1024xbf16>
      affine.for %t = 0 to 8 {
        walrus.dma_copy %b[:, %t, :], %rhs[%k + %t * 128 +: 128, %n +: 1024]
            : sbuf<128x8x1024xbf16>, hbm<8192x8192xbf16>
      }
      affine.for %m = 0 to 2 {
        %a = walrus.alloc : sbuf<128x8x2048xbf16>
        affine.for %t = 0 to 8 {
          walrus.dma_copy %a[:, %t, :], %lhs[%k + %t * 128 +: 128, %m * 2048 +: 2048]
              : sbuf<128x8x2048xbf16>, hbm<8192x4096xbf16>
        }
        affine.for %j = 0 to 1024 step 512 {
          affine.for %i = 0 to 16 {
            %sum = walrus.alloc : psum<128x512xf32>
            walrus.matmul %sum, %a[:, 0, %i * 128 +: 128], %b[:, 0, %j +: 512]
                : psum<128x512xf32>, sbuf<128x8x2048xbf16>, sbuf<128x8x1024xbf16>
            affine.for %t = 1 to 8 {
              walrus.matmul %sum, %a[:, %t, %i * 128 +: 128], %b[:, %t, %j +: 512], accumulate
                  : psum<128x512xf32>, sbuf<128x8x2048xbf16>, sbuf<128x8x1024xbf16>
            }
            walrus.tensor_tensor %result[:, %m * 16 + %i, %j +: 512], %result[:, %m * 16 + %i, %j +: 512], %sum, add
                : sbuf<128x32x1024xbf16>, psum<128x512xf32>
          }
        }
      }
    }
    affine.for %i = 0 to 32 {
      walrus.dma_copy %out[%i * 128 +: 128, %n +: 1024], %result[:, %i, :] : hbm<4096x8192xbf16>, sbuf<128x32x1024xbf16>
    }
  }
  return
}
