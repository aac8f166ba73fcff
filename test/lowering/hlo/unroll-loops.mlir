// RUN: penguin-opt %s --hlo-unroll-loops --canonicalize | FileCheck %s

!rows = tensor<96x8xf32>
!row = tensor<1x8xf32>
!i = tensor<i32>

// Two trips of 48 rows each, which move as blocks.
// CHECK-LABEL:    func.func @rows
// CHECK:            stablehlo.while
// CHECK:            stablehlo.dynamic_slice {{.*}} sizes = [48, 8]
// CHECK-NOT:        stablehlo.dynamic_slice
// CHECK-COUNT-48:   stablehlo.tanh
// CHECK-NOT:        stablehlo.tanh
// CHECK:            stablehlo.dynamic_update_slice {{.*}} tensor<48x8xf32>
// CHECK-NOT:        stablehlo.dynamic_update_slice
func.func @rows(%x: !rows, %start: !rows) -> !rows {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %end = stablehlo.constant dense<96> : !i
  %r:2 = stablehlo.while(%n = %zero, %y = %start) : !i, !rows cond {
    %more = stablehlo.compare LT, %n, %end : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %x, %n, %zero, sizes = [1, 8] : (!rows, !i, !i) -> !row
    %new = stablehlo.tanh %row : !row
    %next = stablehlo.dynamic_update_slice %y, %new, %n, %zero : (!rows, !row, !i, !i) -> !rows
    %count = stablehlo.add %n, %one : !i
    stablehlo.return %count, %next : !i, !rows
  }
  return %r#1 : !rows
}

// CHECK-LABEL: func.func @long_trips
// CHECK:         stablehlo.tanh
// CHECK-NOT:     stablehlo.tanh
func.func @long_trips(%x: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %end = stablehlo.constant dense<96> : !i
  %r:2 = stablehlo.while(%n = %zero, %y = %x) : !i, tensor<1024x1024xf32> cond {
    %more = stablehlo.compare LT, %n, %end : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.tanh %y : tensor<1024x1024xf32>
    %count = stablehlo.add %n, %one : !i
    stablehlo.return %count, %next : !i, tensor<1024x1024xf32>
  }
  return %r#1 : tensor<1024x1024xf32>
}

// Each trip would have kernels of its own if the counter became a constant, so the loop stays.
// CHECK-LABEL: func.func @counter_in_tensors
// CHECK:         stablehlo.while
func.func @counter_in_tensors(%x: tensor<8xi32>) -> tensor<8xi32> {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %end = stablehlo.constant dense<64> : !i
  %r:2 = stablehlo.while(%n = %zero, %y = %x) : !i, tensor<8xi32> cond {
    %more = stablehlo.compare LT, %n, %end : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %count = stablehlo.add %n, %one : !i
    %each = stablehlo.broadcast_in_dim %count, dims = [] : (!i) -> tensor<8xi32>
    %next = stablehlo.maximum %y, %each : tensor<8xi32>
    %twice = stablehlo.add %next, %next : tensor<8xi32>
    stablehlo.return %count, %twice : !i, tensor<8xi32>
  }
  return %r#1 : tensor<8xi32>
}
