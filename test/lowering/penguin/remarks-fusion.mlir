// RUN: penguin-opt %s --split-input-file --remarks --hlo-pipeline --hlo-to-penguin-pipeline \
// RUN:   --penguin-middle-end-pipeline -o /dev/null 2>&1 | FileCheck %s
// RUN: penguin-opt %s --split-input-file --hlo-pipeline --hlo-to-penguin-pipeline \
// RUN:   --penguin-middle-end-pipeline -o /dev/null 2>&1 | count 0

// CHECK: remark: `reduce` is fused into `subtract`: {{[0-9.]+}} us fused, {{[0-9.]+}} us apart (the limit is {{[0-9.]+}} us)
// CHECK: note: its result is read here
// CHECK-NEXT: stablehlo.subtract
func.func @main(%x: tensor<256x512xf32>) -> tensor<256x512xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<256x512xf32>, tensor<f32>) -> tensor<256xf32>
  %wide = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<256xf32>) -> tensor<256x512xf32>
  %y = stablehlo.subtract %x, %wide : tensor<256x512xf32>
  return %y : tensor<256x512xf32>
}

// -----

// One kernel would leave all but one partition idle.
// CHECK: remark: `reduce` is not fused into `reduce`: {{[0-9.]+}} us fused, {{[0-9.]+}} us apart
func.func @main(%x: tensor<1000000xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<1000000xf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}

// -----

// CHECK: remark: `dot_general` is not fused into `tanh`: its result is also returned
!t = tensor<256x256xbf16>
func.func @main(%a: !t, %b: !t) -> (!t, !t) {
  %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!t, !t) -> !t
  %y = stablehlo.tanh %p : !t
  return %p, %y : !t, !t
}

// -----

// CHECK: remark: `dot_general` is not fused into `tanh` and `exponential`: a sum would be computed twice
!t = tensor<256x256xbf16>
func.func @main(%a: !t, %b: !t) -> (!t, !t) {
  %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!t, !t) -> !t
  %y = stablehlo.tanh %p : !t
  %z = stablehlo.exponential %p : !t
  return %y, %z : !t, !t
}

// -----

// CHECK: remark: `dot_general` is not fused into `dot_general`: the kernel would have 3 matmuls, and the most is 2
// CHECK: remark: `dot_general` stores its result transposed: {{[0-9.]+}} us transposed, {{[0-9.]+}} us as it is
!t = tensor<128x128xbf16>
func.func @main(%a: !t, %b: !t, %c: !t, %d: !t) -> !t {
  %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!t, !t) -> !t
  %q = stablehlo.dot_general %p, %c, contracting_dims = [1] x [0] : (!t, !t) -> !t
  %r = stablehlo.dot_general %q, %d, contracting_dims = [1] x [0] : (!t, !t) -> !t
  return %r : !t
}

// -----

// CHECK: remark: `dot_general` is not fused into `transpose`: the consumer's index into it would not be linear
!t = tensor<96x96xbf16>
func.func @main(%a: !t, %b: !t) -> tensor<144x64xbf16> {
  %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!t, !t) -> !t
  %cut = stablehlo.reshape %p : (!t) -> tensor<64x144xbf16>
  %y = stablehlo.transpose %cut, dims = [1, 0] : (tensor<64x144xbf16>) -> tensor<144x64xbf16>
  return %y : tensor<144x64xbf16>
}

// -----

// CHECK: remark: `dynamic_update_slice` is not fused into `tanh`: it updates part of a tensor
func.func @main(%x: tensor<64xf32>, %part: tensor<8xf32>, %at: tensor<i32>) -> tensor<64xf32> {
  %u = stablehlo.dynamic_update_slice %x, %part, %at : (tensor<64xf32>, tensor<8xf32>, tensor<i32>) -> tensor<64xf32>
  %y = stablehlo.tanh %u : tensor<64xf32>
  return %y : tensor<64xf32>
}

// -----

// CHECK: remark: `tanh` is not fused into {{.*}}: it has 5 consumers, and the most is 4
!t = tensor<64xf32>
func.func @main(%x: !t) -> (!t, !t, !t, !t, !t) {
  %y = stablehlo.tanh %x : !t
  %a = stablehlo.negate %y : !t
  %b = stablehlo.abs %y : !t
  %c = stablehlo.floor %y : !t
  %d = stablehlo.ceil %y : !t
  %e = stablehlo.exponential %y : !t
  return %a, %b, %c, %d, %e : !t, !t, !t, !t, !t
}

// -----

// CHECK: remark: `dot_general` gives each core half of its reduction: {{[0-9.]+}} us halved, {{[0-9.]+}} us whole
module attributes {floe.target = "trn2"} {
  func.func @main(%a: tensor<128x16384xbf16>, %b: tensor<16384x128xbf16>) -> tensor<128x128xbf16> {
    %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : (tensor<128x16384xbf16>, tensor<16384x128xbf16>) -> tensor<128x128xbf16>
    return %p : tensor<128x128xbf16>
  }
}
