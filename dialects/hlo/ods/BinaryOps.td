// Elementwise ops of two or three operands.

include "HloAttributes.td"

class Hlo_BinaryOp<string mnemonic, Type tensor, string doc, list<Trait> traits = []>
    : Hlo_Op<mnemonic, traits # [Pure, Hlo_SameType]> {
  let summary = doc;
  let arguments = (ins tensor:$lhs, tensor:$rhs);
  let results = (outs tensor:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` custom<SharedType>(type($lhs), type($rhs), type($result))";
}

def Hlo_AddOp : Hlo_BinaryOp<"add", Hlo_Tensor, "Sum; integers wrap, and booleans are or-ed", [Commutative]>;
def Hlo_SubtractOp : Hlo_BinaryOp<"subtract", Hlo_NumberTensor, "Difference; integers wrap">;
def Hlo_MultiplyOp
    : Hlo_BinaryOp<"multiply", Hlo_Tensor, "Product; integers wrap, and booleans are and-ed", [Commutative]>;
def Hlo_DivideOp : Hlo_BinaryOp<"divide", Hlo_NumberTensor, "Quotient"> {
  let description = [{
    Integers round towards zero. Division by zero sets every bit, and the most negative integer over -1 is itself.
  }];
}
def Hlo_RemainderOp : Hlo_BinaryOp<"remainder", Hlo_NumberTensor, "Remainder, with the sign of `lhs`"> {
  let description = [{ The remainder of an integer by zero is that integer. }];
}
def Hlo_PowerOp : Hlo_BinaryOp<"power", Hlo_NumberTensor, "`lhs` to the power `rhs`"> {
  let description = [{ An integer to a negative power is 0, unless it is 1 or -1. }];
}
def Hlo_Atan2Op : Hlo_BinaryOp<"atan2", Hlo_InexactTensor, "The angle of the point (`rhs`, `lhs`)">;
def Hlo_MaximumOp : Hlo_BinaryOp<"maximum", Hlo_Tensor, "The greater, or NaN if either is", [Commutative]>;
def Hlo_MinimumOp : Hlo_BinaryOp<"minimum", Hlo_Tensor, "The lesser, or NaN if either is", [Commutative]>;

def Hlo_AndOp : Hlo_BinaryOp<"and", Hlo_BitsTensor, "Bitwise and", [Commutative]>;
def Hlo_OrOp : Hlo_BinaryOp<"or", Hlo_BitsTensor, "Bitwise or", [Commutative]>;
def Hlo_XorOp : Hlo_BinaryOp<"xor", Hlo_BitsTensor, "Bitwise exclusive or", [Commutative]>;
def Hlo_ShiftLeftOp : Hlo_BinaryOp<"shift_left", Hlo_IntegerTensor, "Shift left; by the width or more gives 0">;
def Hlo_ShiftRightLogicalOp
    : Hlo_BinaryOp<"shift_right_logical", Hlo_IntegerTensor, "Shift right, filling with zeros, by any amount">;
def Hlo_ShiftRightArithmeticOp
    : Hlo_BinaryOp<"shift_right_arithmetic", Hlo_IntegerTensor, "Shift right, filling with the top bit, by any amount">;

def Hlo_FmaOp : Hlo_Op<"fma", [Pure, Hlo_SameType]> {
  let summary = "`a * b + c`, rounded once";
  let arguments = (ins Hlo_FloatTensor:$a, Hlo_FloatTensor:$b, Hlo_FloatTensor:$c);
  let results = (outs Hlo_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` custom<SharedType>(type($a), type($b), type($c), type($result))";
}

def Hlo_CompareOp : Hlo_VerifiedOp<"compare", [SameOperandsElementType, SameOperandsAndResultShape]> {
  let summary = "Compare elements";
  let description = [{
    Under `FLOAT` a NaN satisfies only `NE`. `TOTALORDER` ranks -NaN, -Inf, ..., -0, +0, ..., Inf, NaN.
    In `WEAKORDER` the zeros are equal, and all NaNs are equal and come last.

    ```mlir
    %less = stablehlo.compare LT, %a, %b, FLOAT : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xi1>
    ```
  }];
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, Hlo_ComparisonDirectionAttr:$comparison_direction,
                       OptionalAttr<Hlo_ComparisonTypeAttr>:$compare_type);
  let results = (outs Hlo_BoolTensor:$result);
  let assemblyFormat = [{
    `` $comparison_direction `,` $lhs `,` $rhs (`,` `` $compare_type^)? attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_SelectOp : Hlo_VerifiedOp<"select"> {
  let summary = "`on_true` where `pred` holds and `on_false` elsewhere; `pred` may be a scalar";
  let arguments = (ins Hlo_BoolTensor:$pred, Hlo_Tensor:$on_true, Hlo_Tensor:$on_false);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = [{
    operands attr-dict `:` custom<SelectTypes>(type($pred), type($on_true), type($on_false), type($result))
  }];
}

def Hlo_ClampOp : Hlo_VerifiedOp<"clamp", [SameOperandsAndResultElementType]> {
  let summary = "`minimum(maximum(operand, min), max)`; either bound may be a scalar";
  let arguments = (ins Hlo_Tensor:$min, Hlo_Tensor:$operand, Hlo_Tensor:$max);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = [{
    operands attr-dict `:` custom<SharedType>(type($min), type($operand), type($max), type($result))
  }];
}

def Hlo_ComplexOp : Hlo_VerifiedOp<"complex", [SameTypeOperands, SameOperandsAndResultShape]> {
  let summary = "The complex number with real part `lhs` and imaginary part `rhs`";
  let arguments = (ins Hlo_FloatTensor:$lhs, Hlo_FloatTensor:$rhs);
  let results = (outs RankedTensorOf<[AnyComplex]>:$result);
  let assemblyFormat = "operands attr-dict `:` custom<ComplexTypes>(type($lhs), type($rhs), type($result))";
}

def Hlo_MapOp : Hlo_VerifiedOp<"map", [SameOperandsAndResultShape]> {
  let summary = "Apply a region to the elements at each place";
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, DenseI64ArrayAttr:$dimensions);
  let results = (outs Hlo_Tensor:$result);
  let regions = (region SizedRegion<1>:$computation);
}
