// Control flow, and the tuples and tokens that it may carry.

include "HloBase.td"

def Hlo_ReturnOp : Hlo_VerifiedOp<"return", [Terminator]> {
  let summary = "End a region and give its results";
  let arguments = (ins Variadic<Hlo_Value>:$values);
  let assemblyFormat = "$values attr-dict (`:` type($values)^)?";
}

class Hlo_ControlOp<string mnemonic> : Hlo_Op<mnemonic, [RecursiveMemoryEffects, VerifiedInRust]> {
  let results = (outs Variadic<Hlo_Value>:$outputs);
}

def Hlo_IfOp : Hlo_ControlOp<"if"> {
  let summary = "Run one of two regions";
  let arguments = (ins Hlo_BoolTensor:$pred);
  let regions = (region SizedRegion<1>:$true_branch, SizedRegion<1>:$false_branch);
}

def Hlo_CaseOp : Hlo_ControlOp<"case"> {
  let summary = "Run the region that an index names, or the last if it names none";
  let arguments = (ins RankedTensorOf<[I32]>:$index);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def Hlo_WhileOp : Hlo_ControlOp<"while"> {
  let summary = "Run `body` on the carried tensors for as long as `cond` holds";
  let description = [{
    ```mlir
    %last = stablehlo.while(%i = %first) : tensor<i32>
    cond {
      %more = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = stablehlo.add %i, %step : tensor<i32>
      stablehlo.return %next : tensor<i32>
    }
    ```
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
}

def Hlo_OptimizationBarrierOp : Hlo_VerifiedOp<"optimization_barrier"> {
  let summary = "Pass tensors through unchanged; no HLO pass looks across it";
  let arguments = (ins Variadic<Hlo_Value>:$inputs);
  let results = (outs Variadic<Hlo_Value>:$outputs);
  let assemblyFormat = "attr-dict ($inputs^ `:` custom<PairedTypes>(type($inputs), type($outputs))) : (`(` `)`)?";
}

def Hlo_TupleOp : Hlo_VerifiedOp<"tuple"> {
  let summary = "Hold several values as one";
  let arguments = (ins Variadic<Hlo_Value>:$members);
  let results = (outs AnyTuple:$result);
  let assemblyFormat = "$members attr-dict `:` custom<TupleTypes>(type($members), type($result))";
}

def Hlo_GetTupleElementOp : Hlo_VerifiedOp<"get_tuple_element"> {
  let summary = "One member of a tuple";
  let arguments = (ins AnyTuple:$operand, I32Attr:$index);
  let results = (outs Hlo_Value:$result);
  let assemblyFormat = "$operand `[` $index `]` attr-dict `:` functional-type(operands, results)";
}

def Hlo_CreateTokenOp : Hlo_Op<"create_token", [Pure]> {
  let summary = "A token that waits for nothing";
  let results = (outs Hlo_Token:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Hlo_AfterAllOp : Hlo_Op<"after_all", [Pure]> {
  let summary = "A token that waits for others";
  let arguments = (ins Variadic<Hlo_Token>:$inputs);
  let results = (outs Hlo_Token:$result);
  let assemblyFormat = "$inputs attr-dict `:` custom<TokenTypes>(ref($inputs), type($inputs), type($result))";
}
