// RUN: penguin-opt %s --hlo-expand-calls | FileCheck %s --implicit-check-not=sdy. --implicit-check-not=custom_call

!x = tensor<4xbf16>

sdy.mesh @mesh = <["x"=1]>

// CHECK-LABEL: func.func @one_device
// CHECK-NEXT: %[[Y:.*]] = stablehlo.negate %arg0
// CHECK-NEXT: return %[[Y]]
func.func @one_device(%x: !x) -> !x {
  %0 = sdy.sharding_constraint %x <@mesh, [{"x"}]> : !x
  %1 = stablehlo.custom_call @Sharding(%0) : (!x) -> !x
  %2 = sdy.manual_computation(%1) in_shardings=[<@mesh, [{}]>] out_shardings=[<@mesh, [{}]>] manual_axes={} (%y: !x) {
    %3 = stablehlo.negate %y : !x
    sdy.return %3 : !x
  } : (!x) -> !x
  return %2 : !x
}

// CHECK-LABEL: func.func @asynchronous
// CHECK-NEXT: %[[Y:.*]] = "stablehlo.collective_broadcast"(%arg0)
// CHECK-NEXT: stablehlo.negate
// CHECK-NEXT: return %[[Y]]
func.func @asynchronous(%x: !x) -> (!x, !x) {
  %future = "stablehlo.async_start"(%x) ({ ^bb0(%y: !x):
    %0 = "stablehlo.collective_broadcast"(%y) {replica_groups = dense<0> : tensor<1x1xi64>} : (!x) -> !x
    stablehlo.return %0 : !x
  }) : (!x) -> !stablehlo.future<!x>
  %1 = stablehlo.negate %x : !x
  %2 = "stablehlo.async_done"(%future) : (!stablehlo.future<!x>) -> !x
  return %2, %1 : !x, !x
}

// A formula rounds once, as the one instruction that it stands for does.
// CHECK-LABEL: func.func @in_f32
// CHECK-NEXT: %[[X:.*]] = stablehlo.convert %arg0 : (tensor<4xbf16>) -> tensor<4xf32>
// CHECK-NEXT: %[[GATE:.*]] = stablehlo.logistic %[[X]]
// CHECK-NEXT: %[[Y:.*]] = stablehlo.multiply %[[X]], %[[GATE]]
// CHECK-NEXT: stablehlo.convert %[[Y]] : (tensor<4xf32>) -> tensor<4xbf16>
func.func @in_f32(%x: !x) -> !x {
  %0 = stablehlo.custom_call @AwsNeuronSilu(%x) : (!x) -> !x
  return %0 : !x
}

// CHECK-LABEL: func.func @composites
// CHECK-NEXT: call @in_f32(%arg0)
// CHECK-NEXT: chlo.erf
func.func @composites(%x: !x) -> !x {
  %0 = stablehlo.composite "my.silu" %x {decomposition = @in_f32} : (!x) -> !x
  %1 = stablehlo.composite "chlo.erf" %0 {decomposition = @in_f32} : (!x) -> !x
  return %1 : !x
}
