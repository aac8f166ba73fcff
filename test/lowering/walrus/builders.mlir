// RUN: walrus-opt %s --walrus-build="dry-run optlevel=0" 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=1" 2>&1 | FileCheck %s --check-prefix=PRIMARY
// RUN: walrus-opt %s --walrus-build="dry-run" 2>&1 | FileCheck %s --check-prefix=PRIMARY
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=3" 2>&1 | FileCheck %s --check-prefix=PRIMARY
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=6" 2>&1 | FileCheck %s --check-prefix=SIX
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=7 allocator=lsa" 2>&1 | FileCheck %s --check-prefix=SEVEN
// RUN: walrus-opt %s --walrus-build="dry-run optlevel=8" 2>&1 | FileCheck %s --check-prefix=EIGHT
// RUN: walrus-opt %s --walrus-build="dry-run allocator=lsa" 2>&1 | FileCheck %s --check-prefix=LSA
// RUN: walrus-opt %s --walrus-build="dry-run keep-transfers" 2>&1 | FileCheck %s --check-prefix=KEEP
// RUN: not walrus-opt %s --walrus-build="optlevel=5" 2>&1 | FileCheck %s --check-prefix=REFUSED
// Each builder has its own passes and its own allocator. Level 7 has only one allocator, whatever is asked for.

// ZERO: passes: walrus-unroll, walrus-split-buffers,
// ZERO-SAME: {{^}} walrus-allocate-psum, walrus-allocate-sbuf, walrus-assign-dge, walrus-allocate-hbm{{$}}
// ZERO-NEXT: allocator: first fit

// PRIMARY: passes: walrus-unroll,
// PRIMARY-SAME: {{^}} walrus-merge-transfers, walrus-split-buffers, walrus-forward-loads, walrus-remove-dead-code,
// PRIMARY-SAME: {{^}} walrus-assign-dge, walrus-preschedule,
// PRIMARY-SAME: {{^}} walrus-allocate-psum, walrus-allocate-sbuf, walrus-assign-dge,
// PRIMARY-SAME: {{^}} walrus-rotate, walrus-schedule, walrus-allocate-hbm{{$}}
// PRIMARY-NEXT: allocator: coloring

// SIX: passes: walrus-share-kernels, walrus-unroll,
// SIX-SAME: {{^}} walrus-merge-transfers, walrus-split-buffers, walrus-forward-loads, walrus-remove-dead-code,
// SIX-SAME: {{^}} walrus-assign-dge, walrus-preschedule, walrus-rotate,
// SIX-SAME: {{^}} walrus-allocate-psum, walrus-allocate-sbuf, walrus-assign-dge,
// SIX-SAME: {{^}} walrus-schedule, walrus-allocate-hbm{{$}}
// SIX-NEXT: allocator: loop-aware coloring

// SEVEN: passes: walrus-unroll, walrus-check-in-place,
// SEVEN-SAME: {{^}} walrus-merge-transfers, walrus-split-buffers, walrus-forward-loads, walrus-remove-dead-code,
// SEVEN-SAME: {{^}} walrus-rotate, walrus-allocate-psum, walrus-allocate-sbuf, walrus-assign-dge,
// SEVEN-SAME: {{^}} walrus-schedule, walrus-allocate-hbm{{$}}
// SEVEN-NEXT: allocator: per-space coloring

// EIGHT: passes: walrus-share-kernels, walrus-unroll, walrus-split-buffers, walrus-rotate,
// EIGHT-SAME: {{^}} walrus-allocate-psum, walrus-allocate-sbuf, walrus-assign-dge,
// EIGHT-SAME: {{^}} walrus-schedule, walrus-allocate-hbm{{$}}
// EIGHT-NEXT: allocator: linear scan

// KEEP: passes: walrus-unroll, walrus-split-buffers, walrus-remove-dead-code,
// LSA: allocator: linear scan
// REFUSED: error: option `optlevel` of `walrus-build` cannot be `5`: it must be one of 0, 1, 2, 3, 6, 7, 8
func.func @main() {
  return
}
