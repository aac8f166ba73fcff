// Ops whose meaning is given by a name. `hlo-expand-calls` replaces each.

include "HloAttributes.td"

def Hlo_CustomCallOp : Hlo_Op<"custom_call"> {
  let summary = "An operation that the compiler knows by name";
  let description = [{
    `floe list-operators` lists the names that Floe knows.

    ```mlir
    %y = stablehlo.custom_call @AwsNeuronSoftmax(%x) {backend_config = "1"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs, StrAttr:$call_target_name, OptionalAttr<BoolAttr>:$has_side_effect,
                       OptionalAttr<AnyAttrOf<[StrAttr, DictionaryAttr]>>:$backend_config,
                       OptionalAttr<I32Attr>:$api_version, OptionalAttr<FlatSymbolRefArrayAttr>:$called_computations,
                       OptionalAttr<ArrayAttr>:$operand_layouts, OptionalAttr<ArrayAttr>:$result_layouts,
                       OptionalAttr<ArrayAttr>:$output_operand_aliases);
  let results = (outs Variadic<Hlo_Value>:$outputs);
  let assemblyFormat = [{
    custom<Target>($call_target_name) `(` $inputs `)` attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_CompositeOp : Hlo_Op<"composite"> {
  let summary = "A named operation that means what the function `decomposition` computes";
  let description = [{ Its regions only describe the operation, and are dropped. }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs, StrAttr:$name, OptionalAttr<DictionaryAttr>:$composite_attributes,
                       FlatSymbolRefAttr:$decomposition, OptionalAttr<I32Attr>:$version);
  let results = (outs Variadic<Hlo_Value>:$outputs);
  let regions = (region VariadicRegion<AnyRegion>:$composite_regions);
  let assemblyFormat = [{
    $name $inputs (` ` `(` $composite_regions^ `)`)? attr-dict `:` functional-type(operands, results)
  }];
}
