// RUN: walrus-opt %S/Inputs/stream.mlir --walrus-unroll --walrus-preschedule=verify --walrus-allocate-sbuf=verify \
// RUN:   | FileCheck %s --check-prefix=STREAM --implicit-check-not=spill
// Loads run ahead of the stores, but never so far that anything spills.
// STREAM: walrus.dma_copy %{{.*}}, %arg0[0:128, :]
// STREAM: walrus.dma_copy %{{.*}}, %arg0[128:256, :]
// STREAM: walrus.dma_copy %{{.*}}, %arg0[256:384, :]
// STREAM: walrus.dma_copy %arg1[0:128, :]
// STREAM: walrus.dma_copy %{{.*}}, %arg0[640:768, :]

// RUN: walrus-opt %s --walrus-unroll --walrus-preschedule=verify | FileCheck %s
// Activations that share a table go together, since each switch costs a load.
// CHECK-COUNT-3: walrus.activation {{.*}} exp
// CHECK-COUNT-3: walrus.activation {{.*}} sqrt
func.func @main() {
  %t = walrus.alloc : sbuf<128x64xf32>
  walrus.memset %t, 1.0 : sbuf<128x64xf32>
  affine.for %i = 0 to 3 {
    %a = walrus.alloc : sbuf<128x64xf32>
    %b = walrus.alloc : sbuf<128x64xf32>
    walrus.activation %a, exp, %t : sbuf<128x64xf32>, sbuf<128x64xf32>
    walrus.activation %b, sqrt, %t : sbuf<128x64xf32>, sbuf<128x64xf32>
  }
  return
}
