// RUN: walrus-opt %s --walrus-build="dry-run optlevel=0" 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=1" 2>&1 | FileCheck %s --check-prefix=PRIMARY
// RUN: walrus-opt %s --walrus-build="dry-run" 2>&1 | FileCheck %s --check-prefix=PRIMARY
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=3" 2>&1 | FileCheck %s --check-prefix=PRIMARY
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=6" 2>&1 | FileCheck %s --check-prefix=SIX
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=7 allocator=lsa" 2>&1 | FileCheck %s --check-prefix=SEVEN
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=8" 2>&1 | FileCheck %s --check-prefix=EIGHT
// RUN: walrus-opt %s --walrus-build="dry-run allocator=lsa" 2>&1 | FileCheck %s --check-prefix=LSA
// RUN: walrus-opt %s --walrus-build="dry-run keep-transfers" 2>&1 | FileCheck %s --check-prefix=KEEP
// RUN: walrus-opt %s --walrus-build="dry-run modular verify max-instructions=9" 2>&1 | FileCheck %s --check-prefix=OPTIONS
// RUN: not walrus-opt %s --walrus-build="optlevel=5" 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not walrus-opt %s --walrus-build="optlevel=7 modular" 2>&1 | FileCheck %s --check-prefix=WHOLE
// Each builder has its own passes and its own allocator. Level 7 has only one allocator, whatever is asked for.

// ZERO: passes: walrus-unroll,walrus-split-buffers,walrus-allocate-psum{allocator=first_fit},
// ZERO-SAME: {{^}}walrus-allocate-sbuf{allocator=first_fit},walrus-assign-dge,walrus-allocate-hbm{{$}}
// ZERO-NEXT: allocator: first_fit

// PRIMARY: passes: walrus-unroll,
// PRIMARY-SAME: {{^}}walrus-merge-transfers,walrus-interleave,
// PRIMARY-SAME: {{^}}walrus-split-buffers,walrus-forward-loads,walrus-remove-dead-code,
// PRIMARY-SAME: {{^}}walrus-assign-dge,walrus-preschedule,
// PRIMARY-SAME: {{^}}walrus-allocate-psum,walrus-allocate-sbuf,walrus-assign-dge,
// PRIMARY-SAME: {{^}}walrus-rotate,walrus-schedule,walrus-allocate-hbm{{$}}
// PRIMARY-NEXT: allocator: coloring

// SIX: passes: walrus-share-kernels,walrus-unroll{loops=double},
// SIX-SAME: {{^}}walrus-merge-transfers,walrus-split-buffers,walrus-forward-loads,walrus-remove-dead-code,
// SIX-SAME: {{^}}walrus-assign-dge,walrus-preschedule{allocator=loop_coloring},walrus-rotate,
// SIX-SAME: {{^}}walrus-allocate-psum{allocator=loop_coloring},walrus-allocate-sbuf{allocator=loop_coloring},
// SIX-SAME: {{^}}walrus-assign-dge,walrus-schedule,walrus-allocate-hbm{{$}}
// SIX-NEXT: allocator: loop_coloring

// SEVEN: passes: walrus-unroll,walrus-check-in-place,
// SEVEN-SAME: {{^}}walrus-merge-transfers,walrus-split-buffers,walrus-forward-loads,walrus-remove-dead-code,
// SEVEN-SAME: {{^}}walrus-rotate,walrus-allocate-psum{allocator=per_space},walrus-allocate-sbuf{allocator=per_space},
// SEVEN-SAME: {{^}}walrus-assign-dge,walrus-schedule,walrus-allocate-hbm{{$}}
// SEVEN-NEXT: allocator: per_space

// EIGHT: passes: walrus-share-kernels,walrus-unroll{loops=keep},walrus-split-buffers,walrus-rotate,
// EIGHT-SAME: {{^}}walrus-allocate-psum{allocator=lsa},walrus-allocate-sbuf{allocator=lsa},
// EIGHT-SAME: {{^}}walrus-assign-dge,walrus-schedule,walrus-allocate-hbm{{$}}
// EIGHT-NEXT: allocator: lsa

// KEEP: passes: walrus-unroll,walrus-interleave,walrus-split-buffers,walrus-remove-dead-code,
// LSA: walrus-allocate-sbuf{allocator=lsa}
// OPTIONS: passes: walrus-unroll{modular max-instructions=9},walrus-merge-transfers{verify},
// REFUSED: error: option `optlevel` of `walrus-build` cannot be `5`: it must be one of 0, 1, 2, 3, 6, 7, 8
// WHOLE: error: level 7 places a whole program, so it refuses the modular flow
func.func @main() {
  return
}
