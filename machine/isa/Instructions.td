// The NeuronCore instruction set: one record for each instruction.
//
// Mnemonics and field names follow NKI's `nki.isa` calls. P is the number of partitions that an operand spans, and N
// its elements on each. Unless a description says otherwise, an instruction widens its inputs to fp32, computes in
// fp32, and rounds to the type of `dst`.

#ifndef FLOE_ISA_INSTRUCTIONS_TD
#define FLOE_ISA_INSTRUCTIONS_TD

include "Schema.td"

//===----------------------------------------------------------------------===//
// Enums
//===----------------------------------------------------------------------===//

def IsaSpace : IsaEnum<"Space", "A memory", ["hbm", "sbuf", "psum"]>;

def IsaDType : IsaEnum<"DType", "An element type that the engines know",
    ["i8", "u8", "i16", "u16", "i32", "u32", "f8e4m3", "f8e5m2", "f16", "bf16", "tf32", "f32"]> {
  let symbols = !foreach(case, cases, !toupper(case));
}

def IsaAluOp : IsaEnum<"AluOp", "An operator of the Vector and GpSimd ALUs",
    ["add", "subtract", "multiply", "maximum", "minimum",
     "equal", "not_equal", "greater", "greater_equal", "less", "less_equal",
     "logical_and", "logical_or", "logical_xor", "power", "abs", "rsqrt", "reciprocal",
     "invert", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift", "arithmetic_right_shift"]>;

def IsaActivationFunction : IsaEnum<"ActivationFunction", "A function that the Scalar engine tabulates",
    ["copy", "square", "abs", "sign", "relu", "exp", "log", "sqrt", "rsqrt", "reciprocal", "sin", "arctan",
     "sigmoid", "tanh", "erf", "erf_dx", "softplus", "mish", "silu", "silu_dx",
     "gelu", "gelu_dx", "gelu_apprx_tanh", "gelu_apprx_sigmoid", "gelu_apprx_sigmoid_dx"]>;

def IsaActivationTable : IsaEnum<"ActivationTable", "A set of functions that the Scalar engine holds at once",
    ["exp_tanh", "exp_log", "sigmoid", "trigonometric", "silu", "silu_dx",
     "gelu", "gelu_apprx_tanh", "gelu_apprx_sigmoid", "gelu_apprx_sigmoid_dx",
     "sqrt", "rsqrt", "reciprocal", "softplus", "mish", "erf_dx", "packaged"]>;

def IsaPartitionOp : IsaEnum<"PartitionOp", "A reduction across partitions",
    ["add", "average", "maximum", "bitwise_and", "bitwise_or"]>;

def IsaReduceCmd : IsaEnum<"ReduceCmd", "What an instruction does with its engine's reduce accumulators",
    ["idle", "reset", "reduce", "reset_reduce", "load_reduce"]>;

def IsaDgeMode : IsaEnum<"DgeMode", "Who builds a transfer's descriptors; `unknown` until the compiler has chosen",
    ["unknown", "none", "swdge", "hwdge"]>;

def IsaOobMode : IsaEnum<"OobMode", "What a transfer does about a run-time offset that is out of range",
    ["error", "skip"]>;

def IsaRegisterOp : IsaEnum<"RegisterOp", "An operator on 32-bit registers, which wraps",
    ["add", "subtract", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]>;

def IsaBranchCondition : IsaEnum<"BranchCondition", "A signed comparison that decides a branch",
    ["always", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]>;

def IsaPart : IsaEnum<"Part", "The bits of an fp32 operand that one pass of the array takes", ["whole", "low", "high"]>;

defvar IsaEnums = [IsaEngine, IsaSpace, IsaDType, IsaAluOp, IsaActivationFunction, IsaActivationTable, IsaPartitionOp,
                   IsaReduceCmd, IsaDgeMode, IsaOobMode, IsaRegisterOp, IsaBranchCondition, IsaPart];

//===----------------------------------------------------------------------===//
// Fields that several instructions share
//===----------------------------------------------------------------------===//

defvar IsaIssuers = ["sync", "scalar", "gpsimd", "vector"];
defvar IsaSequencers = ["sync", "tensor", "vector", "scalar", "gpsimd"];

def IsaResult : IsaDst<"The result">;
def IsaData : IsaInput<"data", "The input">;
def IsaOp0 : IsaChoice<"op0", "The first operator", IsaAluOp>;
def IsaOp1 : IsaChoice<"op1", "The second operator", IsaAluOp>;
def IsaOperand0 : IsaColumn<"operand0", "The right side of `op0`, which a unary operator ignores">;
def IsaReverse0 : IsaFlag<"reverse0", "Swaps the sides of `op0`">;
def IsaReverse1 : IsaFlag<"reverse1", "Swaps the sides of `op1`">;
def IsaReversePred : IsaFlag<"reverse_pred", "Makes the predicate hold where it is zero">;
def IsaReduceRes : IsaOptionalOperand<"reduce_res", "Receives the accumulators afterwards", "write", "column">;
class IsaReduceCmdField<string default> : IsaChoice<"reduce_cmd", "How the accumulators start", IsaReduceCmd, default>;

def IsaDgeModeField : IsaChoice<"dge_mode", "Who builds the descriptors", IsaDgeMode, "unknown">;
def IsaVectorOffset : IsaOptionalOperand<"vector_offset", "P x 1 32-bit integers, one offset for each row",
                                         "read", "own", IsaSbuf>;
def IsaOffsetStride : IsaInteger<"offset_stride", "The elements that one unit of an offset stands for", "defaulted", 1>;
def IsaOffsetLimit : IsaInteger<"offset_limit", "Offsets are in range from 0 up to, but not including, this",
                                "optional">;
def IsaOobModeField : IsaChoice<"oob_mode", "Whether an offset out of range is a fault", IsaOobMode, "error">;

def IsaPartField : IsaChoice<"part", "Which bits of fp32 take part", IsaPart, "whole">;
def IsaArrayRow : IsaInteger<"row", "The first row of the array that the weights take", "defaulted">;
def IsaArrayColumn : IsaInteger<"column", "Their first column", "defaulted">;

def IsaSteps : IsaIntegers<"steps", "What each index adds to the value, outermost first">;
def IsaCounts : IsaIntegers<"counts", "The extent of each index; their product is N">;
def IsaOffset : IsaInteger<"offset", "The value at the first element", "defaulted">;
def IsaChannelMultiplier : IsaInteger<"channel_multiplier", "What each partition adds to the value", "defaulted">;

def IsaCombiner : IsaChoice<"op", "`add`, `maximum` or `minimum`", IsaAluOp>;
defvar IsaGroups = [IsaIntegers<"groups", "The devices of each group in their order, group after group">,
                    IsaInteger<"group_size", "The devices in a group; all that are listed, if absent", "optional">];

class IsaCollective<int opcode, string mnemonic, list<string> spaces, list<IsaField> own>
    : IsaInstruction<opcode, mnemonic, ["gpsimd"], !listconcat(
          [IsaOperands<"dsts", "The results: contiguous ranges of HBM, or one tile", "write", spaces>,
           IsaOperands<"srcs", "For each of those, what this device gives", "read", spaces>]<IsaField>,
          own,
          [IsaFlag<"all_cores", "Every core of the device has it too, and it starts when all have come">]<IsaField>)> {
  let effects = ["other_devices"];
  let unit = "dma";
  let freeDims = 4;
}

defset list<IsaInstruction> IsaInstructions = {

//===----------------------------------------------------------------------===//
// DMA
//===----------------------------------------------------------------------===//

let unit = "dma", freeDims = 4 in {

def IsaDmaCopy : IsaInstruction<1, "dma_copy", IsaIssuers, [
    IsaDst<"Where the elements go", IsaDmaReach>,
    IsaInput<"src", "Where they come from", "own", IsaDmaReach>,
    IsaOptionalOperand<"scalar_offset", "One 32-bit integer, the offset of every row", "read", "own", IsaSbuf>,
    IsaVectorOffset, IsaOffsetStride, IsaOffsetLimit, IsaOobModeField, IsaDgeModeField]> {
  let summary = "Copy between HBM and SBUF, or within either";
  let description = [{
    Walks both patterns in row-major order, so their shapes may differ as long as their element counts agree. Equal
    types are copied bit for bit, and others are cast through fp32, which `hwdge` cannot do. A stride of 0 in `src`
    repeats elements.

    With an offset, exactly one side is in HBM, and that side moves by the offset times `offset_stride` elements.
    `scalar_offset` moves all of it. `vector_offset` moves each index of its outermost dimension separately, which
    gathers or scatters rows; that dimension's own stride still applies, and is usually 0.
    With neither, `offset_limit` bounds an offset in a register.
  }];
  let effects = [];
}

def IsaDmaTranspose : IsaInstruction<2, "dma_transpose", IsaIssuers, [
    IsaDst<"The transposed tile", IsaSbuf>,
    IsaInput<"src", "Two to four dimensions", "own", IsaDmaReach>,
    IsaDgeModeField]> {
  let summary = "Copy into SBUF, swapping the first and last dimensions";
  let description = [{
    The last dimension of `src` becomes the partitions of `dst`. The rank of `src` thus selects the axes (1, 0),
    (2, 1, 0) or (3, 1, 2, 0). Elements are 2 or 4 bytes wide, and are copied bit for bit.
  }];
  let effects = [];
}

def IsaDmaCompute : IsaInstruction<3, "dma_compute", IsaIssuers, [
    IsaDst<"The sum", IsaDmaReach>,
    IsaOperands<"srcs", "One to 16 terms", "read", IsaDmaReach>,
    IsaVectorOffset, IsaOffsetStride, IsaOffsetLimit, IsaOobModeField, IsaDgeModeField]> {
  let summary = "Add tensors in the DMA engines";
  let description = [{
    Sums `srcs` element by element, in order. With `vector_offset` there are two terms, one in HBM and one in SBUF,
    `dst` is one of them, and the rows in HBM move as for `dma_copy`. The offsets of a scatter must all differ.
  }];
  let effects = [];
}

def IsaSendrecv : IsaInstruction<4, "sendrecv", IsaIssuers, [
    IsaDst<"Receives the other core's `src`", IsaSbuf>,
    IsaInput<"src", "Goes to the other core's `dst`", "tile", IsaSbuf>]> {
  let summary = "Swap SBUF tiles with the other core";
  let description = [{
    It is issued when the same engine of the other core has come to a `sendrecv` too, and completes when both tiles
    have arrived. All four tiles have one size and type, and are copied bit for bit.
  }];
  let effects = ["other_core"];
}

} // unit = "dma"

//===----------------------------------------------------------------------===//
// Collectives
//===----------------------------------------------------------------------===//

def IsaAllReduce : IsaCollective<96, "all_reduce", IsaDmaReach, !listconcat([IsaCombiner]<IsaField>, IsaGroups)> {
  let summary = "Combine the tensors of a group of devices, and give each the result";
  let description = [{
    It combines in fp32, in the order of the group, and rounds once. GpSimd only triggers a collective. It starts when
    all of its group have triggered it and their earlier ones are done. A device that it does not name stays idle.
  }];
}

def IsaAllGather : IsaCollective<97, "all_gather", IsaDmaReach, IsaGroups> {
  let summary = "Give each device of a group the tensors of all, one after another";
  let description = [{
    It copies bit for bit. In SBUF, each partition is gathered on its own.
  }];
}

def IsaReduceScatter
    : IsaCollective<98, "reduce_scatter", IsaDmaReach, !listconcat([IsaCombiner]<IsaField>, IsaGroups)> {
  let summary = "Combine the tensors of a group of devices, and give each its part of the result";
  let description = [{
    It combines as `all_reduce` does. The parts are equal and consecutive: in SBUF, those of each partition.
  }];
}

def IsaAllToAll : IsaCollective<99, "all_to_all", IsaHbm, IsaGroups> {
  let summary = "Send each device of a group one part of a tensor, and take one from each";
  let description = [{
    Part j of the group's device i becomes part i of its device j, bit for bit.
  }];
}

def IsaCollectivePermute : IsaCollective<100, "collective_permute", IsaHbm,
                                         [IsaIntegers<"pairs", "A sender and its receiver, pair after pair">]> {
  let summary = "Copy a tensor from each of some devices to another";
  let description = [{
    It takes one tensor, and copies it bit for bit. A device that receives nothing keeps what `dsts` held.
  }];
}

//===----------------------------------------------------------------------===//
// Tensor engine
//===----------------------------------------------------------------------===//

def IsaMatmul : IsaInstruction<16, "matmul", ["tensor"], [
    IsaDst<"M x N, in fp32, inside one bank", IsaPsum, "read_write">,
    IsaInput<"stationary", "K x M", "own", IsaSbuf>,
    IsaInput<"moving", "K x N", "own", IsaSbuf>,
    IsaFlag<"accumulate", "Adds to `dst`, which a matmul must have written">,
    IsaFlag<"is_stationary_onezero", "Promises that `stationary` holds only 0 and 1, which speeds up fp32">,
    IsaFlag<"is_moving_onezero", "Promises the same of `moving`">], [
    IsaFlag<"double_row", "On trn2: the inputs are fp8, K x 2 x M and K x 2 x N, and 2K is contracted">]> {
  let summary = "Multiply two SBUF tiles into PSUM";
  let description = [{
    Writes `transpose(stationary) * moving` to `dst`, or adds it when `accumulate` is set. Both inputs carry the
    contracted axis on their partitions. Their float types may differ, but fp32 and tf32 pair only with each other.
    With `double_row`, the two halves of each input lie a multiple of 16 elements apart.
  }];
  let effects = [];
}

def IsaTranspose : IsaInstruction<17, "transpose", ["tensor", "vector"], [
    IsaDst<"N x P">,
    IsaInput<"data", "P x N", "own">]> {
  let summary = "Swap the partitions of a tile with its elements";
  let description = [{
    Tensor takes up to 128 x 128 floats from SBUF to PSUM. On trn1 it multiplies by an identity, so the result is fp32,
    -0 becomes 0, and a NaN or an infinity turns the rest of its row of `dst` into NaNs. On trn2 it is exact and keeps
    the type. Each fp8 takes the low byte of 16 bits there, so its `dst` has a stride of 2.
    Vector takes up to 32 x 32 elements of any type, bit for bit.
  }];
  let effects = [];
  let freeDims = 4;
}

// The hardware's own two steps, which `matmul` and `transpose` stand for.
let neuronOnly = true in {

def IsaLoadWeights : IsaInstruction<18, "load_weights", ["tensor"], [
    IsaInput<"stationary", "K x M", "own", IsaSbuf>, IsaPartField, IsaArrayRow, IsaArrayColumn,
    IsaFlag<"is_transpose", "The weights are to be transposed, which takes fp32 whole">]> {
  let summary = "Load a tile into the array";
  let description = [{
    The weights stay until others are loaded at the same row and column. They load while the matmul before runs.
    Where fp32 is split is not published. Here the high part is all of a value, and the low part is 0.
  }];
  let effects = ["weights"];
}

def IsaMatmulLoaded : IsaInstruction<19, "matmul_loaded", ["tensor"], [
    IsaDst<"M x N, inside one bank", IsaPsum, "read_write">,
    IsaInput<"moving", "K x N", "own", IsaSbuf>,
    IsaFlag<"opens", "First marks all of the bank as fresh, on the partitions of `dst`">,
    IsaPartField, IsaArrayRow, IsaArrayColumn,
    IsaFlag<"is_transpose", "On trn2: `moving` is a permutation, and the weights are copied bit for bit">]> {
  let summary = "Multiply the loaded weights by a tile";
  let description = [{
    A result replaces an element of `dst` that is fresh, and adds to any other. So several sums can share a bank.
    The result is fp32, or u32 if the inputs are u8.
  }];
  let effects = ["weights"];
}

} // neuronOnly

//===----------------------------------------------------------------------===//
// Scalar engine
//===----------------------------------------------------------------------===//

def IsaActivation : IsaInstruction<24, "activation", ["scalar"], [
    IsaResult,
    IsaChoice<"op", "The function, which the loaded table must hold", IsaActivationFunction>,
    IsaData,
    IsaColumn<"bias", "Added after scaling; on trn1 it must be a tile, but for `copy`", "optional">,
    IsaColumn<"scale", "An fp32 factor", "optional">,
    IsaReduceRes, IsaReduceCmdField<"idle">]> {
  let summary = "Compute `op(data * scale + bias)`, and perhaps its sum";
  let description = [{
    `log`, `sqrt`, `rsqrt`, `reciprocal`, `sin` and `arctan` are right only over a limited range of inputs.
    `reduce` adds each row of results, before rounding, to Scalar's accumulators; `reset` clears those, and
    `reset_reduce` does both.
  }];
  let effects = ["accumulators", "reads_table"];
}

def IsaLoadActivationTable : IsaInstruction<25, "load_activation_table", ["scalar"], [
    IsaChoice<"table", "The set to load", IsaActivationTable>]> {
  let summary = "Replace the functions that Scalar holds";
  let description = [{
    Every table has `copy`, `square`, `abs`, `sign` and `relu`. None is loaded when a program starts.
    `packaged` stands for a table that a NEFF brings with it, and holds every function.
  }];
  let effects = ["loads_table"];
  let neuronOnly = true;
}

def IsaReadAccumulators : IsaInstruction<26, "read_accumulators", ["scalar", "vector"], [IsaDst<"P x 1">]> {
  let summary = "Copy an engine's reduce accumulators out";
  let description = [{
    This is what `reduce_res` does, as an instruction of its own.
  }];
  let effects = ["reads_accumulators"];
  let neuronOnly = true;
}

//===----------------------------------------------------------------------===//
// Elementwise work
//===----------------------------------------------------------------------===//

def IsaTensorTensor : IsaInstruction<32, "tensor_tensor", ["vector", "gpsimd"], [
    IsaResult,
    IsaInput<"data1", "The left side">,
    IsaInput<"data2", "The right side">,
    IsaChoice<"op", "A binary operator", IsaAluOp>]> {
  let summary = "Compute `data1 op data2`";
  let description = [{
    Comparisons and logical operators give 1 or 0. Bitwise operators run on Vector, on the bits of integers.
    GpSimd computes `power`, and arithmetic on 32-bit integers, which is exact and wraps.
  }];
  let effects = [];
}

def IsaTensorScalar : IsaInstruction<33, "tensor_scalar", ["vector", "scalar", "gpsimd"], [
    IsaResult, IsaData, IsaOp0, IsaOperand0, IsaReverse0,
    IsaOptionalChoice<"op1", "The second operator", IsaAluOp>,
    IsaColumn<"operand1", "The right side of `op1`", "optional">,
    IsaReverse1]> {
  let summary = "Compute `(data op0 operand0) op1 operand1`, with one operand value for each row";
  let description = [{
    The operators are both bitwise, on integers, or both arithmetic, with fp32 operands. GpSimd computes only `rsqrt`.
    Scalar, where the target allows it, multiplies, adds, or does both in that order.
  }];
  let effects = [];
}

def IsaScalarTensorTensor : IsaInstruction<34, "scalar_tensor_tensor", ["vector"], [
    IsaResult, IsaData, IsaOp0, IsaOperand0, IsaOp1,
    IsaInput<"operand1", "The right side of `op1`">,
    IsaReverse0, IsaReverse1]> {
  let summary = "Compute `(data op0 operand0) op1 operand1`, where the last is a whole tile";
  let description = [{
    Both operators are arithmetic. At most one of `data` and `operand1` is in PSUM.
  }];
  let effects = [];
}

def IsaReciprocal : IsaInstruction<35, "reciprocal", ["vector"], [IsaResult, IsaData]> {
  let summary = "Compute `1 / data`";
  let description = [{
    Slower than the activation of the same name, but right for every input.
  }];
  let effects = [];
  let freeDims = 4;
}

def IsaTensorCopy : IsaInstruction<36, "tensor_copy", ["vector", "gpsimd", "scalar"], [
    IsaResult, IsaInput<"src", "The input">]> {
  let summary = "Copy a tile";
  let description = [{
    Equal types are copied bit for bit, and others are cast through fp32. On trn1, Scalar copies by `activation`.
  }];
  let effects = [];
  let freeDims = 4;
}

def IsaMemset : IsaInstruction<37, "memset", ["vector", "gpsimd"], [
    IsaResult, IsaImmediate<"value", "The constant">]> {
  let summary = "Fill a tile with a constant";
  let description = [{
    An integer tile takes only an integer, and holds it exactly. For any other tile the constant is cast from fp32.
  }];
  let effects = [];
  let freeDims = 4;
}

def IsaTensorCopyPredicated : IsaInstruction<38, "tensor_copy_predicated", ["vector"], [
    IsaDst<"Keeps its elements where the predicate fails", IsaOnChip, "read_write">,
    IsaColumn<"src", "A constant, or a whole tile of the type of `dst`", "required", "tile">,
    IsaInput<"predicate", "Unsigned integers; holds where it is not zero">,
    IsaReversePred]> {
  let summary = "Copy the elements where a predicate holds";
  let description = [{
    Copies bit for bit. At most one of `src` and `predicate` is in PSUM.
  }];
  let effects = [];
}

def IsaSelectReduce : IsaInstruction<39, "select_reduce", ["vector"], [
    IsaResult,
    IsaInput<"predicate", "8-bit or 16-bit integers; holds where it is not zero">,
    IsaInput<"on_true", "Neither tf32 nor 32-bit integers">,
    IsaColumn<"on_false", "The value where the predicate fails">,
    IsaReduceRes, IsaReduceCmdField<"idle">, IsaReversePred]> {
  let summary = "Choose between a tile and a column, and perhaps take each row's maximum";
  let description = [{
    The maximum gathers in Vector's accumulators. With `idle`, what they hold afterwards is undefined.
  }];
  let effects = ["accumulators"];
}

def IsaIota : IsaInstruction<40, "iota", ["gpsimd"], [
    IsaDst<"The values", IsaSbuf>, IsaSteps, IsaCounts, IsaOffset, IsaChannelMultiplier]> {
  let summary = "Write a linear function of each element's position";
  let description = [{
    The value is `offset + partition * channel_multiplier + sum(step * index)`, in 32-bit integers, over up to four
    indices. Partitions count from the first of `dst`. It is exact in a 32-bit integer tile, and otherwise cast.
  }];
  let effects = [];
  let freeDims = 4;
}

def IsaAffineSelect : IsaInstruction<41, "affine_select", ["gpsimd"], [
    IsaDst<"The result", IsaSbuf>, IsaSteps, IsaCounts,
    IsaInput<"on_true_tile", "The elements where the comparison holds", "tile", IsaSbuf>,
    IsaImmediate<"on_false_value", "The fp32 value where it fails">,
    IsaChoice<"cmp_op", "Compares the position's value, on the left, with 0", IsaAluOp, "equal">,
    IsaOffset, IsaChannelMultiplier]> {
  let summary = "Choose between a tile and a constant by each element's position";
  let description = [{
    Each position has the value that `iota` would give it. Kept elements are cast only if the types differ.
  }];
  let effects = [];
}

def IsaRangeSelect : IsaInstruction<42, "range_select", ["vector"], [
    IsaResult,
    IsaInput<"on_true_tile", "Floats, kept where both comparisons hold">,
    IsaChoice<"comp_op0", "Compares an element's index, on the left, with `bound0`", IsaAluOp>,
    IsaChoice<"comp_op1", "Compares it with `bound1`", IsaAluOp>,
    IsaInput<"bound0", "One fp32 bound for each row", "column">,
    IsaInput<"bound1", "Another", "column">,
    IsaImmediate<"on_false_value", "The fp32 value of the other elements">,
    IsaInteger<"range_start", "The index of each row's first element", "defaulted">,
    IsaReduceRes, IsaReduceCmdField<"idle">]> {
  let summary = "Keep the elements whose index is within a row's bounds, and perhaps take each row's maximum";
  let description = [{
    Only trn2 has it. Neither comparison is `not_equal`, and indices stay below 2^24. The maximum gathers as for
    `select_reduce`.
  }];
  let effects = ["accumulators"];
}

//===----------------------------------------------------------------------===//
// Reductions and scans
//===----------------------------------------------------------------------===//

def IsaTensorReduce : IsaInstruction<48, "tensor_reduce", ["vector"], [
    IsaResult,
    IsaChoice<"op", "The operator", IsaAluOp>,
    IsaInput<"data", "The input", "rows">,
    IsaFlag<"negate", "Negates an arithmetic result">]> {
  let summary = "Reduce the trailing free dimensions";
  let description = [{
    The shapes say which: as many trailing dimensions of `data` are reduced as leave the N of `dst`.
    `subtract` takes every later element from the first.
  }];
  let effects = [];
  let freeDims = 4;
}

def IsaTensorScalarReduce : IsaInstruction<49, "tensor_scalar_reduce", ["vector"], [
    IsaResult, IsaData, IsaOp0, IsaOperand0,
    IsaChoice<"reduce_op", "`add`, `multiply`, `maximum` or `minimum`", IsaAluOp>,
    IsaReduceRes, IsaReverse0, IsaReduceCmdField<"reset_reduce">,
    IsaColumn<"reduce_init", "What `load_reduce` starts from, in fp32", "optional">,
    IsaFlag<"reduce_res_negate", "Negates `reduce_res`, but not the accumulators">]> {
  let summary = "Compute `data op0 operand0`, and reduce each row of that";
  let description = [{
    The results, before rounding, gather in Vector's accumulators. Those start from the identity of `reduce_op` with
    `reset_reduce`, from `reduce_init` with `load_reduce`, and from where they stand with `reduce`.
  }];
  let effects = ["accumulators"];
}

def IsaTensorScalarCumulative : IsaInstruction<50, "tensor_scalar_cumulative", ["vector"], [
    IsaResult, IsaInput<"src", "The input">, IsaOp0,
    IsaChoice<"op1", "`add`, `subtract`, `multiply`, `maximum` or `minimum`", IsaAluOp>,
    IsaColumn<"imm0", "The right side of `op0`, in fp32">,
    IsaColumn<"imm1", "What `load_reduce` starts from, in fp32", "optional">,
    IsaReduceCmdField<"reset_reduce">]> {
  let summary = "Write the running reduction of `src op0 imm0`";
  let description = [{
    Each step sets Vector's accumulator to `(src op0 imm0) op1 accumulator`, and writes that out. The accumulators
    start as for `tensor_scalar_reduce`. Neither tile holds 32-bit integers.
  }];
  let effects = ["accumulators"];
}

def IsaTensorTensorScan : IsaInstruction<51, "tensor_tensor_scan", ["vector"], [
    IsaResult,
    IsaInput<"data0", "The left side of `op0`">,
    IsaInput<"data1", "The right side of `op1`">,
    IsaColumn<"initial", "Stands for the result before the first">,
    IsaOp0, IsaOp1, IsaReverse0, IsaReverse1]> {
  let summary = "Compute `dst[i] = (data0[i] op0 dst[i - 1]) op1 data1[i]` along each row";
  let description = [{
    The running value stays in fp32. Both operators are arithmetic, and at most one tile that is read is in PSUM.
  }];
  let effects = [];
}

def IsaTensorPartitionReduce : IsaInstruction<52, "tensor_partition_reduce", ["gpsimd"], [
    IsaDst<"1 x N", IsaSbuf>,
    IsaChoice<"op", "The operator", IsaPartitionOp>,
    IsaInput<"data", "P x N", "own", IsaSbuf>]> {
  let summary = "Reduce across partitions";
  let description = [{
    The bitwise operators work on the bits of integers.
  }];
  let effects = [];
}

def IsaBnStats : IsaInstruction<53, "bn_stats", ["vector"], [
    IsaDst<"P x 6">, IsaInput<"data", "At most 512 elements on each partition", "rows">]> {
  let summary = "Gather the statistics from which `bn_aggr` gets a mean and a variance";
  let description = [{
    Writes the count, the mean, and the count times the variance, first of the even elements and then of the odd.
  }];
  let effects = [];
  let freeDims = 4;
}

def IsaBnAggr : IsaInstruction<54, "bn_aggr", ["vector"], [
    IsaDst<"P x 2">, IsaInput<"data", "Triples from `bn_stats`", "rows">]> {
  let summary = "Combine statistics into each row's mean and variance";
  let description = [{
    The variance is the population's: it divides by the count.
  }];
  let effects = [];
  let freeDims = 4;
}

//===----------------------------------------------------------------------===//
// Searches
//===----------------------------------------------------------------------===//

let freeDims = 2 in {

def IsaMax8 : IsaInstruction<56, "max8", ["vector"], [
    IsaDst<"P x 8">, IsaInput<"src", "8 to 16,384 elements on each partition", "rows">]> {
  let summary = "Find each row's eight largest values";
  let description = [{
    They come largest first. A value that occurs twice counts twice.
  }];
  let effects = [];
}

def IsaFindIndex8 : IsaInstruction<57, "find_index8", ["vector"], [
    IsaDst<"P x 8, in u16 or u32">,
    IsaInput<"data", "8 to 16,384 elements on each partition", "rows">,
    IsaInput<"vals", "P x 8", "rows">]> {
  let summary = "Find where eight values first occur in each row";
  let description = [{
    Equal values take successive occurrences, from the first value on. One that is absent gets an index of all ones.
  }];
  let effects = [];
}

def IsaMatchReplace8 : IsaInstruction<58, "match_replace8", ["vector"], [
    IsaResult,
    IsaInput<"data", "8 to 16,384 elements on each partition">,
    IsaInput<"vals", "P x 8", "rows">,
    IsaImmediate<"imm", "The replacement">,
    IsaOptionalOperand<"dst_idx", "P x 8, in u16 or u32: where each value was", "write", "rows">]> {
  let summary = "Copy each row, replacing the first occurrence of each of eight values";
  let description = [{
    Equal values take successive occurrences from the last value back, which is the opposite of `find_index8`.
  }];
  let effects = [];
}

} // freeDims = 2

//===----------------------------------------------------------------------===//
// Shuffles and gathers
//===----------------------------------------------------------------------===//

let freeDims = 4 in {

def IsaStreamShuffle : IsaInstruction<64, "stream_shuffle", ["vector"], [
    IsaDst<"Keeps the partitions that the mask leaves", IsaOnChip, "read_write">,
    IsaInput<"src", "Has the type and the N of `dst`", "own">,
    IsaIntegers<"shuffle_mask", "For each of 32 partitions, its source, or 255 to leave it">]> {
  let summary = "Move rows within each group of 32 partitions";
  let description = [{
    Every group uses the same mask. `src` may be `dst`, and may span fewer or more partitions than it.
  }];
  let effects = [];
}

def IsaStreamTranspose : IsaInstruction<44, "stream_transpose", ["vector"], [
    IsaDst<"Has the type of `data`, and at most its N", IsaOnChip, "read_write">,
    IsaInput<"data", "P and N are multiples of 32", "rows">,
    IsaInteger<"kept_lanes", "A bit for each of 32 partitions that `dst` keeps as it is", "defaulted">]> {
  let summary = "Transpose each block of 32 x 32 in its place";
  let description = [{
    Copies bit for bit. A shorter `dst` takes the leading elements of each row.
  }];
  let effects = [];
}

def IsaNGather : IsaInstruction<65, "n_gather", ["gpsimd"], [
    IsaDst<"Has the type of `data`", IsaSbuf>,
    IsaInput<"data", "The elements to choose from", "rows", IsaSbuf>,
    IsaInput<"indices", "Positions in the same row of `data`, in u32", "tile", IsaSbuf>]> {
  let summary = "Gather within each partition";
  let description = [{
    Computes `dst[p, i] = data[p, indices[p, i]]`, bit for bit. An index past the row is a fault.
  }];
  let effects = [];
}

def IsaLocalGather : IsaInstruction<66, "local_gather", ["gpsimd"], [
    IsaDst<"Has the type of `src_buffer`", IsaSbuf>,
    IsaInput<"src_buffer", "The elements to choose from", "rows", IsaSbuf>,
    IsaInput<"index", "Element positions, in u16", "rows", IsaSbuf>,
    IsaInteger<"num_elem_per_idx", "The consecutive elements that each index takes", "defaulted", 1>,
    IsaInteger<"num_valid_indices", "How many of a group's indices are used; all, if absent", "optional">]> {
  let summary = "Gather by a list of indices that each group of 16 partitions shares";
  let description = [{
    A group's list runs down the first column of its part of `index`, then down the second, and so on. Each of its
    partitions gathers from its own row by that whole list, bit for bit. An index past the row is a fault.
  }];
  let effects = [];
}

} // freeDims = 4

//===----------------------------------------------------------------------===//
// What only NEFFs hold
//===----------------------------------------------------------------------===//

let neuronOnly = true, freeDims = 4 in {

def IsaDmaFma : IsaInstruction<5, "dma_fma", IsaIssuers, [
    IsaDst<"The sum", IsaDmaReach>,
    IsaOperands<"srcs", "One to 16 terms", "read", IsaDmaReach>,
    IsaIntegers<"scales", "The fp32 bits of each term's factor">, IsaDgeModeField]> {
  let summary = "Scale and add tensors in the DMA engines";
  let description = [{
    It is `dma_compute` with factors, and its descriptors are static.
  }];
  let effects = [];
  let unit = "dma";
}

def IsaLoadParameters : IsaInstruction<43, "load_parameters", ["vector"], []> {
  let summary = "Take the time in which Vector loads a mask or some values";
  let description = [{
    The instruction that follows has them among its own fields.
  }];
  let effects = [];
}

def IsaPool : IsaInstruction<55, "pool", ["vector"], [
    IsaResult,
    IsaChoice<"op", "`add` or `maximum`", IsaAluOp>,
    IsaInput<"data", "The input", "rows">,
    IsaImmediate<"scale", "The factor of each result">]> {
  let summary = "Reduce the trailing free dimensions, and scale that";
  let description = [{
    The shapes say which dimensions, as for `tensor_reduce`.
  }];
  let effects = [];
}

def IsaBnGradients : IsaInstruction<59, "bn_gradients", ["vector"], [
    IsaDst<"P x 3">,
    IsaInput<"data", "x, the input of the normalisation", "rows">,
    IsaInput<"gradient", "g, the gradient of its result, with the N of `data`", "rows">,
    IsaInput<"mean", "m", "column">,
    IsaInput<"factor", "f, the reciprocal of the standard deviation", "column">]> {
  let summary = "Gather the sums of a batch normalisation's gradient";
  let description = [{
    With s the sum of `(x - m) * g` along a row, it writes the sum of g, then `s * f * f`, and then `s * f`.
  }];
  let effects = [];
}

def IsaBnBackprop : IsaInstruction<60, "bn_backprop", ["vector"], [
    IsaResult,
    IsaInput<"data", "x, the input of the normalisation">,
    IsaInput<"gradient", "g, the gradient of its result">,
    IsaInput<"coefficients", "P x 3: a, b and c", "rows">,
    IsaColumn<"mean", "m">,
    IsaImmediate<"count", "n, the elements of a channel">]> {
  let summary = "Compute the gradient of a batch normalisation's input";
  let description = [{
    It is `(g * n - ((x - m) * c + b)) * a`.
  }];
  let effects = [];
}

def IsaAddressAlu : IsaInstruction<67, "address_alu", ["gpsimd"], [
    IsaDst<"The result", IsaSbuf>,
    IsaInput<"data", "The input", "rows", IsaSbuf>,
    IsaOp0,
    IsaColumn<"operand0", "The right side of `op0`", "required", "rows">,
    IsaOptionalChoice<"op1", "The second operator", IsaAluOp>,
    IsaColumn<"operand1", "The right side of `op1`", "optional", "rows">]> {
  let summary = "Compute `(data op0 operand0) op1 operand1` in 64-bit integers";
  let description = [{
    It adds, subtracts and multiplies, and wraps. An i32 is one value, and a pair of u32 is one with its low word first.
  }];
  let effects = [];
}

def IsaRangeCheck : IsaInstruction<68, "range_check", ["gpsimd"], [
    IsaDst<"Receives a zero for each address", IsaSbuf>,
    IsaInput<"data", "Addresses, as for `address_alu`", "rows", IsaSbuf>,
    IsaColumn<"start", "The lowest that is allowed", "required", "rows">,
    IsaInteger<"bytes", "How many are allowed">]> {
  let summary = "Stop the program if an address is out of its range";
  let description = [{
    It guards an indirect transfer, so its stream does not go on until it is complete.
  }];
  let effects = [];
}

def IsaOpaque : IsaInstruction<87, "opaque", IsaSequencers, [
    IsaIntegers<"words", "Its 32-bit words, without the zeros at their end">]> {
  let summary = "Stand for an instruction that could not be decoded";
  let description = [{
    It can be printed, and it has a time in a device's trace. The rules refuse it, so it never runs.
  }];
  let effects = ["sequencer"];
  let unit = "sequencer";
}

} // neuronOnly

//===----------------------------------------------------------------------===//
// Scalar programs
//===----------------------------------------------------------------------===//

def IsaScalarProgram : IsaInstruction<72, "scalar_program", ["gpsimd"], [
    IsaInteger<"program", "Its position among the stored programs">,
    IsaOperands<"inputs", "The ranges that it only reads", "read", IsaHbm>,
    IsaOperands<"outputs", "The ranges that it may also write", "read_write", IsaHbm>]> {
  let summary = "Run stored bytecode on GpSimd's processors";
  let description = [{
    The program's buffers are `inputs` and then `outputs`, each a contiguous range of HBM. It can reach nothing else.
  }];
  let effects = [];
  let freeDims = 4;
}

//===----------------------------------------------------------------------===//
// Sequencers
//===----------------------------------------------------------------------===//

let unit = "sequencer" in {

def IsaRegisterMove : IsaInstruction<80, "register_move", IsaSequencers, [
    IsaRegister<"dst", "The register to set", "write">,
    IsaInteger<"value", "A 32-bit constant", "defaulted">,
    IsaRegister<"src", "A register to copy instead", "read", "optional">]> {
  let summary = "Set a register";
  let description = [{
    Each sequencer has registers of its own, 32 bits wide.
  }];
  let effects = ["sequencer"];
}

def IsaRegisterLoad : IsaInstruction<81, "register_load", IsaSequencers, [
    IsaRegister<"dst", "The register to set", "write">,
    IsaInput<"src", "One 32-bit integer", "own", IsaDmaReach>]> {
  let summary = "Read a word of memory into a register";
  let description = [{
    This is how data comes to decide a branch or an address.
  }];
  let effects = ["sequencer"];
}

def IsaRegisterStore : IsaInstruction<82, "register_store", IsaSequencers, [
    IsaDst<"One 32-bit integer", IsaDmaReach>,
    IsaRegister<"src", "The register to store">]> {
  let summary = "Write a register to a word of memory";
  let description = [{
    The word is in memory when the instruction completes.
  }];
  let effects = ["sequencer"];
}

def IsaRankId : IsaInstruction<88, "rank_id", IsaSequencers, [IsaDst<"One 32-bit integer", IsaDmaReach>]> {
  let summary = "Write the number of this device to a word of memory";
  let description = [{
    The devices that run a program count from 0, and collectives name them by these numbers.
  }];
  let effects = [];
}

def IsaCoreBarrier : IsaInstruction<86, "core_barrier", IsaSequencers, [
    IsaOperands<"data", "The ranges that the cores hand to each other here", "read_write", IsaHbm>]> {
  let summary = "Wait until the same engine of the other core has come to a barrier too";
  let description = [{
    It holds up one stream and moves nothing. `data` only makes the compiler finish this core's earlier accesses to
    those ranges before the barrier, and start its later ones after it.
  }];
  let effects = ["sequencer", "other_core"];
  let freeDims = 4;
}

let neuronOnly = true in {

def IsaRegisterAlu : IsaInstruction<83, "register_alu", IsaSequencers, [
    IsaRegister<"dst", "The result", "write">,
    IsaChoice<"op", "The operator", IsaRegisterOp>,
    IsaRegister<"lhs", "The left side">,
    IsaInteger<"value", "The right side, a 32-bit constant", "defaulted">,
    IsaRegister<"rhs", "A register to use as the right side instead", "read", "optional">]> {
  let summary = "Compute `lhs op rhs` in registers";
  let description = [{
    Arithmetic wraps at 32 bits. Shifts are logical, and give 0 from 32 places on.
  }];
  let effects = ["sequencer"];
}

def IsaWait : IsaInstruction<84, "wait", IsaSequencers, [
    IsaInteger<"semaphore", "The semaphore of the second wait", "optional">,
    IsaInteger<"threshold", "The count that it must reach", "defaulted">,
    IsaRegister<"threshold_register", "A register that holds the count instead", "read", "optional">]> {
  let summary = "Do nothing but wait, and perhaps update a semaphore";
  let description = [{
    Every instruction can carry one wait and one update. This one has room for a second wait in its fields.
  }];
  let effects = ["sequencer"];
}

def IsaBranch : IsaInstruction<85, "branch", IsaSequencers, [
    IsaInteger<"target", "The position in this stream to go on from; its length ends the stream">,
    IsaChoice<"condition", "How `lhs` must compare with the right side", IsaBranchCondition, "always">,
    IsaRegister<"lhs", "The left side, unless the condition is `always`", "read", "optional">,
    IsaInteger<"value", "The right side, a 32-bit constant", "defaulted">,
    IsaRegister<"rhs", "A register to use as the right side instead", "read", "optional">]> {
  let summary = "Go on from another instruction of the same stream";
  let description = [{
    Each stream branches on its own, so a loop appears in every stream that has work in it.
  }];
  let effects = ["sequencer"];
}

} // neuronOnly
} // unit = "sequencer"

} // IsaInstructions

#endif // FLOE_ISA_INSTRUCTIONS_TD
