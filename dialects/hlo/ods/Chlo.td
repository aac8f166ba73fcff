// The `chlo` dialect.

include "HloBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

def Chlo_Dialect : Dialect {
  let name = "chlo";
  let cppNamespace = "::floe::chlo";
  let summary = "The ops that frameworks export beside StableHLO's";
  let description = [{
    Special functions, implicit broadcasts and `top_k`, under the names and syntax of OpenXLA's CHLO.
  }];
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    std::optional<ParseOpHook>
    getParseOperationHook(llvm::StringRef name) const override;
  }];
}

def Chlo_Direction : Hlo_Enum<"ComparisonDirection", "the relation to test", Hlo_Directions, "::floe::chlo">;
def Chlo_Order : Hlo_Enum<"ComparisonType", "the order to compare in", Hlo_Orders, "::floe::chlo">;
def Chlo_Precision : Hlo_Enum<"Precision", "the precision asked of a product", Hlo_Precisions, "::floe::chlo">;

def Chlo_DirectionAttr : EnumAttr<Chlo_Dialect, Chlo_Direction, "comparison_direction">;
def Chlo_OrderAttr : EnumAttr<Chlo_Dialect, Chlo_Order, "comparison_type">;
def Chlo_PrecisionAttr : EnumAttr<Chlo_Dialect, Chlo_Precision, "precision">;

def Chlo_RaggedDotDimensionsAttr : AttrDef<Chlo_Dialect, "RaggedDotDimensions"> {
  let mnemonic = "ragged_dot";
  let summary = "The role of each dimension in a `ragged_dot`";
  let parameters = (ins Hlo_Dims:$lhs_batching_dimensions, Hlo_Dims:$rhs_batching_dimensions,
                        Hlo_Dims:$lhs_contracting_dimensions, Hlo_Dims:$rhs_contracting_dimensions,
                        Hlo_Dims:$lhs_ragged_dimensions, Hlo_Dims:$rhs_group_dimensions);
  let assemblyFormat = "`<` struct(params) `>`";
}

class Chlo_Op<string mnemonic, list<Trait> traits> : Op<Chlo_Dialect, mnemonic, traits # [Pure]>;

class Chlo_UnaryOp<string mnemonic, string doc, Type tensor = Hlo_InexactTensor>
    : Chlo_Op<mnemonic, [Hlo_SameType]> {
  let summary = doc;
  let arguments = (ins tensor:$operand);
  let results = (outs tensor:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand) `->` type($result)";
}

def Chlo_AcosOp : Chlo_UnaryOp<"acos", "Inverse cosine">;
def Chlo_AcoshOp : Chlo_UnaryOp<"acosh", "Inverse hyperbolic cosine">;
def Chlo_AsinOp : Chlo_UnaryOp<"asin", "Inverse sine">;
def Chlo_AsinhOp : Chlo_UnaryOp<"asinh", "Inverse hyperbolic sine">;
def Chlo_AtanOp : Chlo_UnaryOp<"atan", "Inverse tangent">;
def Chlo_AtanhOp : Chlo_UnaryOp<"atanh", "Inverse hyperbolic tangent">;
def Chlo_CoshOp : Chlo_UnaryOp<"cosh", "Hyperbolic cosine">;
def Chlo_SinhOp : Chlo_UnaryOp<"sinh", "Hyperbolic sine">;
def Chlo_TanOp : Chlo_UnaryOp<"tan", "Tangent">;
def Chlo_ErfOp : Chlo_UnaryOp<"erf", "The error function", Hlo_FloatTensor>;
def Chlo_ErfcOp : Chlo_UnaryOp<"erfc", "`1 - erf(x)`, accurate for large `x`", Hlo_FloatTensor>;
def Chlo_ErfInvOp : Chlo_UnaryOp<"erf_inv", "The inverse of the error function", Hlo_FloatTensor>;
def Chlo_SquareOp : Chlo_UnaryOp<"square", "`x * x`", Hlo_NumberTensor>;
def Chlo_ConjOp : Chlo_UnaryOp<"conj", "Complex conjugate">;
def Chlo_LgammaOp : Chlo_UnaryOp<"lgamma", "The logarithm of the gamma function's magnitude", Hlo_FloatTensor>;
def Chlo_DigammaOp : Chlo_UnaryOp<"digamma", "The derivative of `lgamma`", Hlo_FloatTensor>;
def Chlo_BesselI1eOp : Chlo_UnaryOp<"bessel_i1e", "The modified Bessel function I1, times `e^-|x|`", Hlo_FloatTensor>;

class Chlo_TestOp<string mnemonic, string doc> : Chlo_Op<mnemonic, [SameOperandsAndResultShape]> {
  let summary = doc;
  let arguments = (ins Hlo_FloatTensor:$operand);
  let results = (outs Hlo_BoolTensor:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand) `->` type($result)";
}

def Chlo_IsInfOp : Chlo_TestOp<"is_inf", "Whether an element is infinite">;
def Chlo_IsNegInfOp : Chlo_TestOp<"is_neg_inf", "Whether an element is minus infinity">;
def Chlo_IsPosInfOp : Chlo_TestOp<"is_pos_inf", "Whether an element is plus infinity">;

class Chlo_BinaryOp<string mnemonic, string doc, Type tensor = Hlo_FloatTensor> : Chlo_Op<mnemonic, [Hlo_SameType]> {
  let summary = doc;
  let arguments = (ins tensor:$x, tensor:$y);
  let results = (outs tensor:$result);
  let assemblyFormat = "$x `,` $y attr-dict `:` type($x) `,` type($y) `->` type($result)";
}

def Chlo_NextAfterOp : Chlo_BinaryOp<"next_after", "The float next to `x` in the direction of `y`">;
def Chlo_PolygammaOp : Chlo_BinaryOp<"polygamma", "Derivative number `x` of `digamma`, at `y`">;
def Chlo_ZetaOp : Chlo_BinaryOp<"zeta", "The Hurwitz zeta function: the sum of `(y + k)^-x` over `k` from 0">;
def Chlo_MulhiOp : Chlo_BinaryOp<"mulhi", "The high half of the double-width product", Hlo_IntegerTensor>;

class Chlo_BroadcastOp<string op, Type tensor, dag attributes = (ins)>
    : Chlo_Op<"broadcast_" # op, [VerifiedInRust]> {
  let summary = "`" # op # "`, after broadcasting the operands to one shape";
  let description = [{
    The operand of lower rank lies along `broadcast_dimensions`, which default to the last ones.
  }];
  let arguments = !con((ins tensor:$lhs, tensor:$rhs, OptionalAttr<DenseI64ArrayAttr>:$broadcast_dimensions),
                       attributes);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Chlo_BroadcastAddOp : Chlo_BroadcastOp<"add", Hlo_Tensor>;
def Chlo_BroadcastSubtractOp : Chlo_BroadcastOp<"subtract", Hlo_NumberTensor>;
def Chlo_BroadcastMultiplyOp : Chlo_BroadcastOp<"multiply", Hlo_Tensor>;
def Chlo_BroadcastDivideOp : Chlo_BroadcastOp<"divide", Hlo_NumberTensor>;
def Chlo_BroadcastRemainderOp : Chlo_BroadcastOp<"remainder", Hlo_NumberTensor>;
def Chlo_BroadcastPowerOp : Chlo_BroadcastOp<"power", Hlo_NumberTensor>;
def Chlo_BroadcastAtan2Op : Chlo_BroadcastOp<"atan2", Hlo_InexactTensor>;
def Chlo_BroadcastMaximumOp : Chlo_BroadcastOp<"maximum", Hlo_Tensor>;
def Chlo_BroadcastMinimumOp : Chlo_BroadcastOp<"minimum", Hlo_Tensor>;
def Chlo_BroadcastAndOp : Chlo_BroadcastOp<"and", Hlo_BitsTensor>;
def Chlo_BroadcastOrOp : Chlo_BroadcastOp<"or", Hlo_BitsTensor>;
def Chlo_BroadcastXorOp : Chlo_BroadcastOp<"xor", Hlo_BitsTensor>;
def Chlo_BroadcastShiftLeftOp : Chlo_BroadcastOp<"shift_left", Hlo_IntegerTensor>;
def Chlo_BroadcastShiftRightLogicalOp : Chlo_BroadcastOp<"shift_right_logical", Hlo_IntegerTensor>;
def Chlo_BroadcastShiftRightArithmeticOp : Chlo_BroadcastOp<"shift_right_arithmetic", Hlo_IntegerTensor>;
def Chlo_BroadcastNextAfterOp : Chlo_BroadcastOp<"next_after", Hlo_FloatTensor>;
def Chlo_BroadcastPolygammaOp : Chlo_BroadcastOp<"polygamma", Hlo_FloatTensor>;
def Chlo_BroadcastZetaOp : Chlo_BroadcastOp<"zeta", Hlo_FloatTensor>;
def Chlo_BroadcastComplexOp : Chlo_BroadcastOp<"complex", Hlo_FloatTensor>;
def Chlo_BroadcastCompareOp : Chlo_BroadcastOp<"compare", Hlo_Tensor,
    (ins Chlo_DirectionAttr:$comparison_direction, OptionalAttr<Chlo_OrderAttr>:$compare_type)>;
def Chlo_BroadcastSelectOp : Chlo_BroadcastOp<"select", Hlo_Tensor> {
  let description = [{ The operands line up at their last dimensions. }];
  let arguments = (ins Hlo_BoolTensor:$pred, Hlo_Tensor:$on_true, Hlo_Tensor:$on_false);
}

def Chlo_ConstantOp : Chlo_Op<"constant", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor whose elements are given";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

def Chlo_ConstantLikeOp : Chlo_Op<"constant_like", [SameOperandsAndResultShape, VerifiedInRust]> {
  let summary = "One number, repeated in the shape of the operand";
  let arguments = (ins TypedAttrInterface:$value, Hlo_Tensor:$operand);
  let results = (outs Hlo_Tensor:$result);
}

def Chlo_TopKOp : Chlo_Op<"top_k", [VerifiedInRust]> {
  let summary = "The `k` greatest elements along the last dimension, greatest first, and their indices";
  let description = [{
    Floats are ranked in total order. Of equal elements, the one with the lower index comes first,
    whatever `is_stable` says.

    ```mlir
    %values, %indices = chlo.top_k(%x, k = 2) : tensor<4x8xf32> -> (tensor<4x2xf32>, tensor<4x2xi32>)
    ```
  }];
  let arguments = (ins Hlo_Tensor:$operand, I64Attr:$k, OptionalAttr<BoolAttr>:$is_stable);
  let results = (outs Hlo_Tensor:$values, RankedTensorOf<[I32]>:$indices);
  let assemblyFormat = [{
    `(` $operand `,` `k` `=` $k (`,` `is_stable` `=` $is_stable^)? `)` attr-dict
    `:` type($operand) `->` `(` type($values) `,` type($indices) `)`
  }];
}

def Chlo_RaggedDotOp : Chlo_Op<"ragged_dot", [VerifiedInRust]> {
  let summary = "`dot_general`, with one dimension of `lhs` cut into groups of run-time sizes";
  let description = [{
    If that dimension is free, each group is multiplied by its own slice of `rhs`. If it is contracted,
    each group has its own sum, in a new first dimension of the result. If it is a batch, groups change nothing.
  }];
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, Hlo_IntegerTensor:$group_sizes,
                       Chlo_RaggedDotDimensionsAttr:$ragged_dot_dimension_numbers,
                       OptionalAttr<TypedArrayAttrBase<Chlo_PrecisionAttr, "precisions">>:$precision_config);
  let results = (outs Hlo_Tensor:$result);
}

def Chlo_ScanOp : Op<Chlo_Dialect, "scan", [AttrSizedOperandSegments, RecursiveMemoryEffects, VerifiedInRust]> {
  let summary = "Run a region on each slice along one dimension, carrying values from one to the next";
  let description = [{
    The region takes a slice of each input and the carried values. It gives a slice of each output and the next
    carried values. The results are the outputs and the last carried values.
  }];
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, Variadic<Hlo_Tensor>:$inits, I64Attr:$dimension,
                       OptionalAttr<I64Attr>:$scan_dim_size, OptionalAttr<BoolAttr>:$is_reverse,
                       OptionalAttr<BoolAttr>:$is_associative);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inputs `)` `inits` `(` $inits `)` `dimension` `` `=` `` $dimension attr-dict-with-keyword $body
    `:` functional-type(operands, results)
  }];
}
