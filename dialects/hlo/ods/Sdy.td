// The `sdy` dialect.

include "HloBase.td"

def Sdy_Dialect : Dialect {
  let name = "sdy";
  let cppNamespace = "::floe::sdy";
  let summary = "The sharding annotations that JAX exports";
  let description = [{
    The part of OpenXLA's Shardy that JAX prints. On one device a sharding says nothing, so
    its attributes are kept as the text that they were written in, and `hlo-expand-calls` drops them.
  }];
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser, ::mlir::Type type) const override;
  }];
}

def Sdy_Text : Attr<CPred<"::llvm::isa<::mlir::OpaqueAttr>($_self)">, "an sdy attribute"> {
  let storageType = "::mlir::OpaqueAttr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}

def Sdy_MeshOp : Op<Sdy_Dialect, "mesh"> {
  let summary = "A named grid of devices";
  let arguments = (ins SymbolNameAttr:$sym_name, Sdy_Text:$mesh);
  let assemblyFormat = [{ $sym_name `=` custom<Text>($mesh, "\"mesh\"", "\"\"") attr-dict }];
}

class Sdy_ShardingOp<string mnemonic, string doc> : Op<Sdy_Dialect, mnemonic, [AllTypesMatch<["input", "result"]>]> {
  let summary = doc;
  let arguments = (ins Hlo_Value:$input, Sdy_Text:$sharding);
  let results = (outs Hlo_Value:$result);
  let assemblyFormat = [{ $input custom<Text>($sharding, "\"sharding\"", "\"\"") attr-dict `:` type($result) }];
}

def Sdy_ShardingConstraintOp : Sdy_ShardingOp<"sharding_constraint", "Say how a tensor is spread over devices">;
def Sdy_ReshardOp : Sdy_ShardingOp<"reshard", "Spread a tensor over devices in another way">;

def Sdy_ShardingGroupOp : Op<Sdy_Dialect, "sharding_group"> {
  let summary = "Say that the tensors of a group are spread alike";
  let arguments = (ins Hlo_Tensor:$input, I64Attr:$group_id);
  let assemblyFormat = "$input `group_id` `` `=` `` $group_id attr-dict `:` type($input)";
}

def Sdy_ManualComputationOp : Op<Sdy_Dialect, "manual_computation", [SingleBlockImplicitTerminator<"ReturnOp">]> {
  let summary = "Run a region on each device's part of the operands";
  let arguments = (ins Variadic<Hlo_Value>:$inputs, Sdy_Text:$in_shardings, Sdy_Text:$out_shardings,
                       Sdy_Text:$manual_axes);
  let results = (outs Variadic<Hlo_Value>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inputs `)`
    `in_shardings` `` `=` `` custom<Text>($in_shardings, "\"sharding_per_value<\"", "\">\"")
    `out_shardings` `` `=` `` custom<Text>($out_shardings, "\"sharding_per_value<\"", "\">\"")
    `manual_axes` `` `=` `` custom<Text>($manual_axes, "\"manual_axes\"", "\"\"")
    custom<Body>($body) attr-dict `:` functional-type(operands, results)
  }];
}

def Sdy_ReturnOp : Op<Sdy_Dialect, "return", [Pure, Terminator, HasParent<"ManualComputationOp">]> {
  let summary = "End a `manual_computation` and give its results";
  let arguments = (ins Variadic<Hlo_Value>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
