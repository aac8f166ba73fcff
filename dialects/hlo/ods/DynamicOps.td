// Ops that take sizes as data. Floe compiles them where the result's type is static, and so gives the sizes.

include "HloAttributes.td"

class Hlo_DynamicOp<string mnemonic, string doc> : Hlo_VerifiedOp<mnemonic> {
  let summary = doc;
  let results = (outs Hlo_Tensor:$result);
}

def Hlo_DynamicReshapeOp : Hlo_DynamicOp<"dynamic_reshape", "`reshape`, with the shape as an operand"> {
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Extents:$output_shape);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Hlo_DynamicBroadcastInDimOp
    : Hlo_DynamicOp<"dynamic_broadcast_in_dim", "`broadcast_in_dim`, with the shape as an operand"> {
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Extents:$output_dimensions, DenseI64ArrayAttr:$broadcast_dimensions,
                       OptionalAttr<DenseI64ArrayAttr>:$known_expanding_dimensions,
                       OptionalAttr<DenseI64ArrayAttr>:$known_nonexpanding_dimensions);
  let assemblyFormat = [{
    $operand `,` $output_dimensions `,` `dims` `=` $broadcast_dimensions attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_DynamicIotaOp : Hlo_DynamicOp<"dynamic_iota", "`iota`, with the shape as an operand"> {
  let arguments = (ins Hlo_Extents:$output_shape, I64Attr:$iota_dimension);
  let results = (outs Hlo_NumberTensor:$result);
  let assemblyFormat = "$output_shape `,` `dim` `=` $iota_dimension attr-dict `:` functional-type(operands, results)";
}

def Hlo_DynamicPadOp : Hlo_DynamicOp<"dynamic_pad", "`pad`, with the amounts as operands"> {
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Tensor:$padding_value, Hlo_Extents:$edge_padding_low,
                       Hlo_Extents:$edge_padding_high, Hlo_Extents:$interior_padding);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Hlo_RealDynamicSliceOp : Hlo_DynamicOp<"real_dynamic_slice", "`slice`, with the ranges as operands"> {
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Extents:$start_indices, Hlo_Extents:$limit_indices,
                       Hlo_Extents:$strides);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Hlo_DynamicGatherOp : Hlo_DynamicOp<"dynamic_gather", "`gather`, with the box's sizes as an operand"> {
  let arguments = (ins Hlo_Tensor:$operand, Hlo_IntegerTensor:$start_indices, Hlo_Extents:$slice_sizes,
                       Hlo_GatherDimensionsAttr:$dimension_numbers, OptionalAttr<BoolAttr>:$indices_are_sorted);
}

def Hlo_DynamicConvOp : Hlo_DynamicOp<"dynamic_conv", "`convolution`, with the padding as an operand"> {
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, Hlo_IntegerTensor:$padding,
                       OptionalAttr<DenseI64ArrayAttr>:$window_strides, OptionalAttr<DenseI64ArrayAttr>:$lhs_dilation,
                       OptionalAttr<DenseI64ArrayAttr>:$rhs_dilation, OptionalAttr<DenseBoolArrayAttr>:$window_reversal,
                       Hlo_ConvDimensionsAttr:$dimension_numbers,
                       ConfinedAttr<I64Attr, [IntPositive]>:$feature_group_count,
                       ConfinedAttr<I64Attr, [IntPositive]>:$batch_group_count,
                       OptionalAttr<Hlo_PrecisionsAttr>:$precision_config);
}

def Hlo_GetDimensionSizeOp : Hlo_DynamicOp<"get_dimension_size", "The size of one dimension"> {
  let arguments = (ins Hlo_Tensor:$operand, I64Attr:$dimension);
  let results = (outs 0DTensorOf<[I32]>:$result);
  let assemblyFormat = "$operand `,` `dim` `=` $dimension attr-dict `:` functional-type(operands, results)";
}

def Hlo_SetDimensionSizeOp : Hlo_DynamicOp<"set_dimension_size", "The operand, with the size of one dimension given"> {
  let arguments = (ins Hlo_Tensor:$operand, 0DTensorOf<[I32]>:$size, I64Attr:$dimension);
  let assemblyFormat = "$operand `,` $size `,` `dim` `=` $dimension attr-dict `:` functional-type(operands, results)";
}
