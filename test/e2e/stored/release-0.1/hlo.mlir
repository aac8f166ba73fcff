// x is doubled until its first element is 8 or more. Then come the sums of tanh(x @ w), rows of x, and a division.
func.func @main(%x: tensor<8x16xf32>, %w: tensor<16x4xf32>, %rows: tensor<3xi32>)
    -> (tensor<8xf32>, tensor<3x16xf32>, tensor<3xi32>) {
  %eight = stablehlo.constant dense<8.0> : tensor<1x1xf32>
  %grown = stablehlo.while(%y = %x) : tensor<8x16xf32> cond {
    %first = stablehlo.slice %y [0:1, 0:1] : (tensor<8x16xf32>) -> tensor<1x1xf32>
    %less = stablehlo.compare LT, %first, %eight : (tensor<1x1xf32>, tensor<1x1xf32>) -> tensor<1x1xi1>
    %more = stablehlo.reshape %less : (tensor<1x1xi1>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %doubled = stablehlo.add %y, %y : tensor<8x16xf32>
    stablehlo.return %doubled : tensor<8x16xf32>
  }
  %product = stablehlo.dot_general %grown, %w, contracting_dims = [1] x [0]
      : (tensor<8x16xf32>, tensor<16x4xf32>) -> tensor<8x4xf32>
  %squashed = stablehlo.tanh %product : tensor<8x4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%squashed init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<8x4xf32>, tensor<f32>) -> tensor<8xf32>
  %picked = "stablehlo.gather"(%x, %rows) <{slice_sizes = array<i64: 1, 16>, dimension_numbers =
      #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}>
      : (tensor<8x16xf32>, tensor<3xi32>) -> tensor<3x16xf32>
  %dividends = stablehlo.constant dense<[2000000011, 77, 5]> : tensor<3xi32>
  %quotients = stablehlo.divide %dividends, %rows : tensor<3xi32>
  return %sums, %picked, %quotients : tensor<8xf32>, tensor<3x16xf32>, tensor<3xi32>
}
