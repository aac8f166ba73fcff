// Loads 250 x 512 floats, takes their exponentials, and stores those.

func.func @main(%x: memref<250x512xf32, "hbm">, %y: memref<250x512xf32, "hbm"> {walrus.output}) {
  affine.for %row = 0 to 250 step 125 {
    %tile = walrus.alloc : sbuf<125x512xf32>
    walrus.dma_copy %tile, %x[%row +: 125, :] : sbuf<125x512xf32>, hbm<250x512xf32>
    walrus.activation %tile, exp, %tile : sbuf<125x512xf32>
    walrus.dma_copy %y[%row +: 125, :], %tile : hbm<250x512xf32>, sbuf<125x512xf32>
  }
  return
}
