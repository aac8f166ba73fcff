// The `stablehlo` dialect, its tensor types and the base of its ops.

#ifndef FLOE_HLO_BASE
#define FLOE_HLO_BASE

include "Floe/Hooks.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Hlo_Dialect : Dialect {
  let name = "stablehlo";
  let cppNamespace = "::floe::hlo";
  let summary = "Whole-tensor ops, as JAX and PyTorch/XLA export them";
  let description = [{
    The ops, their attributes and their syntax are those of OpenXLA's StableHLO, so
    an exported model parses unchanged and StableHLO's tools read what Floe prints.

    The verifiers accept what StableHLO accepts. What is valid but beyond Floe, such
    as a dynamic shape, is left to `hlo-check`, which reports every case in one run.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  // Quantized types must parse, so that `hlo-check` can refuse them by name.
  let dependentDialects = ["::mlir::quant::QuantDialect"];
  let extraClassDeclaration = [{
    std::optional<ParseOpHook>
    getParseOperationHook(llvm::StringRef name) const override;

  private:
    void addHloOps();
  }];
}

def Hlo_Integer : Type<And<[AnyInteger.predicate, Neg<I1.predicate>]>, "integer">;

def Hlo_Tensor : RankedTensorOf<[AnyType]>;
def Hlo_BoolTensor : RankedTensorOf<[I1]>;
def Hlo_IntegerTensor : RankedTensorOf<[Hlo_Integer]>;
def Hlo_BitsTensor : RankedTensorOf<[I1, Hlo_Integer]>;
def Hlo_Extents : 1DTensorOf<[Hlo_Integer, Index]>;
def Hlo_FloatTensor : RankedTensorOf<[AnyFloat]>;
def Hlo_InexactTensor : RankedTensorOf<[AnyFloat, AnyComplex]>;
def Hlo_NumberTensor : RankedTensorOf<[Hlo_Integer, AnyFloat, AnyComplex]>;
def Hlo_SignedTensor : RankedTensorOf<[SignlessIntOfWidths<[2, 4, 8, 16, 32, 64]>, AnyFloat, AnyComplex]>;

def Hlo_Token : TypeDef<Hlo_Dialect, "Token"> {
  let mnemonic = "token";
  let summary = "token";
  let description = [{ Orders side effects, and holds no data. }];
}

def Hlo_Future : TypeDef<Hlo_Dialect, "Future"> {
  let mnemonic = "future";
  let summary = "future";
  let description = [{ Stands for the tensors that an asynchronous op will give. }];
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$types);
  let assemblyFormat = "`<` $types `>`";
}

def Hlo_Value : AnyTypeOf<[Hlo_Tensor, AnyTuple, Hlo_Token]>;

def Hlo_Dims : OptionalArrayRefParameter<"int64_t", "dimensions"> {
  let parser = "::floe::hlo::parseIntegers($_parser)";
  let printer = "::floe::hlo::printIntegers($_printer, $_self)";
}

class Hlo_Enum<string name, string summary, list<string> cases, string namespace = "::floe::hlo">
    : I32Enum<name, summary, !foreach(i, !range(cases), I32EnumCase<cases[i], i>)> {
  let cppNamespace = namespace;
}

defvar Hlo_Directions = ["EQ", "NE", "GE", "GT", "LE", "LT"];
defvar Hlo_Orders = ["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED", "WEAKORDER"];
defvar Hlo_Precisions = ["DEFAULT", "HIGH", "HIGHEST"];

// Upstream's trait alone. Its own record brings type inference, which nothing here needs.
def Hlo_SameType : NativeOpTrait<"SameOperandsAndResultType">;

class Hlo_Op<string mnemonic, list<Trait> traits = []> : Op<Hlo_Dialect, mnemonic, traits>;

// An op whose shape and type constraints are checked in `src/verify`.
class Hlo_VerifiedOp<string mnemonic, list<Trait> traits = []>
    : Hlo_Op<mnemonic, traits # [Pure, VerifiedInRust]>;

#endif
