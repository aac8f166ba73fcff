// Ops that fold many elements into one.

include "HloAttributes.td"

def Hlo_ReduceOp : Hlo_VerifiedOp<"reduce", [SameVariadicOperandSize]> {
  let summary = "Fold tensors together along some dimensions";
  let description = [{
    The region takes the accumulators, then the next elements. It may be applied in any order,
    and may work in a wider type than the inputs. A region of one commutative op has a short form.

    ```mlir
    %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
        : (tensor<4x8xf32>, tensor<f32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, Variadic<Hlo_Tensor>:$init_values, DenseI64ArrayAttr:$dimensions);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
}

def Hlo_ReduceWindowOp : Hlo_VerifiedOp<"reduce_window", [SameVariadicOperandSize]> {
  let summary = "Fold each position of a sliding window";
  let description = [{
    The inputs are first dilated and padded with the initial values. The region is that of `reduce`.
    Strides and dilations default to 1, and padding to 0.
  }];
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, Variadic<Hlo_Tensor>:$init_values,
                       DenseI64ArrayAttr:$window_dimensions, OptionalAttr<DenseI64ArrayAttr>:$window_strides,
                       OptionalAttr<DenseI64ArrayAttr>:$base_dilations,
                       OptionalAttr<DenseI64ArrayAttr>:$window_dilations, OptionalAttr<I64ElementsAttr>:$padding);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$body);
}

def Hlo_SelectAndScatterOp : Hlo_VerifiedOp<"select_and_scatter"> {
  let summary = "Send one value to the chosen element of each window: the gradient of a pooling";
  let description = [{
    `select` says whether to keep the first of two elements of `operand`, and never sees padding.
    `source` has an element for each position of the window. `scatter` combines it into the result,
    which starts as `init_value`, at the place that was chosen.
  }];
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Tensor:$source, Hlo_Tensor:$init_value,
                       OptionalAttr<DenseI64ArrayAttr>:$window_dimensions,
                       OptionalAttr<DenseI64ArrayAttr>:$window_strides, OptionalAttr<I64ElementsAttr>:$padding);
  let results = (outs Hlo_Tensor:$result);
  let regions = (region SizedRegion<1>:$select, SizedRegion<1>:$scatter);
}

def Hlo_DotGeneralOp : Hlo_VerifiedOp<"dot_general"> {
  let summary = "A batched matrix product over any dimensions";
  let description = [{
    The result has the batching dimensions, then the other dimensions of `lhs` that are
    not contracted, then those of `rhs`.

    ```mlir
    %c = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1]
        : (tensor<2x3x4xbf16>, tensor<2x4x5xbf16>) -> tensor<2x3x5xf32>
    ```
  }];
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, Hlo_DotDimensionsAttr:$dot_dimension_numbers,
                       OptionalAttr<Hlo_PrecisionsAttr>:$precision_config,
                       OptionalAttr<Hlo_DotAlgorithmAttr>:$algorithm);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` custom<DotDimensions>($dot_dimension_numbers) `` custom<DotOptions>($precision_config, $algorithm)
    attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_ConvolutionOp : Hlo_VerifiedOp<"convolution"> {
  let summary = "The product of a kernel with each position of a sliding window";
  let description = [{
    `lhs` is dilated and padded with zeros. `feature_group_count` splits the input's features, or
    `batch_group_count` its batch, into groups that each make their share of the output's features.

    ```mlir
    %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
        window = {stride = [2], pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x8x4xf32>, tensor<3x4x6xf32>) -> tensor<1x4x6xf32>
    ```
  }];
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, OptionalAttr<DenseI64ArrayAttr>:$window_strides,
                       OptionalAttr<I64ElementsAttr>:$padding, OptionalAttr<DenseI64ArrayAttr>:$lhs_dilation,
                       OptionalAttr<DenseI64ArrayAttr>:$rhs_dilation, OptionalAttr<DenseBoolArrayAttr>:$window_reversal,
                       Hlo_ConvDimensionsAttr:$dimension_numbers,
                       ConfinedAttr<I64Attr, [IntPositive]>:$feature_group_count,
                       ConfinedAttr<I64Attr, [IntPositive]>:$batch_group_count,
                       OptionalAttr<Hlo_PrecisionsAttr>:$precision_config);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = [{
    `(` operands `)` `dim_numbers` `=` custom<ConvDimensions>($dimension_numbers) `,` `window` `=`
    custom<Window>($window_strides, $padding, $lhs_dilation, $rhs_dilation, $window_reversal)
    attr-dict `:` functional-type(operands, results)
  }];
}
