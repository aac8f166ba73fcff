// RUN: walrus-opt %s --walrus-assign-dge=verify | FileCheck %s --check-prefixes=CHECK,IO
// RUN: walrus-opt %s --floe-set-target=dge-levels=vector_dynamic_offsets,spill_reload --walrus-assign-dge \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SPILL
// RUN: not walrus-opt %s --floe-set-target=dge-levels=io --walrus-assign-dge 2>&1 | FileCheck %s --check-prefix=REFUSED
// Each level permits its own transfers and no others.

func.func @main(%x: memref<128x1024xf32, "hbm">) {
  %t = walrus.alloc : sbuf<128x1024xf32>
  %rows = walrus.alloc : sbuf<128x1xi32>
  %temporary = walrus.alloc : hbm<128x1024xf32>
  %slot = walrus.alloc spill : hbm<128x1024xf32>
  // IO: walrus.dma_copy %0, %arg0, dge_mode = swdge, engine = gpsimd
  // SPILL: walrus.dma_copy %0, %arg0, dge_mode = none
  walrus.dma_copy %t, %x : sbuf<128x1024xf32>, hbm<128x1024xf32>
  // Issuing this one by DGE would take longer than the transfer.
  // CHECK: walrus.dma_copy {{.*}}[:, 0:4], dge_mode = none
  walrus.dma_copy %t[:, 0:4], %x[:, 0:4] : sbuf<128x1024xf32>, hbm<128x1024xf32>
  // CHECK: walrus.dma_copy {{.*}} dge_mode = none
  walrus.dma_copy %temporary, %t : hbm<128x1024xf32>, sbuf<128x1024xf32>
  // IO: walrus.dma_copy {{.*}} dge_mode = none
  // SPILL: walrus.dma_copy {{.*}} dge_mode = swdge
  walrus.dma_copy %slot, %t : hbm<128x1024xf32>, sbuf<128x1024xf32>
  // CHECK: walrus.dma_copy {{.*}} vector_offset = {{.*}} dge_mode = swdge
  // REFUSED: [[@LINE+1]]:3: error: this transfer depends on data, which needs the DGE level `vector_dynamic_offsets`
  walrus.dma_copy %t, %x from 0 [128 by 0, 1024], vector_offset = %rows, offset_stride = 1024
      : sbuf<128x1024xf32>, hbm<128x1024xf32>, sbuf<128x1xi32>
  return
}
