// RUN: penguin-opt %s --floe-ignore-opt-level --verify-diagnostics | FileCheck %s
// The attribute goes, but never silently.

// CHECK: func.func @set() {
// expected-warning @+1 {{the eager mode ignores `opt_level = "skip_allocators"` of `@set`}}
func.func @set() attributes {opt_level = "skip_allocators"} {
  return
}

func.func @unset() {
  return
}
