// RUN: walrus-opt %s --walrus-allocate-sbuf=verify --split-input-file --verify-diagnostics | FileCheck %s

// Only two of the three fit, so the one that is needed latest waits in HBM.
// CHECK: walrus.memset %[[A:.*]] as f32, 1.0
// CHECK-NEXT: %[[SLOT:.*]] = walrus.alloc spill : hbm<128x16384xui32>
// CHECK-NEXT: walrus.dma_copy %[[SLOT]], %[[A]]
// CHECK: walrus.tensor_tensor
// CHECK: walrus.dma_copy %[[AGAIN:.*]], %[[SLOT]]
// CHECK-NEXT: walrus.tensor_tensor %[[AGAIN]] as f32
func.func @main() {
  %a = walrus.alloc : sbuf<128x16384xf32>
  %b = walrus.alloc : sbuf<128x16384xf32>
  %c = walrus.alloc : sbuf<128x16384xf32>
  walrus.memset %a, 1.0 : sbuf<128x16384xf32>
  walrus.memset %b, 2.0 : sbuf<128x16384xf32>
  walrus.memset %c, 3.0 : sbuf<128x16384xf32>
  walrus.tensor_tensor %b, %b, %c, add : sbuf<128x16384xf32>, sbuf<128x16384xf32>
  walrus.tensor_tensor %a, %a, %b, add : sbuf<128x16384xf32>, sbuf<128x16384xf32>
  return
}

// -----

// An address that was written by hand is kept, and avoided.
// CHECK: walrus.alloc at 1024 : sbuf<128x64xf32>
// CHECK: walrus.alloc at 0 : sbuf<128x256xf32>
func.func @main() {
  %free = walrus.alloc : sbuf<128x64xf32>
  %placed = walrus.alloc at 0 : sbuf<128x256xf32>
  walrus.memset %free, 1.0 : sbuf<128x64xf32>
  walrus.tensor_copy %placed[:, 0:64], %free : sbuf<128x256xf32>, sbuf<128x64xf32>
  return
}

// -----

func.func @main() {
  %a = walrus.alloc : sbuf<128x32768xf32>
  %b = walrus.alloc : sbuf<128x32768xf32>
  // expected-error @below {{take 262144 bytes of each SBUF partition, which has 180224}}
  // expected-note @below {{use smaller tiles}}
  walrus.tensor_copy %a, %b : sbuf<128x32768xf32>, sbuf<128x32768xf32>
  return
}
