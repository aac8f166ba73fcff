// Loads, computes and stores one tile after another. SBUF holds five of the tiles.
func.func @main(%x: memref<1024x8192xf32, "hbm">, %y: memref<1024x8192xf32, "hbm"> {walrus.output}) {
  affine.for %i = 0 to 8 {
    %t = walrus.alloc : sbuf<128x8192xf32>
    walrus.dma_copy %t, %x[%i * 128 +: 128, :] : sbuf<128x8192xf32>, hbm<1024x8192xf32>
    walrus.reciprocal %t, %t : sbuf<128x8192xf32>
    walrus.dma_copy %y[%i * 128 +: 128, :], %t : hbm<1024x8192xf32>, sbuf<128x8192xf32>
  }
  return
}
