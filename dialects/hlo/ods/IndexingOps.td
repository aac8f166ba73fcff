// Ops that move elements to places that depend on data.

include "HloAttributes.td"

def Hlo_DynamicSliceOp : Hlo_VerifiedOp<"dynamic_slice"> {
  let summary = "A box of fixed size that starts at run-time indices";
  let description = [{ Each start is clamped so that the box lies inside the operand. }];
  let arguments = (ins Hlo_Tensor:$operand, Variadic<Hlo_IntegerTensor>:$start_indices, DenseI64ArrayAttr:$slice_sizes);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = [{
    $operand `,` custom<LeadingOperands>($start_indices) `sizes` `=` $slice_sizes attr-dict
    `:` functional-type(operands, results)
  }];
}

def Hlo_DynamicUpdateSliceOp : Hlo_VerifiedOp<"dynamic_update_slice"> {
  let summary = "Replace a box that starts at run-time indices";
  let description = [{ Each start is clamped so that the box lies inside the operand. }];
  let arguments = (ins Hlo_Tensor:$operand, Hlo_Tensor:$update, Variadic<Hlo_IntegerTensor>:$start_indices);
  let results = (outs Hlo_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Hlo_GatherOp : Hlo_VerifiedOp<"gather"> {
  let summary = "Collect one box of the operand for each index vector";
  let description = [{
    `start_indices` holds vectors along `index_vector_dim`. Entry `k` of a vector is the box's start
    in dimension `start_index_map[k]`, clamped so that the box lies inside the operand.

    The result's `offset_dims` run over the box, less its collapsed and batching dimensions, which
    have size 1. Its other dimensions run over the vectors. An operand batching dimension follows
    the matching batching dimension of `start_indices`.
  }];
  let arguments = (ins Hlo_Tensor:$operand, Hlo_IntegerTensor:$start_indices,
                       Hlo_GatherDimensionsAttr:$dimension_numbers, DenseI64ArrayAttr:$slice_sizes,
                       OptionalAttr<BoolAttr>:$indices_are_sorted);
  let results = (outs Hlo_Tensor:$result);
}

def Hlo_ScatterOp : Hlo_VerifiedOp<"scatter", [SameVariadicOperandSize]> {
  let summary = "Combine one window of updates into the inputs for each index vector";
  let description = [{
    The mirror of `gather`, with `updates` shaped like its result. The region takes the old
    elements, then the updates, and gives the new elements. A window that does not lie
    wholly inside the inputs is skipped, as in XLA.
  }];
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, Hlo_IntegerTensor:$scatter_indices, Variadic<Hlo_Tensor>:$updates,
                       Hlo_ScatterDimensionsAttr:$scatter_dimension_numbers,
                       OptionalAttr<BoolAttr>:$indices_are_sorted, OptionalAttr<BoolAttr>:$unique_indices);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$update_computation);
}

def Hlo_SortOp : Hlo_VerifiedOp<"sort"> {
  let summary = "Sort tensors together along one dimension";
  let description = [{
    The region takes a left and a right element of each input in turn, and says whether the left
    ones come first. A negative `dimension` counts from the end, and the default is the last.
    Floe's sort is always stable.
  }];
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs, OptionalAttr<I64Attr>:$dimension,
                       OptionalAttr<BoolAttr>:$is_stable);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$comparator);
}
