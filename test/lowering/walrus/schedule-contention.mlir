// RUN: walrus-opt %s --walrus-schedule --split-input-file | FileCheck %s
// The scheduler sees what the simulator will charge for, and does something else meanwhile.

// Vector is on the first bank, so Scalar takes the second first.
// CHECK-LABEL: module @banks
// CHECK:         walrus.tensor_copy
// CHECK:         walrus.activation {{.*}}, square,
// CHECK:         walrus.activation {{.*}}, relu,
module @banks attributes {floe.target = "trn2"} {
  func.func @main() {
    %first = walrus.alloc at 0 : psum<128x512xf32>
    %second = walrus.alloc at 2048 : psum<128x512xf32>
    %a = walrus.alloc at 0 : sbuf<128x512xf32>
    %b = walrus.alloc at 2048 : sbuf<128x512xf32>
    %c = walrus.alloc at 4096 : sbuf<128x512xf32>
    walrus.tensor_copy %a, %first : sbuf<128x512xf32>, psum<128x512xf32>
    walrus.activation %b, relu, %first : sbuf<128x512xf32>, psum<128x512xf32>
    walrus.activation %c, square, %second : sbuf<128x512xf32>, psum<128x512xf32>
    return
  }
}

// -----

// GpSimd holds the bus that a copy needs for its fast mode. A reciprocal does not need it.
// CHECK-LABEL: module @bus
// CHECK:         walrus.iota
// CHECK:         walrus.reciprocal
// CHECK:         walrus.tensor_copy {{.*}}xbf16>
module @bus attributes {floe.target = "trn2"} {
  func.func @main() {
    %i = walrus.alloc at 0 : sbuf<128x512xi32>
    %a = walrus.alloc at 2048 : sbuf<128x512xbf16>
    %b = walrus.alloc at 4096 : sbuf<128x512xbf16>
    %c = walrus.alloc at 6144 : sbuf<128x512xf32>
    %d = walrus.alloc at 8192 : sbuf<128x512xf32>
    walrus.iota %i, [1], [512] : sbuf<128x512xi32>
    walrus.tensor_copy %b, %a : sbuf<128x512xbf16>, sbuf<128x512xbf16>
    walrus.reciprocal %d, %c : sbuf<128x512xf32>, sbuf<128x512xf32>
    return
  }
}

// -----

// A scalar program takes as long as its loops, so the load of its result must not hold up the other transfers.
// CHECK-LABEL: module @scalar
// CHECK:         walrus.scalar_program
// CHECK:         walrus.dma_copy %arg2, %{{.*}} : hbm
// CHECK:         walrus.dma_copy %{{.*}}, %arg1 : sbuf
module @scalar {
  func.func @main(%x: memref<128x64xf32, "hbm">, %y: memref<128x64xf32, "hbm"> {walrus.output},
                  %z: memref<128x64xf32, "hbm"> {walrus.output}) {
    %a = walrus.alloc at 0 : sbuf<128x64xf32>
    %b = walrus.alloc at 256 : sbuf<128x64xf32>
    walrus.scalar_program @copy ins(%x) outs(%y) : hbm<128x64xf32>, hbm<128x64xf32>
    walrus.dma_copy %a, %y : sbuf<128x64xf32>, hbm<128x64xf32>
    walrus.dma_copy %b, %x : sbuf<128x64xf32>, hbm<128x64xf32>
    walrus.dma_copy %z, %b : hbm<128x64xf32>, sbuf<128x64xf32>
    return
  }

  func.func private @copy(%from: memref<8192xf32>, %to: memref<8192xf32> {penguin.out}) {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %count = arith.constant 8192 : index
    scf.for %i = %zero to %count step %one {
      %value = memref.load %from[%i] : memref<8192xf32>
      memref.store %value, %to[%i] : memref<8192xf32>
    }
    return
  }
}
