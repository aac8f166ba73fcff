// RUN: penguin-opt %s --hlo-assign-levels --inline --symbol-dce | FileCheck %s

!x = tensor<4xf32>

// A callee of the same level is inlined, and one of another stays a call.
// CHECK-LABEL: func.func @main
// CHECK-NEXT: stablehlo.negate
// CHECK-NEXT: call @rough({{.*}}) {no_inline}
func.func @main(%x: !x) -> !x {
  %0 = call @shared(%x) : (!x) -> !x
  %1 = call @rough(%0) : (!x) -> !x
  return %1 : !x
}

// CHECK-LABEL: func.func private @rough
// CHECK-SAME: opt_level = "skip_middle_end"
// CHECK-NEXT: stablehlo.negate
// CHECK-NEXT: call @shared_skip_middle_end
func.func private @rough(%x: !x) -> !x attributes {opt_level = "skip_middle_end"} {
  %0 = call @shared(%x) : (!x) -> !x
  %1 = call @shared(%0) {no_inline} : (!x) -> !x
  return %1 : !x
}

// A function without a level takes its caller's, in a copy if its callers differ.
// CHECK-LABEL: func.func private @shared_skip_middle_end
// CHECK-SAME: opt_level = "skip_middle_end"
func.func private @shared(%x: !x) -> !x {
  %0 = stablehlo.negate %x : !x
  return %0 : !x
}
