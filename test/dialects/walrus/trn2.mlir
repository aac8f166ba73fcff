// RUN: walrus-opt %s | walrus-opt --walrus-normalize | FileCheck %s
// RUN: sed 's/"trn2"/"trn1"/' %s | not walrus-opt 2>&1 | FileCheck %s --check-prefix=TRN1
// What only trn2 has comes back unchanged there, and is refused on trn1.

// TRN1: error: {{.*}}trn1 has no `double_row`
module attributes {floe.target = "trn2"} {
  func.func @main(%x: memref<32x32xf32, "hbm"> {walrus.output}) {
    %a = walrus.alloc : sbuf<32x32xf32>
    %b = walrus.alloc : sbuf<32x32xf32>
    %c = walrus.alloc : sbuf<32x1xf32>
    %e = walrus.alloc : sbuf<32x64xf8E4M3>
    %p = walrus.alloc : psum<32x32xf32>
    // CHECK: walrus.matmul %4, %3, %3, double_row :
    walrus.matmul %p, %e, %e, double_row : psum<32x32xf32>, sbuf<32x64xf8E4M3>
    // CHECK: walrus.range_select %0, %4, greater_equal, less, %2, %2, -inf, range_start = 32 :
    walrus.range_select %a, %p, greater_equal, less, %c, %c, -inf, range_start = 32 : sbuf<32x32xf32>, psum<32x32xf32>, sbuf<32x1xf32>
    // CHECK: walrus.sendrecv %1, %0 :
    walrus.sendrecv %b, %a : sbuf<32x32xf32>, sbuf<32x32xf32>
    // CHECK: walrus.core_barrier [%arg0] :
    walrus.core_barrier [%x] : hbm<32x32xf32>
    return
  }
}
