// softmax(x @ w) along each row, written by hand. docs/kernels.md walks through it.
//
// The Tensor engine contracts along the partitions, so the kernel takes x transposed: xt is K x M, and w is K x N.

func.func @dense_softmax(%xt: memref<256x1024xbf16, "hbm">, %w: memref<256x512xbf16, "hbm">,
                         %y: memref<1024x512xf32, "hbm"> {walrus.output}) {
  // The weights stay on chip, as two tiles of 128 rows.
  %weights = walrus.alloc : sbuf<128x2x512xbf16>
  affine.for %k = 0 to 2 {
    walrus.dma_copy %weights[:, %k, :], %w[%k * 128 +: 128, :] : sbuf<128x2x512xbf16>, hbm<256x512xbf16>
  }

  affine.for %row = 0 to 1024 step 128 {
    // One transfer fetches both halves of K: partition p gets rows p and p + 128.
    %x = walrus.alloc : sbuf<128x2x128xbf16>
    walrus.dma_copy %x, %xt from %row [128 by 1024, 2 by 131072, 128] : sbuf<128x2x128xbf16>, hbm<256x1024xbf16>

    // The first matmul overwrites PSUM, and the second adds to it.
    %logits = walrus.alloc : psum<128x512xf32>
    walrus.matmul %logits, %x[:, 0, :], %weights[:, 0, :]
        : psum<128x512xf32>, sbuf<128x2x128xbf16>, sbuf<128x2x512xbf16>
    walrus.matmul %logits, %x[:, 1, :], %weights[:, 1, :], accumulate
        : psum<128x512xf32>, sbuf<128x2x128xbf16>, sbuf<128x2x512xbf16>

    // One activation subtracts each row's maximum, takes the exponential, and sums the row.
    %shift = walrus.alloc : sbuf<128x1xf32>
    %sum = walrus.alloc : sbuf<128x1xf32>
    %odds = walrus.alloc : sbuf<128x512xf32>
    walrus.tensor_reduce %shift, maximum, %logits, negate : sbuf<128x1xf32>, psum<128x512xf32>
    walrus.activation %odds, exp, %logits, bias = %shift, reduce_res = %sum, reduce_cmd = reset_reduce
        : sbuf<128x512xf32>, psum<128x512xf32>, sbuf<128x1xf32>, sbuf<128x1xf32>

    walrus.reciprocal %sum, %sum : sbuf<128x1xf32>
    walrus.tensor_scalar %odds, %odds, multiply, %sum : sbuf<128x512xf32>, sbuf<128x1xf32>
    walrus.dma_copy %y[%row +: 128, :], %odds : hbm<1024x512xf32>, sbuf<128x512xf32>
  }
  return
}
