// A dense layer: tanh(x @ w), summed over each row.
func.func public @main(%x: tensor<40x200xf32>, %w: tensor<200x24xf32>) -> tensor<40xf32> {
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<40x200xf32>, tensor<200x24xf32>) -> tensor<40x24xf32>
  %squashed = stablehlo.tanh %product : tensor<40x24xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%squashed init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<40x24xf32>, tensor<f32>) -> tensor<40xf32>
  return %sums : tensor<40xf32>
}
