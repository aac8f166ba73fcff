// RUN: walrus-opt %s --walrus-preschedule=verify | FileCheck %s

// The weights are needed only after the sum, so they move while it runs. The bias of other work need not wait.
// CHECK-LABEL: func.func @main
// CHECK-SAME: (%[[X:[a-z0-9]+]]: {{[^%]*}}%[[W:[a-z0-9]+]]: {{[^%]*}}%[[BIAS:[a-z0-9]+]]:
// CHECK-NOT: %[[W]]
// CHECK: walrus.dma_copy {{.*}}, %[[BIAS]]
// CHECK-NOT: %[[W]]
// CHECK: walrus.all_reduce
// CHECK: walrus.dma_copy {{.*}}, %[[W]]
func.func @main(
  %x: memref<128x512xf32, "hbm">,
  %w: memref<128x512xf32, "hbm">,
  %bias: memref<128x512xf32, "hbm">,
  %y: memref<128x512xf32, "hbm"> {walrus.output},
  %z: memref<128x512xf32, "hbm"> {walrus.output}
) {
  %own = walrus.alloc : sbuf<128x512xf32>
  %sum = walrus.alloc : sbuf<128x512xf32>
  %weights = walrus.alloc : sbuf<128x512xf32>
  %other = walrus.alloc : sbuf<128x512xf32>
  walrus.dma_copy %own, %x : sbuf<128x512xf32>, hbm<128x512xf32>
  walrus.tensor_tensor %own, %own, %own, multiply : sbuf<128x512xf32>
  walrus.all_reduce [%sum], [%own], add, [0, 1] : sbuf<128x512xf32>, sbuf<128x512xf32>
  walrus.dma_copy %weights, %w : sbuf<128x512xf32>, hbm<128x512xf32>
  walrus.tensor_tensor %sum, %sum, %weights, multiply : sbuf<128x512xf32>, sbuf<128x512xf32>
  walrus.dma_copy %y, %sum : hbm<128x512xf32>, sbuf<128x512xf32>
  walrus.dma_copy %other, %bias : sbuf<128x512xf32>, hbm<128x512xf32>
  walrus.dma_copy %z, %other : hbm<128x512xf32>, sbuf<128x512xf32>
  return
}
