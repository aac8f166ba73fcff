// RUN: walrus-opt %s --floe-set-target=target=trn2 --walrus-shard --split-input-file | FileCheck %s

// Of 3 x 4 stores, each core gets 6, so the middle trip of the outer loop is peeled. The second
// does none of the work of the first's trips, but for the load that the peeled trip shares.
// CHECK-LABEL: module @rows
// CHECK:       func.func @main
// CHECK-NEXT:    call @main_core0(%arg0, %arg1)
// CHECK-NEXT:    call @main_core1(%arg0, %arg1)
// CHECK:       func.func private @main_core0
// CHECK:         affine.for %{{.*}} = 0 to 1 {
// CHECK:           affine.for %{{.*}} = 0 to 4 {
// CHECK:         affine.for %{{.*}} = 0 to 2 {
// CHECK:           walrus.dma_copy %arg1[1, %{{.*}}, :, :]
// CHECK:       func.func private @main_core1({{.*}}) attributes {walrus.core = 1 : i64}
// CHECK-NOT:     affine.for
// CHECK:         walrus.dma_copy %{{.*}}, %arg0[1, :, :]
// CHECK-NEXT:    affine.for %[[J:.*]] = 0 to 2 {
// CHECK:           walrus.dma_copy %arg1[1, %[[J]] + 2, :, :]
// CHECK:         affine.for %[[I:.*]] = 0 to 1 {
// CHECK:           walrus.dma_copy %arg1[%[[I]] + 2, %{{.*}}, :, :]
module @rows {
  func.func @main(%x: memref<3x128x4096xf32, "hbm">, %y: memref<3x4x128x4096xf32, "hbm"> {walrus.output}) {
    affine.for %i = 0 to 3 {
      %in = walrus.alloc : sbuf<128x4096xf32>
      walrus.dma_copy %in, %x[%i, :, :] : sbuf<128x4096xf32>, hbm<3x128x4096xf32>
      affine.for %j = 0 to 4 {
        %out = walrus.alloc : sbuf<128x4096xf32>
        walrus.reciprocal %out, %in : sbuf<128x4096xf32>, sbuf<128x4096xf32>
        walrus.dma_copy %y[%i, %j, :, :], %out : hbm<3x4x128x4096xf32>, sbuf<128x4096xf32>
      }
    }
    return
  }
}

// -----

// Each trip needs the one before, so the second core repeats the first's arithmetic, though not its stores.
// CHECK-LABEL: module @carried
// CHECK:       func.func private @main_core1
// CHECK:         affine.for
// CHECK-NEXT:      walrus.tensor_scalar
// CHECK-NEXT:    }
// CHECK-NEXT:    affine.for
// CHECK-NEXT:      walrus.tensor_scalar
// CHECK-NEXT:      walrus.dma_copy
module @carried {
  func.func @main(%y: memref<8x128x4096xf32, "hbm"> {walrus.output}) {
    %count = walrus.alloc : sbuf<128x4096xf32>
    walrus.memset %count, 0.0 : sbuf<128x4096xf32>
    affine.for %i = 0 to 8 {
      walrus.tensor_scalar %count[:, 0], %count[:, 0], add, 1.0 : sbuf<128x4096xf32>
      walrus.dma_copy %y[%i, :, :], %count : hbm<8x128x4096xf32>, sbuf<128x4096xf32>
    }
    return
  }
}

// -----

// These stay whole: one is too small, one is handed its input as its output, and one writes the same bytes twice.
// CHECK-LABEL: module @whole
// CHECK-NOT:   _core1
module @whole {
  func.func @main(%y: memref<8x1048576xf32, "hbm"> {walrus.output}) {
    func.call @small(%y) : (memref<8x1048576xf32, "hbm">) -> ()
    func.call @shift(%y, %y) : (memref<8x1048576xf32, "hbm">, memref<8x1048576xf32, "hbm">) -> ()
    func.call @overwrite(%y) : (memref<8x1048576xf32, "hbm">) -> ()
    return
  }
  func.func private @small(%y: memref<8x1048576xf32, "hbm">) {
    %t = walrus.alloc : sbuf<1x8xf32>
    affine.for %i = 0 to 8 {
      walrus.dma_copy %y[%i, 0:8], %t : hbm<8x1048576xf32>, sbuf<1x8xf32>
    }
    return
  }
  func.func private @shift(%x: memref<8x1048576xf32, "hbm">, %y: memref<8x1048576xf32, "hbm">) {
    affine.for %i = 0 to 7 {
      walrus.dma_copy %y[%i + 1, :], %x[%i, :] : hbm<8x1048576xf32>, hbm<8x1048576xf32>
    }
    return
  }
  func.func private @overwrite(%y: memref<8x1048576xf32, "hbm">) {
    %t = walrus.alloc : sbuf<128x8192xf32>
    affine.for %i = 0 to 8 {
      walrus.dma_copy %y[0, :], %t : hbm<8x1048576xf32>, sbuf<128x8192xf32>
    }
    return
  }
}
