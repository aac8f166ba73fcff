// Each of two cores loads 416 MiB, 4 KiB to a partition at a time. The addresses keep the loads from being removed.

func.func private @stream(%x: memref<208x4x128x4096xui8, "hbm">) {
  %tiles = walrus.alloc at 0 : sbuf<128x4x4096xui8>
  affine.for %group = 0 to 208 {
    affine.for %i = 0 to 4 {
      walrus.dma_copy %tiles[:, %i, :], %x[%group, %i, :, :] : sbuf<128x4x4096xui8>, hbm<208x4x128x4096xui8>
    }
  }
  return
}

func.func private @second(%x: memref<208x4x128x4096xui8, "hbm">) attributes {walrus.core = 1} {
  call @stream(%x) : (memref<208x4x128x4096xui8, "hbm">) -> ()
  return
}

func.func @main(%x: memref<208x4x128x4096xui8, "hbm">, %y: memref<208x4x128x4096xui8, "hbm">) {
  call @stream(%x) : (memref<208x4x128x4096xui8, "hbm">) -> ()
  call @second(%y) : (memref<208x4x128x4096xui8, "hbm">) -> ()
  return
}
