// RUN: penguin-opt %s --split-input-file --floe-set-target="target=trn2 cores=1" --hlo-to-penguin \
// RUN:   --penguin-middle-end-pipeline --penguin-block --penguin-selection-pipeline | FileCheck %s
// RUN: penguin-opt %s --split-input-file --floe-set-target=target=trn1 --hlo-to-penguin \
// RUN:   --penguin-middle-end-pipeline --penguin-block --penguin-selection-pipeline | FileCheck %s --check-prefix=TRN1

// TRN1-NOT: {{double_row|range_select|dma_compute|dma_transpose}}

// Pairs of strips are contracted at once, and what is left over takes ordinary matmuls.
// CHECK-LABEL: func.func @fp8
// CHECK:         walrus.matmul {{.*}}double_row
// CHECK:         walrus.matmul
// CHECK-NOT:     double_row
// CHECK-SAME:    {{$}}
func.func @fp8(%a: tensor<300x128xf8E5M2>, %b: tensor<300x512xf8E5M2>) -> tensor<128x512xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0]
      : (tensor<300x128xf8E5M2>, tensor<300x512xf8E5M2>) -> tensor<128x512xf32>
  return %c : tensor<128x512xf32>
}

// -----

// Tensor has enough to do, so transfers turn the left operand.
// CHECK-LABEL: func.func @turned
// CHECK:         walrus.dma_transpose
// CHECK-NOT:     walrus.transpose
func.func @turned(%a: tensor<2048x2048xbf16>, %b: tensor<2048x1024xbf16>) -> tensor<2048x1024xbf16> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<2048x2048xbf16>, tensor<2048x1024xbf16>) -> tensor<2048x1024xbf16>
  return %c : tensor<2048x1024xbf16>
}

// -----

// CHECK-LABEL: func.func @lengths
// CHECK:         walrus.range_select
func.func @lengths(%x: tensor<128x512xbf16>, %lengths: tensor<128xi16>) -> tensor<128x512xbf16> {
  %positions = stablehlo.iota dim = 1 : tensor<128x512xi32>
  %wide = stablehlo.convert %lengths : (tensor<128xi16>) -> tensor<128xi32>
  %ends = stablehlo.broadcast_in_dim %wide, dims = [0] : (tensor<128xi32>) -> tensor<128x512xi32>
  %kept = stablehlo.compare LT, %positions, %ends : (tensor<128x512xi32>, tensor<128x512xi32>) -> tensor<128x512xi1>
  %fill = stablehlo.constant dense<0xFF80> : tensor<128x512xbf16>
  %y = stablehlo.select %kept, %x, %fill : tensor<128x512xi1>, tensor<128x512xbf16>
  return %y : tensor<128x512xbf16>
}

// -----

// CHECK-LABEL: func.func @scatter_add
// CHECK:         walrus.dma_compute {{.*}}vector_offset
func.func @scatter_add(%table: tensor<1000x256xf32>, %at: tensor<64x1xi32>, %rows: tensor<64x256xf32>)
    -> tensor<1000x256xf32> {
  %y = "stablehlo.scatter"(%table, %at, %rows) <{
    scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
                                                   scatter_dims_to_operand_dims = [0], index_vector_dim = 1>,
    unique_indices = true
  }> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %sum = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<1000x256xf32>, tensor<64x1xi32>, tensor<64x256xf32>) -> tensor<1000x256xf32>
  return %y : tensor<1000x256xf32>
}

// -----

// Vector is the busiest, and the result is too large to stay in SBUF, so the store does some of the last addition.
// CHECK-LABEL: func.func @gated
// CHECK:         walrus.dma_compute
func.func @gated(%x: tensor<8192x4096xbf16>, %gain: tensor<4096xbf16>) -> tensor<8192x4096xbf16> {
  %g = stablehlo.broadcast_in_dim %gain, dims = [1] : (tensor<4096xbf16>) -> tensor<8192x4096xbf16>
  %a = stablehlo.maximum %x, %g : tensor<8192x4096xbf16>
  %b = stablehlo.multiply %a, %x : tensor<8192x4096xbf16>
  %y = stablehlo.add %b, %g : tensor<8192x4096xbf16>
  return %y : tensor<8192x4096xbf16>
}
