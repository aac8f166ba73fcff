// RUN: penguin-opt %s --hlo-flatten-tuples | FileCheck %s

!x = tensor<4xf32>
!p = tensor<i1>
!pair = tuple<!x, !stablehlo.token, !x>

// CHECK-LABEL: func.func @main
// CHECK-SAME: (%arg0: tensor<4xf32>, %arg1: tensor<4xf32>, %arg2: tensor<i1>) -> (tensor<4xf32>, tensor<4xf32>)
// CHECK-NEXT: %[[R:.*]]:2 = "stablehlo.if"(%arg2)
// CHECK-NEXT: stablehlo.return %arg0, %arg1
// CHECK: stablehlo.return %arg1, %arg1
// CHECK: return %[[R]]#0, %[[R]]#1
func.func @main(%all: tuple<!pair, tuple<>, !p>) -> !pair {
  %pair = stablehlo.get_tuple_element %all[0] : (tuple<!pair, tuple<>, !p>) -> !pair
  %p = stablehlo.get_tuple_element %all[2] : (tuple<!pair, tuple<>, !p>) -> !p
  %0 = "stablehlo.if"(%p) ({
    stablehlo.return %pair : !pair
  }, {
    %last = stablehlo.get_tuple_element %pair[2] : (!pair) -> !x
    %token = stablehlo.create_token : !stablehlo.token
    %twice = stablehlo.tuple %last, %token, %last : !pair
    stablehlo.return %twice : !pair
  }) : (!p) -> !pair
  return %0 : !pair
}
