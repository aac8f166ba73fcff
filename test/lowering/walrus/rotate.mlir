// RUN: walrus-opt %S/Inputs/stream.mlir --walrus-unroll --walrus-allocate-sbuf -o %t
// RUN: FileCheck %s --check-prefix=PACKED < %t
// RUN: walrus-opt %t --walrus-rotate=verify | FileCheck %s
// Packed tightly, each load would wait for the store before it. Rotated, it takes space that has been free for longer.

// PACKED-COUNT-8: walrus.alloc at 0 : sbuf<128x8192xf32> movable

// CHECK: walrus.alloc at 0 :
// CHECK: walrus.alloc at 32768 :
// CHECK: walrus.alloc at 0 :

// RUN: sed 's/ movable//' %t | walrus-opt --walrus-rotate | FileCheck %s --check-prefix=BY-HAND
// BY-HAND-COUNT-8: walrus.alloc at 0 :

// RUN: walrus-opt %S/Inputs/stream.mlir --walrus-unroll --walrus-rotate -o %t
// RUN: FileCheck %s --check-prefix=EARLY --implicit-check-not="alloc at" < %t
// RUN: walrus-opt %t --walrus-allocate-sbuf | FileCheck %s
// Before allocation it places nothing, and leaves the distances for the allocator.
// EARLY: walrus.alloc : sbuf<128x8192xf32> reuse_distance
