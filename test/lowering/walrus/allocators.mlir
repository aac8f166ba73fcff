// RUN: walrus-opt %s --walrus-allocate-sbuf=allocator=first_fit | FileCheck %s --check-prefix=FIRST-FIT
// RUN: walrus-opt %s --walrus-allocate-sbuf | FileCheck %s --check-prefix=LARGEST-FIRST
// RUN: walrus-opt %s --walrus-allocate-sbuf=allocator=loop_coloring | FileCheck %s --check-prefix=LARGEST-FIRST
// RUN: walrus-opt %s --walrus-allocate-sbuf=allocator=lsa | FileCheck %s --check-prefix=IN-ORDER
// RUN: walrus-opt %s --walrus-allocate-sbuf=allocator=per_space | FileCheck %s --check-prefix=LARGEST-FIRST
// RUN: not walrus-opt %s --walrus-allocate-sbuf=allocator=best 2>&1 | FileCheck %s --check-prefix=REFUSED
// Each allocator runs alone. Colouring takes the largest first, and all but first fit keep the reuse distance.

// FIRST-FIT: walrus.alloc at 0 : sbuf<4x8xf32> movable
// FIRST-FIT: walrus.alloc at 0 : sbuf<4x12xf32> movable
// LARGEST-FIRST: walrus.alloc at 64 : sbuf<4x8xf32> movable
// LARGEST-FIRST: walrus.alloc at 0 : sbuf<4x12xf32> movable
// IN-ORDER: walrus.alloc at 0 : sbuf<4x8xf32> movable
// IN-ORDER: walrus.alloc at 32 : sbuf<4x12xf32> movable
// REFUSED: it must be one of first_fit, coloring, lsa, loop_coloring, per_space
func.func @main() {
  %small = walrus.alloc : sbuf<4x8xf32> reuse_distance 1
  walrus.memset %small, 0.0 : sbuf<4x8xf32>
  %large = walrus.alloc : sbuf<4x12xf32> reuse_distance 1
  walrus.memset %large, 0.0 : sbuf<4x12xf32>
  return
}
