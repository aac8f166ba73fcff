// RUN: floe compile %s -o %t.floe
// RUN: %status 1 floe compile %s --emit nki -o %t.py | FileCheck %s
// An earlier release wrote these forms, so they still compile. AWS's compiler would refuse them.

module attributes {floe.target = "trn2"} {
  func.func @main(%x: memref<32x200xf8E4M3, "hbm">) {
    %e = walrus.alloc : sbuf<32x200xf8E4M3>
    walrus.dma_copy %e, %x : sbuf<32x200xf8E4M3>, hbm<32x200xf8E4M3>
    %sums = walrus.alloc : psum<100x100xf32>
    // CHECK: the halves of `stationary` are 100 elements apart, but `double_row` needs a multiple of 16
    walrus.matmul %sums, %e, %e, double_row : psum<100x100xf32>, sbuf<32x200xf8E4M3>
    %wide = walrus.alloc : psum<32x32xbf16>
    // CHECK: `dst` holds bf16, but must hold f8e4m3
    walrus.transpose %wide, %e[:, 0:32] : psum<32x32xbf16>, sbuf<32x200xf8E4M3>
    %dense = walrus.alloc : psum<32x32xf8E4M3>
    // CHECK: each fp8 takes 16 bits there, so it needs a stride of 2
    walrus.transpose %dense, %e[:, 0:32] : psum<32x32xf8E4M3>, sbuf<32x200xf8E4M3>
    return
  }
}
