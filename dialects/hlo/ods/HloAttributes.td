// The attributes of the `stablehlo` dialect.

#ifndef FLOE_HLO_ATTRIBUTES
#define FLOE_HLO_ATTRIBUTES

include "HloBase.td"

def Hlo_ComparisonDirection : Hlo_Enum<"ComparisonDirection", "the relation to test", Hlo_Directions>;
def Hlo_ComparisonType : Hlo_Enum<"ComparisonType", "the order to compare in", Hlo_Orders>;
def Hlo_Precision : Hlo_Enum<"Precision", "the precision asked of a product", Hlo_Precisions>;
def Hlo_FftType : Hlo_Enum<"FftType", "the kind of Fourier transform", ["FFT", "IFFT", "RFFT", "IRFFT"]>;
def Hlo_Transpose : Hlo_Enum<"Transpose", "how to read a matrix", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]>;
def Hlo_RngAlgorithm : Hlo_Enum<"RngAlgorithm", "a generator of random bits", ["DEFAULT", "THREE_FRY", "PHILOX"]>;
def Hlo_RngDistribution : Hlo_Enum<"RngDistribution", "a distribution", ["UNIFORM", "NORMAL"]>;
def Hlo_AccuracyMode
    : Hlo_Enum<"AccuracyMode", "the accuracy asked of a function", ["DEFAULT", "HIGHEST", "TOLERANCE"]>;

def Hlo_ComparisonDirectionAttr : EnumAttr<Hlo_Dialect, Hlo_ComparisonDirection, "comparison_direction">;
def Hlo_ComparisonTypeAttr : EnumAttr<Hlo_Dialect, Hlo_ComparisonType, "comparison_type">;
def Hlo_PrecisionAttr : EnumAttr<Hlo_Dialect, Hlo_Precision, "precision">;
def Hlo_FftTypeAttr : EnumAttr<Hlo_Dialect, Hlo_FftType, "fft_type">;
def Hlo_TransposeAttr : EnumAttr<Hlo_Dialect, Hlo_Transpose, "transpose">;
def Hlo_RngAlgorithmAttr : EnumAttr<Hlo_Dialect, Hlo_RngAlgorithm, "rng_algorithm">;
def Hlo_RngDistributionAttr : EnumAttr<Hlo_Dialect, Hlo_RngDistribution, "rng_distribution">;
def Hlo_AccuracyModeAttr : EnumAttr<Hlo_Dialect, Hlo_AccuracyMode, "result_accuracy_mode"> {
  let assemblyFormat = "`<` $value `>`";
}

def Hlo_PrecisionsAttr : TypedArrayAttrBase<Hlo_PrecisionAttr, "a precision for each operand">;

// Written `#stablehlo.mnemonic<field = value, ...>`, without the fields that have their default.
class Hlo_Record<string name, string attrMnemonic> : AttrDef<Hlo_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Hlo_AllDims : ArrayRefParameter<"int64_t", "a list that is written even if it is empty"> {
  let parser = Hlo_Dims.parser;
  let printer = Hlo_Dims.printer;
}
def Hlo_Dim : DefaultValuedParameter<"int64_t", "0", "a dimension">;
def Hlo_Bool : AttrParameter<"bool", "true or false"> {
  let printer = [{ $_printer << ($_self ? "true" : "false") }];
}
def Hlo_Tolerance : OptionalParameter<"::mlir::FloatAttr", "a tolerance"> {
  let printer = "$_printer.printFloat($_self.getValue())";
}
def Hlo_QualifiedMode : AttrParameter<"AccuracyModeAttr", "an accuracy mode"> {
  let printer = "$_printer.printAttribute($_self)";
}

def Hlo_DotDimensionsAttr : Hlo_Record<"DotDimensions", "dot"> {
  let summary = "The dimensions that `dot_general` pairs up";
  let parameters = (ins Hlo_Dims:$lhs_batching_dimensions, Hlo_Dims:$rhs_batching_dimensions,
                        Hlo_Dims:$lhs_contracting_dimensions, Hlo_Dims:$rhs_contracting_dimensions);
}

def Hlo_GatherDimensionsAttr : Hlo_Record<"GatherDimensions", "gather"> {
  let summary = "The role of each dimension in a `gather`";
  let parameters = (ins Hlo_Dims:$offset_dims, Hlo_Dims:$collapsed_slice_dims, Hlo_Dims:$operand_batching_dims,
                        Hlo_Dims:$start_indices_batching_dims, Hlo_Dims:$start_index_map, Hlo_Dim:$index_vector_dim);
}

def Hlo_ScatterDimensionsAttr : Hlo_Record<"ScatterDimensions", "scatter"> {
  let summary = "The role of each dimension in a `scatter`";
  let parameters = (ins Hlo_Dims:$update_window_dims, Hlo_Dims:$inserted_window_dims, Hlo_Dims:$input_batching_dims,
                        Hlo_Dims:$scatter_indices_batching_dims, Hlo_Dims:$scatter_dims_to_operand_dims,
                        Hlo_Dim:$index_vector_dim);
}

def Hlo_ConvDimensionsAttr : AttrDef<Hlo_Dialect, "ConvDimensions"> {
  let mnemonic = "conv";
  let summary = "The layouts of a convolution's input, kernel and output";
  let description = [{
    `#stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>` labels each dimension: batch, feature,
    the kernel's input and output features, or the number of a spatial dimension.

    It is stored inverted. `input` and `output` list the positions of `b`, `f`, `0`, `1`, ...,
    and `kernel` those of `o`, `i`, `0`, `1`, ...
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$input, ArrayRefParameter<"int64_t">:$kernel,
                        ArrayRefParameter<"int64_t">:$output);
  let hasCustomAssemblyFormat = 1;
}

def Hlo_DotAlgorithmAttr : Hlo_Record<"DotAlgorithm", "dot_algorithm"> {
  let summary = "The least precision that a `dot_general` may use";
  let description = [{
    Floe rounds the operands if this asks for one component of `bf16` or `f16`, and otherwise multiplies them in their
    own type. It accumulates in at least `f32`.
  }];
  let parameters = (ins "::mlir::Type":$lhs_precision_type, "::mlir::Type":$rhs_precision_type,
                        "::mlir::Type":$accumulation_type, "int64_t":$lhs_component_count,
                        "int64_t":$rhs_component_count, "int64_t":$num_primitive_operations,
                        Hlo_Bool:$allow_imprecise_accumulation);
}

def Hlo_ResultAccuracyAttr : Hlo_Record<"ResultAccuracy", "result_accuracy"> {
  let summary = "The accuracy asked of a transcendental function";
  let description = [{
    Floe has one implementation of each function, so this selects nothing.
  }];
  let parameters = (ins Hlo_Tolerance:$atol, Hlo_Tolerance:$rtol, DefaultValuedParameter<"int64_t", "0">:$ulps,
                        Hlo_QualifiedMode:$mode);
}

def Hlo_ChannelHandleAttr : Hlo_Record<"ChannelHandle", "channel_handle"> {
  let summary = "The channel that a collective or a transfer uses";
  let parameters = (ins "int64_t":$handle, "int64_t":$type);
}

def Hlo_MeshAxisAttr : Hlo_Record<"MeshAxis", "mesh_axis"> {
  let summary = "One dimension of a mesh";
  let parameters = (ins StringRefParameter<"a name">:$name, "int64_t":$size);
}

def Hlo_MeshAttr : Hlo_Record<"Mesh", "mesh"> {
  let summary = "A grid of devices";
  let parameters = (ins "::mlir::ArrayAttr":$axes, OptionalParameter<"::mlir::DenseIntElementsAttr">:$device_ids);
}

def Hlo_SubAxisAttr : AttrDef<Hlo_Dialect, "SubAxis"> {
  let mnemonic = "sub_axis_info";
  let summary = "One factor of an axis of a mesh";
  let parameters = (ins "int64_t":$pre_size, "int64_t":$size);
  let assemblyFormat = "`(` $pre_size `)` `` $size";
}

def Hlo_AxisRefAttr : Hlo_Record<"AxisRef", "axis_ref"> {
  let summary = "An axis of a mesh, or a factor of one";
  let parameters = (ins StringRefParameter<"a name">:$name, OptionalParameter<"SubAxisAttr">:$sub_axis_info);
}

def Hlo_MeshGroupsAttr : Hlo_Record<"MeshGroups", "replica_group_mesh_axes"> {
  let summary = "The groups of devices that lie along some axes of a mesh";
  let parameters = (ins "::mlir::Attribute":$mesh, "::mlir::ArrayAttr":$axes);
}

def Hlo_OutputOperandAliasAttr : Hlo_Record<"OutputOperandAlias", "output_operand_alias"> {
  let summary = "A result of a custom call that may share an operand's memory";
  let parameters = (ins Hlo_AllDims:$output_tuple_indices, "int64_t":$operand_index,
                        Hlo_AllDims:$operand_tuple_indices);
}

#endif
