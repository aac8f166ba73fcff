// The `chlo` dialect.

include "HloBase.td"

def Chlo_Dialect : Dialect {
  let name = "chlo";
  let cppNamespace = "::floe::chlo";
  let summary = "The ops that frameworks export beside StableHLO's";
  let description = [{
    Special functions and `top_k`, under the names and syntax of OpenXLA's CHLO.
  }];
  let extraClassDeclaration = [{
    std::optional<ParseOpHook>
    getParseOperationHook(llvm::StringRef name) const override;
  }];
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

def Chlo_NextAfterOp : Chlo_Op<"next_after", [Hlo_SameType]> {
  let summary = "The float next to `x` in the direction of `y`";
  let arguments = (ins Hlo_FloatTensor:$x, Hlo_FloatTensor:$y);
  let results = (outs Hlo_FloatTensor:$result);
  let assemblyFormat = "$x `,` $y attr-dict `:` type($x) `,` type($y) `->` type($result)";
}

def Chlo_TopKOp : Chlo_Op<"top_k", [VerifiedInRust]> {
  let summary = "The `k` greatest elements along the last dimension, greatest first, and their indices";
  let description = [{
    Floats are ranked in total order. Of equal elements, the one with the lower index comes first.

    ```mlir
    %values, %indices = chlo.top_k(%x, k = 2) : tensor<4x8xf32> -> (tensor<4x2xf32>, tensor<4x2xi32>)
    ```
  }];
  let arguments = (ins Hlo_Tensor:$operand, I64Attr:$k);
  let results = (outs Hlo_Tensor:$values, RankedTensorOf<[I32]>:$indices);
  let assemblyFormat = [{
    `(` $operand `,` `k` `=` $k `)` attr-dict `:` type($operand) `->` `(` type($values) `,` type($indices) `)`
  }];
}
