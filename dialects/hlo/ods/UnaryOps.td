// Elementwise ops of one operand.

include "HloAttributes.td"

class Hlo_UnaryOp<string mnemonic, Type tensor, string doc> : Hlo_Op<mnemonic, [Pure, Hlo_SameType]> {
  let summary = doc;
  let arguments = (ins tensor:$operand);
  let results = (outs tensor:$result);
  let assemblyFormat = "$operand attr-dict `:` custom<SharedType>(type($operand), type($result))";
}

class Hlo_TranscendentalOp<string mnemonic, string doc> : Hlo_UnaryOp<mnemonic, Hlo_InexactTensor, doc> {
  let arguments = (ins Hlo_InexactTensor:$operand, OptionalAttr<Hlo_ResultAccuracyAttr>:$result_accuracy);
}

def Hlo_NegateOp : Hlo_UnaryOp<"negate", Hlo_NumberTensor, "Negation; integers wrap">;
def Hlo_SignOp : Hlo_UnaryOp<"sign", Hlo_SignedTensor, "-1 or 1 by sign; zeros and NaN stay as they are">;
def Hlo_NotOp : Hlo_UnaryOp<"not", Hlo_BitsTensor, "Bitwise complement">;
def Hlo_PopcntOp : Hlo_UnaryOp<"popcnt", Hlo_IntegerTensor, "The number of bits that are set">;
def Hlo_CountLeadingZerosOp
    : Hlo_UnaryOp<"count_leading_zeros", Hlo_IntegerTensor, "The number of clear bits above the highest set bit">;
def Hlo_CeilOp : Hlo_UnaryOp<"ceil", Hlo_FloatTensor, "Round up to a whole number">;
def Hlo_FloorOp : Hlo_UnaryOp<"floor", Hlo_FloatTensor, "Round down to a whole number">;
def Hlo_RoundNearestAfzOp
    : Hlo_UnaryOp<"round_nearest_afz", Hlo_FloatTensor, "Round to a whole number, ties away from zero">;
def Hlo_RoundNearestEvenOp
    : Hlo_UnaryOp<"round_nearest_even", Hlo_FloatTensor, "Round to a whole number, ties to even">;

def Hlo_CbrtOp : Hlo_TranscendentalOp<"cbrt", "Cube root">;
def Hlo_CosineOp : Hlo_TranscendentalOp<"cosine", "Cosine">;
def Hlo_Exp2Op : Hlo_TranscendentalOp<"exp2", "`2^x`, exact where `x` is whole">;
def Hlo_ExponentialOp : Hlo_TranscendentalOp<"exponential", "`e^x`">;
def Hlo_ExponentialMinusOneOp : Hlo_TranscendentalOp<"exponential_minus_one", "`e^x - 1`, accurate near zero">;
def Hlo_LogOp : Hlo_TranscendentalOp<"log", "Natural logarithm">;
def Hlo_Log2Op : Hlo_TranscendentalOp<"log2", "Logarithm to base 2, exact for a power of two">;
def Hlo_LogPlusOneOp : Hlo_TranscendentalOp<"log_plus_one", "`log(1 + x)`, accurate near zero">;
def Hlo_LogisticOp : Hlo_TranscendentalOp<"logistic", "`1 / (1 + e^-x)`">;
def Hlo_RsqrtOp : Hlo_TranscendentalOp<"rsqrt", "`1 / sqrt(x)`">;
def Hlo_SineOp : Hlo_TranscendentalOp<"sine", "Sine">;
def Hlo_SqrtOp : Hlo_TranscendentalOp<"sqrt", "Square root">;
def Hlo_TanOp : Hlo_TranscendentalOp<"tan", "Tangent">;
def Hlo_TanhOp : Hlo_TranscendentalOp<"tanh", "Hyperbolic tangent">;

def Hlo_AbsOp : Hlo_VerifiedOp<"abs", [SameOperandsAndResultShape]> {
  let summary = "Absolute value; the most negative integer stays as it is";
  let arguments = (ins Hlo_SignedTensor:$operand);
  let results = (outs Hlo_SignedTensor:$result);
  let assemblyFormat = "$operand attr-dict `:` custom<SharedType>(type($operand), type($result))";
}

def Hlo_IsFiniteOp : Hlo_Op<"is_finite", [Pure, SameOperandsAndResultShape]> {
  let summary = "Whether an element is neither infinite nor NaN";
  let arguments = (ins Hlo_FloatTensor:$operand);
  let results = (outs Hlo_BoolTensor:$result);
  let assemblyFormat = "$operand attr-dict `:` functional-type(operands, results)";
}

def Hlo_ConvertOp : Hlo_Op<"convert", [Pure, SameOperandsAndResultShape, FoldedInRust]> {
  let summary = "Convert each element to another type";
  let description = [{
    A float rounds to nearest even. A float becomes an integer by truncation, saturating,
    and NaN becomes 0. A narrower integer keeps the low bits. Anything but zero is `true`.
  }];
  let arguments = (ins Hlo_Tensor:$operand);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "$operand attr-dict `:` custom<SharedType>(type($operand), type($result))";
}

def Hlo_BitcastConvertOp : Hlo_VerifiedOp<"bitcast_convert", [FoldedInRust]> {
  let summary = "Read the same bits as another element type";
  let description = [{
    If the widths differ, the tensor of narrower elements has one more dimension,
    the last, that runs over the pieces of a wide element from its low bits up.
  }];
  let arguments = (ins Hlo_Tensor:$operand);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "$operand attr-dict `:` functional-type(operands, results)";
}

def Hlo_ReducePrecisionOp : Hlo_Op<"reduce_precision", [Pure, Hlo_SameType]> {
  let summary = "Round to a narrower float format, keeping the type";
  let description = [{
    Rounds to nearest even. What the format's exponent cannot hold becomes an infinity or a zero.

    ```mlir
    %y = stablehlo.reduce_precision %x, format = e5m10 : tensor<8xf32>
    ```
  }];
  let arguments = (ins Hlo_FloatTensor:$operand, ConfinedAttr<I32Attr, [IntPositive]>:$exponent_bits,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$mantissa_bits);
  let results = (outs Hlo_FloatTensor:$result);
  let assemblyFormat = [{
    $operand `,` `format` `=` custom<FloatFormat>($exponent_bits, $mantissa_bits) attr-dict
    `:` custom<SharedType>(type($operand), type($result))
  }];
}

class Hlo_PartOp<string mnemonic, string doc> : Hlo_VerifiedOp<mnemonic, [SameOperandsAndResultShape]> {
  let summary = doc;
  let arguments = (ins Hlo_InexactTensor:$operand);
  let results = (outs Hlo_FloatTensor:$result);
  let assemblyFormat = "$operand attr-dict `:` custom<SharedType>(type($operand), type($result))";
}

def Hlo_RealOp : Hlo_PartOp<"real", "The real part; a float is its own">;
def Hlo_ImagOp : Hlo_PartOp<"imag", "The imaginary part; that of a float is 0">;

class Hlo_QuantizationOp<string mnemonic, string doc> : Hlo_Op<mnemonic, [Pure, SameOperandsAndResultShape]> {
  let summary = doc # "; Floe refuses it";
  let arguments = (ins Hlo_Tensor:$operand);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "$operand attr-dict `:` custom<SharedType>(type($operand), type($result))";
}

def Hlo_UniformQuantizeOp : Hlo_QuantizationOp<"uniform_quantize", "Convert to a quantized type">;
def Hlo_UniformDequantizeOp : Hlo_QuantizationOp<"uniform_dequantize", "Convert from a quantized type">;
