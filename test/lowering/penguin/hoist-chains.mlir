// RUN: floe compile %s --emit penguin -o %t.mlir
// RUN: penguin-opt %t.mlir --penguin-fuse-elementwise --penguin-fuse-rows --penguin-hoist-chains | FileCheck %s

!few = tensor<4x20xf32>
!all = tensor<4x8192xf32>

// Two `lgamma` make a long chain, which needs only an argument. The third needs the product, and stays.
// CHECK:     math.log
// CHECK:     penguin.reduce
// CHECK:     math.log
// CHECK-NOT: penguin.reduce
func.func @main(%x: tensor<4x512xf32>, %w: tensor<512x8192xf32>, %z: !few) -> (!all, !few) {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<4x512xf32>, tensor<512x8192xf32>) -> !all
  %corner = stablehlo.slice %y [0:4, 0:20] : (!all) -> !few
  %once = chlo.lgamma %z : !few -> !few
  %early = chlo.lgamma %once : !few -> !few
  %late = chlo.lgamma %corner : !few -> !few
  %sum = stablehlo.add %early, %late : !few
  return %y, %sum : !all, !few
}
