// Ops that StableHLO has deprecated for more general ones, and that exporters still print.

include "HloAttributes.td"

class Hlo_LegacyOp<string mnemonic, string doc> : Hlo_VerifiedOp<mnemonic> {
  let summary = doc;
  let results = (outs Hlo_Tensor:$result);
}

def Hlo_BroadcastOp : Hlo_LegacyOp<"broadcast", "Repeat a tensor along new leading dimensions"> {
  let arguments = (ins Hlo_Tensor:$operand, DenseI64ArrayAttr:$broadcast_sizes);
  let assemblyFormat = "$operand `,` `sizes` `=` $broadcast_sizes attr-dict `:` functional-type(operands, results)";
}

def Hlo_DotOp : Hlo_LegacyOp<"dot", "The product of two vectors or matrices"> {
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, OptionalAttr<Hlo_PrecisionsAttr>:$precision_config);
  let assemblyFormat = [{
    $lhs `,` $rhs `` custom<Precisions>($precision_config) attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_EinsumOp : Hlo_LegacyOp<"einsum", "A sum of products, with a letter for each dimension: `ab,bc->ac`"> {
  let arguments = (ins Hlo_Tensor:$lhs, Hlo_Tensor:$rhs, StrAttr:$einsum_config);
  let assemblyFormat = "$lhs `,` $rhs `,` `config` `=` $einsum_config attr-dict `:` functional-type(operands, results)";
}

def Hlo_UnaryEinsumOp : Hlo_LegacyOp<"unary_einsum", "`einsum` of one tensor: `ab->b`"> {
  let arguments = (ins Hlo_Tensor:$operand, StrAttr:$einsum_config);
  let assemblyFormat = "$operand `,` `config` `=` $einsum_config attr-dict `:` functional-type(operands, results)";
}

def Hlo_TorchIndexSelectOp : Hlo_LegacyOp<"torch_index_select", "Pick slices along one dimension by index"> {
  let description = [{ The first `batch_dims` dimensions of `index` follow those of the operand. }];
  let arguments = (ins Hlo_Tensor:$operand, Hlo_IntegerTensor:$index, I64Attr:$dim, I64Attr:$batch_dims);
}
