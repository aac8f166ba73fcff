// The cores swap their halves of x on the chip. The second then hands a result to the first through HBM.
!x = memref<32x64xf32, "hbm">
!narrow = memref<32x64xf8E5M2, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%x: !x, %unused: !narrow, %y: !x {walrus.output}) {
    %handed = walrus.alloc at 1048576 : hbm<32x32xf32>
    %own = walrus.alloc : sbuf<32x32xf32>
    %other = walrus.alloc : sbuf<32x32xf32>
    walrus.dma_copy %own, %x[:, 0:32] : sbuf<32x32xf32>, hbm<32x64xf32>
    walrus.sendrecv %other, %own : sbuf<32x32xf32>, sbuf<32x32xf32>
    walrus.dma_copy %y[:, 0:32], %other : hbm<32x64xf32>, sbuf<32x32xf32>
    walrus.core_barrier [%handed] : hbm<32x32xf32>
    walrus.dma_copy %y[:, 32:64], %handed : hbm<32x64xf32>, hbm<32x32xf32>
    return
  }

  func.func @second(%x: !x, %unused: !narrow, %y: !x {walrus.output}) attributes {walrus.core = 1} {
    %handed = walrus.alloc at 1048576 : hbm<1024xf32>
    %own = walrus.alloc : sbuf<32x32xf32>
    %other = walrus.alloc : sbuf<32x32xf32>
    walrus.dma_copy %own, %x[:, 32:64] : sbuf<32x32xf32>, hbm<32x64xf32>
    walrus.sendrecv %other, %own : sbuf<32x32xf32>, sbuf<32x32xf32>
    walrus.tensor_tensor %own, %own, %other, subtract : sbuf<32x32xf32>, sbuf<32x32xf32>
    walrus.dma_copy %handed, %own : hbm<1024xf32>, sbuf<32x32xf32>
    walrus.core_barrier [%handed] : hbm<1024xf32>
    return
  }
}
