// RUN: penguin-opt %s --pass-pipeline='builtin.module(func.func(floe-by-opt-level{skipped-from=skip_middle_end passes={cse,canonicalize{top-down=true}}}))' | FileCheck %s
// One module mixes the members of plane 3: the nested passes run on a function only below the member that skips them.

// CHECK-LABEL: @unset
// CHECK-NEXT: return
func.func @unset() {
  %dead = penguin.empty : tensor<1xf32>
  return
}

// CHECK-LABEL: @below
// CHECK-NEXT: return
func.func @below() attributes {opt_level = "skip_loop_level_transformations"} {
  %dead = penguin.empty : tensor<1xf32>
  return
}

// CHECK-LABEL: @at
// CHECK-NEXT: penguin.empty
func.func @at() attributes {opt_level = "skip_middle_end"} {
  %dead = penguin.empty : tensor<1xf32>
  return
}

// CHECK-LABEL: @above
// CHECK-NEXT: penguin.empty
func.func @above() attributes {opt_level = "skip_allocators"} {
  %dead = penguin.empty : tensor<1xf32>
  return
}

// RUN: not penguin-opt %s --floe-by-opt-level=passes=no-such-pass 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: cannot parse the pipeline: {{.*}}no-such-pass
