// RUN: penguin-opt %s --hlo-scan-recurrences --canonicalize | FileCheck %s
// RUN: sed 's/multiply %h, %half/multiply %h, %h/' %s | penguin-opt --hlo-scan-recurrences | FileCheck %s --check-prefix=SQUARED

!rows = tensor<96x8xf32>
!row = tensor<1x8xf32>
!i = tensor<i32>

// A moving average takes all its trips at once. A state that is squared is not linear, and keeps its loop.
// CHECK-LABEL: func.func @moving_average
// CHECK-NOT:     stablehlo.while
// CHECK:         stablehlo.tanh {{.*}}96
// CHECK-NOT:     stablehlo.while
// SQUARED:       stablehlo.while
// SQUARED:       stablehlo.tanh {{.*}} tensor<1x8xf32>
func.func @moving_average(%x: !rows, %start: !row) -> !row {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %end = stablehlo.constant dense<96> : !i
  %half = stablehlo.constant dense<0.5> : !row
  %r:2 = stablehlo.while(%n = %zero, %h = %start) : !i, !row cond {
    %more = stablehlo.compare LT, %n, %end : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %x, %n, %zero, sizes = [1, 8] : (!rows, !i, !i) -> !row
    %term = stablehlo.tanh %row : !row
    %kept = stablehlo.multiply %h, %half : !row
    %next = stablehlo.add %kept, %term : !row
    %count = stablehlo.add %n, %one : !i
    stablehlo.return %count, %next : !i, !row
  }
  return %r#1 : !row
}
