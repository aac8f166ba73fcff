// RUN: penguin-opt %s --split-input-file --hlo-outline-layers | FileCheck %s
// RUN: penguin-opt %s --split-input-file --hlo-outline-layers=factor=2 | FileCheck %s --check-prefix=PAIRS

!x = tensor<4x4xf32>

// The mask is made once and the weights are transposed early, yet each layer gets its own. A constant that differs
// becomes an argument.
// CHECK-LABEL: func.func @repetition
// CHECK-NOT: stablehlo.transpose
// CHECK: %[[A:.*]] = call @layers_0(%arg1, %arg0, %{{.*}}) {no_inline}
// CHECK-NEXT: %[[B:.*]] = call @layers_0(%arg2, %[[A]], %{{.*}}) {no_inline}
// CHECK-NEXT: %[[C:.*]] = call @layers_0(%arg3, %[[B]], %{{.*}}) {no_inline}
// CHECK-NEXT: stablehlo.negate %[[C]]
// CHECK: func.func private @layers_0
// CHECK-NEXT: stablehlo.transpose
// CHECK-NEXT: stablehlo.dot
// CHECK-NEXT: stablehlo.iota

// PAIRS-LABEL: func.func @repetition
// PAIRS: call @layers_0(%arg1, %arg0, %arg2)
// PAIRS-NEXT: call @layers_1(%arg3, %{{.*}})
func.func @repetition(%x: !x, %u: !x, %v: !x, %w: !x) -> !x {
  %one = stablehlo.constant dense<1.0> : !x
  %two = stablehlo.constant dense<2.0> : !x
  %wt = stablehlo.transpose %w, dims = [1, 0] : (!x) -> !x
  %vt = stablehlo.transpose %v, dims = [1, 0] : (!x) -> !x
  %ut = stablehlo.transpose %u, dims = [1, 0] : (!x) -> !x
  %0 = stablehlo.dot %x, %ut : (!x, !x) -> !x
  %mask = stablehlo.iota dim = 0 : !x
  %1 = stablehlo.clamp %one, %0, %mask : !x
  %2 = stablehlo.dot %1, %vt : (!x, !x) -> !x
  %3 = stablehlo.clamp %two, %2, %mask : !x
  %4 = stablehlo.dot %3, %wt : (!x, !x) -> !x
  %5 = stablehlo.clamp %one, %4, %mask : !x
  %6 = stablehlo.negate %5 : !x
  return %6 : !x
}

// -----

!x = tensor<4x4xf32>

// The second layer looks like the first op by op, but adds another value, so they must not share a function.
// CHECK-LABEL: func.func @other_wiring
// CHECK-NEXT: call @layers_0
// CHECK-NEXT: call @layers_1
func.func @other_wiring(%x: !x, %w: !x) -> !x {
  %0 = stablehlo.dot %x, %w : (!x, !x) -> !x
  %1 = stablehlo.add %0, %x : !x
  %2 = stablehlo.dot %1, %w : (!x, !x) -> !x
  %3 = stablehlo.add %2, %w : !x
  return %3 : !x
}

// -----

!x = tensor<4x4xf32>

// Projections of one input are not layers.
// CHECK-LABEL: func.func @side_by_side
// CHECK-NOT: call
func.func @side_by_side(%x: !x, %u: !x, %v: !x) -> (!x, !x) {
  %0 = stablehlo.dot %x, %u : (!x, !x) -> !x
  %1 = stablehlo.dot %x, %v : (!x, !x) -> !x
  return %0, %1 : !x, !x
}

// -----

!x = tensor<4x4xf32>

// CHECK-LABEL: func.func @markers
// CHECK-NEXT: call @layers_0
// CHECK-NEXT: stablehlo.abs
// CHECK-NEXT: call @layers_0
// CHECK-NEXT: return
func.func @markers(%x: !x) -> !x {
  %0 = stablehlo.custom_call @"AwsNeuronModuleMarkerStart-Forward"(%x) : (!x) -> !x
  %1 = stablehlo.tanh %0 : !x
  %2 = stablehlo.custom_call @"AwsNeuronModuleMarkerEnd-Forward"(%1) : (!x) -> !x
  %3 = stablehlo.abs %2 : !x
  %4 = stablehlo.custom_call @"AwsNeuronModuleMarkerStart-Forward"(%3) : (!x) -> !x
  %5 = stablehlo.tanh %4 : !x
  %6 = stablehlo.custom_call @"AwsNeuronModuleMarkerEnd-Forward"(%5) : (!x) -> !x
  return %6 : !x
}

// -----

!x = tensor<4x4xf32>

// Callees count by what they compute, and their calls need not be evenly spaced.
// CHECK-LABEL: func.func @calls
// CHECK-NEXT: call @layers_0
// CHECK-NEXT: stablehlo.abs
// CHECK-NEXT: call @layers_0
func.func @calls(%x: !x) -> !x {
  %0 = call @square(%x) : (!x) -> !x
  %1 = stablehlo.abs %0 : !x
  %2 = call @square_again(%1) : (!x) -> !x
  return %2 : !x
}

func.func private @square(%x: !x) -> !x {
  %0 = stablehlo.dot %x, %x : (!x, !x) -> !x
  return %0 : !x
}

func.func private @square_again(%x: !x) -> !x {
  %0 = stablehlo.dot %x, %x : (!x, !x) -> !x
  return %0 : !x
}
