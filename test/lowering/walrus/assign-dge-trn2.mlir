// RUN: walrus-opt %s --walrus-assign-dge=verify | FileCheck %s --check-prefixes=CHECK,ON
// RUN: walrus-opt %s --floe-set-target="target=trn2 dge-levels=io" --walrus-assign-dge \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OFF
// Hardware DGE needs no GpSimd, and with the level `transpose` it also transposes, 16 rows at a time.

module attributes {floe.target = "trn2"} {
  func.func @main(%x: memref<2048x128xbf16, "hbm">) {
    %t = walrus.alloc : sbuf<128x2048xbf16>
    // CHECK: walrus.dma_copy {{.*}} dge_mode = hwdge :
    walrus.dma_copy %t, %x from 0 [128 by 2048, 2048] : sbuf<128x2048xbf16>, hbm<2048x128xbf16>
    // ON: walrus.dma_transpose {{.*}} dge_mode = hwdge
    // OFF: walrus.dma_transpose {{.*}} dge_mode = none
    walrus.dma_transpose %t, %x from 0 [16 by 16384, 128 by 128, 128] : sbuf<128x2048xbf16>, hbm<2048x128xbf16>
    // CHECK: walrus.dma_transpose {{.*}} dge_mode = none
    walrus.dma_transpose %t, %x : sbuf<128x2048xbf16>, hbm<2048x128xbf16>
    return
  }
}
