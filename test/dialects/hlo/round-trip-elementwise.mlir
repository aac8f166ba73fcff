// This is written as Floe prints it, and must come back the same from generic form and from StableHLO's own printer.
// RUN: grep -v -e '^//' -e '^$' %s > %t
// RUN: penguin-opt %s --mlir-print-op-generic --mlir-print-debuginfo | penguin-opt | grep . | diff %t -
// RUN: %python %S/Inputs/reprint.py < %t | penguin-opt | grep . | diff %t -

module {
  func.func @unary(%arg0: tensor<4xf32>, %arg1: tensor<4xi32>) {
    %0 = stablehlo.abs %arg0 : tensor<4xf32>
    %1 = stablehlo.cbrt %arg0 : tensor<4xf32>
    %2 = stablehlo.ceil %arg0 : tensor<4xf32>
    %3 = stablehlo.cosine %arg0 : tensor<4xf32>
    %4 = stablehlo.exponential_minus_one %arg0 : tensor<4xf32>
    %5 = stablehlo.floor %arg0 : tensor<4xf32>
    %6 = stablehlo.log %arg0 : tensor<4xf32>
    %7 = stablehlo.log_plus_one %arg0 : tensor<4xf32>
    %8 = stablehlo.logistic %arg0 : tensor<4xf32>
    %9 = stablehlo.negate %arg0 : tensor<4xf32>
    %10 = stablehlo.round_nearest_afz %arg0 : tensor<4xf32>
    %11 = stablehlo.round_nearest_even %arg0 : tensor<4xf32>
    %12 = stablehlo.rsqrt %arg0 : tensor<4xf32>
    %13 = stablehlo.sign %arg0 : tensor<4xf32>
    %14 = stablehlo.sine %arg0 : tensor<4xf32>
    %15 = stablehlo.sqrt %arg0 : tensor<4xf32>
    %16 = stablehlo.tan %arg0 : tensor<4xf32>
    %17 = stablehlo.tanh %arg0 : tensor<4xf32>
    %18 = stablehlo.exponential %arg0 {result_accuracy = #stablehlo.result_accuracy<atol = 1.000000e-05, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<4xf32>
    %19 = stablehlo.count_leading_zeros %arg1 : tensor<4xi32>
    %20 = stablehlo.not %arg1 : tensor<4xi32>
    %21 = stablehlo.popcnt %arg1 : tensor<4xi32>
    %22 = stablehlo.is_finite %arg0 : (tensor<4xf32>) -> tensor<4xi1>
    %23 = stablehlo.reduce_precision %arg0, format = e5m10 : tensor<4xf32>
    return
  }
  func.func @conversions(%arg0: tensor<4xf32>, %arg1: tensor<4xcomplex<f32>>) {
    %0 = stablehlo.convert %arg0 : (tensor<4xf32>) -> tensor<4xi32>
    %1 = stablehlo.convert %arg0 : tensor<4xf32>
    %2 = stablehlo.bitcast_convert %arg0 : (tensor<4xf32>) -> tensor<4x2xui16>
    %3 = stablehlo.complex %arg0, %arg0 : tensor<4xcomplex<f32>>
    %4 = stablehlo.real %arg1 : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
    %5 = stablehlo.imag %arg0 : tensor<4xf32>
    %6 = stablehlo.abs %arg1 : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
    return
  }
  func.func @binary(%arg0: tensor<4xf32>, %arg1: tensor<4xi32>, %arg2: tensor<4xi1>, %arg3: tensor<f32>) {
    %0 = stablehlo.add %arg0, %arg0 : tensor<4xf32>
    %1 = stablehlo.atan2 %arg0, %arg0 : tensor<4xf32>
    %2 = stablehlo.divide %arg0, %arg0 : tensor<4xf32>
    %3 = stablehlo.maximum %arg0, %arg0 : tensor<4xf32>
    %4 = stablehlo.minimum %arg0, %arg0 : tensor<4xf32>
    %5 = stablehlo.multiply %arg0, %arg0 : tensor<4xf32>
    %6 = stablehlo.power %arg0, %arg0 : tensor<4xf32>
    %7 = stablehlo.remainder %arg0, %arg0 : tensor<4xf32>
    %8 = stablehlo.subtract %arg0, %arg0 : tensor<4xf32>
    %9 = stablehlo.and %arg1, %arg1 : tensor<4xi32>
    %10 = stablehlo.or %arg1, %arg1 : tensor<4xi32>
    %11 = stablehlo.shift_left %arg1, %arg1 : tensor<4xi32>
    %12 = stablehlo.shift_right_arithmetic %arg1, %arg1 : tensor<4xi32>
    %13 = stablehlo.shift_right_logical %arg1, %arg1 : tensor<4xi32>
    %14 = stablehlo.xor %arg1, %arg1 : tensor<4xi32>
    %15 = stablehlo.compare LT, %arg0, %arg0, TOTALORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
    %16 = stablehlo.compare NE, %arg1, %arg1 : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
    %17 = stablehlo.select %arg2, %arg0, %arg0 : tensor<4xi1>, tensor<4xf32>
    %18 = stablehlo.clamp %arg0, %arg0, %arg0 : tensor<4xf32>
    %19 = stablehlo.clamp %arg3, %arg0, %arg3 : (tensor<f32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %20 = "stablehlo.map"(%arg0, %arg0) <{dimensions = array<i64: 0>}> ({
    ^bb0(%arg4: tensor<f32>, %arg5: tensor<f32>):
      %21 = stablehlo.add %arg4, %arg5 : tensor<f32>
      stablehlo.return %21 : tensor<f32>
    }) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    return
  }
}
