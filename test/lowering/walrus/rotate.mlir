// RUN: walrus-opt %S/Inputs/stream.mlir --walrus-allocate-sbuf | FileCheck %s --check-prefix=PACKED
// RUN: walrus-opt %S/Inputs/stream.mlir --walrus-rotate | FileCheck %s
// Packed tightly, each load would wait for the store before it. Rotated, it takes space that has rested.

// PACKED-COUNT-8: walrus.alloc at 0 :

// CHECK: walrus.alloc at 0 :
// CHECK: walrus.alloc at 32768 :
// CHECK: walrus.alloc at 0 :
