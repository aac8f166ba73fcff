// RUN: walrus-opt %s --walrus-allocate-hbm=verify --split-input-file --verify-diagnostics | FileCheck %s

// A chain of temporaries of 6 GiB fits in 16, because the third takes the space of the first.
// CHECK: %arg0: {{.*}} {walrus.address = 0 : i64}
// CHECK: walrus.alloc at 32 : hbm
// CHECK: walrus.alloc at 6442450976 : hbm
// CHECK: walrus.alloc at 32 : hbm
func.func @main(%x: memref<8xf32, "hbm">) {
  %a = walrus.alloc : hbm<1610612736xf32>
  %b = walrus.alloc : hbm<1610612736xf32>
  %c = walrus.alloc : hbm<1610612736xf32>
  walrus.dma_copy %a[0:8], %x : hbm<1610612736xf32>, hbm<8xf32>
  walrus.dma_copy %b[0:8], %a[0:8] : hbm<1610612736xf32>, hbm<1610612736xf32>
  walrus.dma_copy %c[0:8], %b[0:8] : hbm<1610612736xf32>, hbm<1610612736xf32>
  return
}

// -----

func.func @main() {
  // expected-note @below {{this tensor takes 12000000000 bytes}}
  %a = walrus.alloc : hbm<3000000000xf32>
  // expected-error @below {{no room in HBM for a tensor of 8000000000 bytes: 20000000000 bytes are live here}}
  // expected-note @below {{this tensor takes 8000000000 bytes}}
  // expected-note @below {{use a smaller batch}}
  %b = walrus.alloc : hbm<2000000000xf32>
  walrus.dma_copy %b[0:8], %a[0:8] : hbm<2000000000xf32>, hbm<3000000000xf32>
  return
}

// -----

// A buffer that nothing uses still keeps others from its address.
// CHECK: %arg0: {{.*}} {walrus.address = 4096 : i64}
func.func @main(%x: memref<8xf32, "hbm">) {
  %reserved = walrus.alloc at 0 : hbm<1024xf32>
  return
}
