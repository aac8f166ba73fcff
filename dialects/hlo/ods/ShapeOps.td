// Ops that make tensors, or move elements to places known at compile time.

include "HloBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

def Hlo_ConstantOp : Hlo_Op<"constant", [Pure, ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor whose elements are given";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Hlo_IotaOp : Hlo_VerifiedOp<"iota"> {
  let summary = "A tensor whose elements count from 0 along one dimension";
  let arguments = (ins I64Attr:$iota_dimension);
  let results = (outs Hlo_NumberTensor:$result);
  let assemblyFormat = "`dim` `=` $iota_dimension attr-dict `:` type($result)";
}

class Hlo_MoveOp<string mnemonic> : Hlo_VerifiedOp<mnemonic, [SameOperandsAndResultElementType, FoldedInRust]> {
  let results = (outs Hlo_Tensor:$result);
}

def Hlo_ReshapeOp : Hlo_MoveOp<"reshape"> {
  let summary = "The same elements in row-major order, under another shape";
  let arguments = (ins Hlo_Tensor:$operand);
  let assemblyFormat = "$operand attr-dict `:` functional-type(operands, results)";
}

def Hlo_BroadcastInDimOp : Hlo_MoveOp<"broadcast_in_dim"> {
  let summary = "Repeat a tensor along new dimensions, and along those of size 1";
  let description = [{ Dimension `i` of the operand becomes dimension `dims[i]` of the result. }];
  let arguments = (ins Hlo_Tensor:$operand, DenseI64ArrayAttr:$broadcast_dimensions);
  let assemblyFormat = "$operand `,` `dims` `=` $broadcast_dimensions attr-dict `:` functional-type(operands, results)";
}

def Hlo_TransposeOp : Hlo_MoveOp<"transpose"> {
  let summary = "Permute dimensions";
  let description = [{ Dimension `i` of the result is dimension `dims[i]` of the operand. }];
  let arguments = (ins Hlo_Tensor:$operand, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$operand `,` `dims` `=` $permutation attr-dict `:` functional-type(operands, results)";
}

def Hlo_ReverseOp : Hlo_MoveOp<"reverse"> {
  let summary = "Reverse the order of the elements along some dimensions";
  let arguments = (ins Hlo_Tensor:$operand, DenseI64ArrayAttr:$dimensions);
  let assemblyFormat = [{
    $operand `,` `dims` `=` $dimensions attr-dict `:` custom<SharedType>(type($operand), type($result))
  }];
}

def Hlo_SliceOp : Hlo_MoveOp<"slice"> {
  let summary = "A strided box of a tensor";
  let description = [{
    Each dimension has `start:limit` or `start:limit:stride`. The limit is excluded.

    ```mlir
    %y = stablehlo.slice %x [0:4:2, 1:3] : (tensor<4x4xf32>) -> tensor<2x2xf32>
    ```
  }];
  let arguments = (ins Hlo_Tensor:$operand, DenseI64ArrayAttr:$start_indices, DenseI64ArrayAttr:$limit_indices,
                       DenseI64ArrayAttr:$strides);
  let assemblyFormat = [{
    $operand custom<Ranges>($start_indices, $limit_indices, $strides) attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_ConcatenateOp : Hlo_MoveOp<"concatenate"> {
  let summary = "Join tensors end to end along one dimension";
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, I64Attr:$dimension);
  let assemblyFormat = [{
    custom<LeadingOperands>($inputs) `dim` `=` $dimension attr-dict `:` functional-type(operands, results)
  }];
}

def Hlo_PadOp : Hlo_MoveOp<"pad"> {
  let summary = "Put a scalar around and between the elements";
  let description = [{
    `interior` elements go between neighbours, then `low` before and `high` after.
    A negative `low` or `high` cuts elements off instead.
  }];
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Tensor:$padding_value, DenseI64ArrayAttr:$edge_padding_low,
                       DenseI64ArrayAttr:$edge_padding_high, DenseI64ArrayAttr:$interior_padding);
  let assemblyFormat = [{
    $operand `,` $padding_value `,` `low` `=` $edge_padding_low `,` `high` `=` $edge_padding_high `,`
    `interior` `=` $interior_padding attr-dict `:` functional-type(operands, results)
  }];
}
