// A layer unroll factor that finds nothing to share says so, and the compile goes on.
// RUN: %status 0 floe compile %inputs/dense.mlir --layer-unroll-factor 1 -o %t.floe | FileCheck %s
// CHECK: dense.mlir: warning: the layer unroll factor has no effect, since no repeated layers were found

// RUN: %status 0 floe compile %s --layer-unroll-factor 1 -o %t.floe | count 0
!x = tensor<4x4xf32>
func.func @main(%x: !x, %v: !x, %w: !x) -> !x {
  %0 = stablehlo.dot %x, %v : (!x, !x) -> !x
  %1 = stablehlo.tanh %0 : !x
  %2 = stablehlo.dot %1, %w : (!x, !x) -> !x
  %3 = stablehlo.tanh %2 : !x
  return %3 : !x
}
