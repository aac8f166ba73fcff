// The end-to-end tests hold each decomposition's results against XLA. These show its form, which decides its speed.
// RUN: penguin-opt %s --hlo-decompose --canonicalize | FileCheck %s

!f = tensor<f32>
!i = tensor<i32>
!p = tensor<i1>

// PyTorch/XLA's spelling.
// CHECK-LABEL: func.func @argmax
// CHECK: applies stablehlo.maximum
// CHECK: applies stablehlo.minimum
// CHECK-NOT: reducer
func.func @argmax(%x: tensor<8xf32>) -> !i {
  %iota = stablehlo.iota dim = 0 : tensor<8xi32>
  %least = stablehlo.constant dense<0xFF800000> : !f
  %zero = stablehlo.constant dense<0> : !i
  %0:2 = stablehlo.reduce(%x init: %least), (%iota init: %zero) across dimensions = [0]
      : (tensor<8xf32>, tensor<8xi32>, !f, !i) -> (!f, !i)
  reducer(%a: !f, %b: !f) (%i: !i, %j: !i) {
    %keep = stablehlo.compare GE, %a, %b : (!f, !f) -> !p
    %tie = stablehlo.compare EQ, %a, %b : (!f, !f) -> !p
    %value = stablehlo.select %keep, %a, %b : !p, !f
    %index = stablehlo.select %keep, %i, %j : !p, !i
    %first = stablehlo.minimum %i, %j : !i
    %chosen = stablehlo.select %tie, %first, %index : !p, !i
    stablehlo.return %value, %chosen : !f, !i
  }
  return %0#1 : !i
}

// This one finds the last of equal elements, so it is no argmax.
// CHECK-LABEL: func.func @last_maximum
// CHECK: reducer
func.func @last_maximum(%x: tensor<8xf32>) -> !i {
  %iota = stablehlo.iota dim = 0 : tensor<8xi32>
  %least = stablehlo.constant dense<0xFF800000> : !f
  %zero = stablehlo.constant dense<0> : !i
  %0:2 = stablehlo.reduce(%x init: %least), (%iota init: %zero) across dimensions = [0]
      : (tensor<8xf32>, tensor<8xi32>, !f, !i) -> (!f, !i)
  reducer(%a: !f, %b: !f) (%i: !i, %j: !i) {
    %keep = stablehlo.compare GT, %a, %b : (!f, !f) -> !p
    %value = stablehlo.select %keep, %a, %b : !p, !f
    %index = stablehlo.select %keep, %i, %j : !p, !i
    stablehlo.return %value, %index : !f, !i
  }
  return %0#1 : !i
}

// A few elements are found by rounds of reductions.
// CHECK-LABEL: func.func @top_two
// CHECK-NOT: stablehlo.sort
func.func @top_two(%x: tensor<99xf32>) -> tensor<2xi32> {
  %0:2 = chlo.top_k(%x, k = 2) : tensor<99xf32> -> (tensor<2xf32>, tensor<2xi32>)
  return %0#1 : tensor<2xi32>
}

// Of a long row, only the groups with the greatest maxima are sorted.
// CHECK-LABEL: func.func @top_fifty
// CHECK: "stablehlo.sort"
// CHECK-NOT: }) {{.*}} -> (tensor<131072xf32>, tensor<131072xi32>)
// CHECK: return
func.func @top_fifty(%x: tensor<131072xf32>) -> tensor<50xi32> {
  %0:2 = chlo.top_k(%x, k = 50) : tensor<131072xf32> -> (tensor<50xf32>, tensor<50xi32>)
  return %0#1 : tensor<50xi32>
}

// CHECK-LABEL: func.func @top_half
// CHECK: "stablehlo.sort"
// CHECK: }) {{.*}} -> (tensor<999xf32>, tensor<999xi32>)
func.func @top_half(%x: tensor<999xf32>) -> tensor<500xi32> {
  %0:2 = chlo.top_k(%x, k = 500) : tensor<999xf32> -> (tensor<500xf32>, tensor<500xi32>)
  return %0#1 : tensor<500xi32>
}

// Windows that do not overlap take two poolings, however large they are.
// CHECK-LABEL: func.func @pooling_gradient
// CHECK-COUNT-2: "stablehlo.reduce_window"
// CHECK-NOT: "stablehlo.reduce_window"
func.func @pooling_gradient(%x: tensor<600xf32>, %gradient: tensor<2xf32>, %zero: !f) -> tensor<600xf32> {
  %0 = "stablehlo.select_and_scatter"(%x, %gradient, %zero) ({ ^bb0(%a: !f, %b: !f):
    %keep = stablehlo.compare GE, %a, %b : (!f, !f) -> !p
    stablehlo.return %keep : !p
  }, { ^bb0(%a: !f, %b: !f):
    %sum = stablehlo.add %a, %b : !f
    stablehlo.return %sum : !f
  }) {window_dimensions = array<i64: 300>, window_strides = array<i64: 300>}
      : (tensor<600xf32>, tensor<2xf32>, !f) -> tensor<600xf32>
  return %0 : tensor<600xf32>
}

// No matrix is as long as the signal.
// CHECK-LABEL: func.func @long_fft
// CHECK-COUNT-2: stablehlo.dot_general {{.*}} -> tensor<64x64xcomplex<f32>>
// CHECK-NOT: stablehlo.dot_general
func.func @long_fft(%z: tensor<4096xcomplex<f32>>) -> tensor<4096xcomplex<f32>> {
  %0 = stablehlo.fft %z, type = FFT, length = [4096] : (tensor<4096xcomplex<f32>>) -> tensor<4096xcomplex<f32>>
  return %0 : tensor<4096xcomplex<f32>>
}
