#ifndef FLOE_NEURON_TD
#define FLOE_NEURON_TD

include "Fields.td"

def Neuron_Dialect : Dialect {
  let name = "neuron";
  let cppNamespace = "::floe::neuron";
  let summary = "One in-order stream for each engine, with physical addresses, registers and semaphores";
  let description = [{
    This is the executable as IR: encoding it decides nothing. There are no values, since all that passes between
    instructions is in memory, registers and semaphores. The streams run at once, and only semaphores order them.

    An instruction has the fields of its `walrus` op but for `engine`, which its stream gives. An operand is a memory,
    the byte address of its first element, a type, and counts with their strides:

    | Operand | Meaning |
    |---|---|
    | `sbuf(1024) f32[128, 4 by 128, 32]` | 128 partitions, and 4 runs of 32 elements on each |
    | `psum(p64, 0) f32[64, 512]` | from partition 64 |
    | `hbm(4096 + r3) bf16[128 by 8192, 512]` | moved by the signed number of elements in `r3` |
    | `hbm(4096, base r5) ...` | moved by 32 bytes times the unsigned `r5` |

    `after s1 >= 16` holds up the stream until semaphore 1 has reached 16, and the count may be in a register.
    `then s2 += 1`, `-=` or `=` updates a semaphore on completion. `spill` marks a transfer of an evicted tile.
    `neuron.wait` takes a second condition: `neuron.wait after s1 >= 16 and s7 >= r2`.
  }];
}

class Neuron_Op<string mnemonic, list<Trait> traits = []> : Op<Neuron_Dialect, mnemonic, traits>;

defvar Neuron_Container = [VerifiedInRust, IsolatedFromAbove, NoTerminator, SingleBlock, NoRegionArguments];

//===----------------------------------------------------------------------===//
// The program and its parts
//===----------------------------------------------------------------------===//

def Neuron_ProgramOp : Neuron_Op<"program", !listconcat(Neuron_Container, [HasParent<"::mlir::ModuleOp">])> {
  let summary = "A whole program: its tensors, its constants and its streams";
  let description = [{
    It uses the HBM addresses below `hbm_bytes`. `scalar_programs` lists the functions that `neuron.scalar_program`
    names by position. Registers and semaphores start at 0.

    ```mlir
    neuron.program hbm 64 {
      neuron.input at 0 : tensor<8xf32>
      neuron.output at 32 : tensor<8xf32>
      neuron.stream sync {
        neuron.dma_copy hbm(32) f32[8], hbm(0) f32[8], dge_mode = none then s6 += 16
        neuron.wait after s6 >= 16
      }
    }
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$hbm_bytes,
                       OptionalAttr<FlatSymbolRefArrayAttr>:$scalar_programs);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "`hbm` $hbm_bytes (`runs` $scalar_programs^)? attr-dict-with-keyword $body";
}

class Neuron_TensorOp<string mnemonic> : Neuron_Op<mnemonic, [HasParent<"ProgramOp">]> {
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$address, TypeAttr:$tensor);
  let assemblyFormat = "`at` $address attr-dict `:` $tensor";
}

def Neuron_InputOp : Neuron_TensorOp<"input"> {
  let summary = "A tensor that is in HBM when the program starts";
  let description = [{
    The inputs are called `input0`, `input1` and so on, in order. Each is row-major, with one byte for a boolean.
  }];
}

def Neuron_OutputOp : Neuron_TensorOp<"output"> {
  let summary = "A tensor that is read from HBM when the program ends";
  let description = [{
    The outputs are called `output0`, `output1` and so on, in order.
  }];
}

def Neuron_ConstantOp : Neuron_Op<"constant", [HasParent<"ProgramOp">]> {
  let summary = "Data that the executable stores, and that is in HBM when the program starts";
  let description = [{
    ```mlir
    neuron.constant dense<[1.0, 2.0]> : tensor<2xf32> at 4096
    ```
  }];
  let arguments = (ins ElementsAttr:$value, ConfinedAttr<I64Attr, [IntNonNegative]>:$address);
  let assemblyFormat = "$value `at` $address attr-dict";
}

def Neuron_StreamOp : Neuron_Op<"stream", !listconcat(Neuron_Container, [HasParent<"ProgramOp">])> {
  let summary = "The instructions of one engine, which start in order";
  let description = [{
    `core` counts from 0. An engine that has no stream does nothing. The stream verifies its instructions, since the
    hardware's rules depend on the engine.
  }];
  let arguments = (ins IsaCaseAttr<"Engine">:$engine, OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$core);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "custom<Keyword>($engine) (`core` $core^)? attr-dict-with-keyword $body";
}

def Neuron_RepeatOp : Neuron_Op<"repeat", [HasParent<"StreamOp">]> {
  let summary = "Earlier instructions of its stream once more, on other tensors";
  let description = [{
    It stands for a copy of the ops from position `start` to below `end`, none of which is a branch or a repeat. An operand
    in HBM that starts within `sizes` bytes of one of `sources` moves to the same place in that of `targets`. The
    executable stores the copy. A branch's target counts a repeat as one op.

    ```mlir
    neuron.repeat 0 to 2 moving [32] from [0] to [64]
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$start, ConfinedAttr<I64Attr, [IntNonNegative]>:$end,
                       DenseI64ArrayAttr:$sizes, DenseI64ArrayAttr:$sources, DenseI64ArrayAttr:$targets);
  let assemblyFormat = "$start `to` $end `moving` $sizes `from` $sources `to` $targets attr-dict";
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

// A native property, because nearly every threshold of a program is different.
def Neuron_SyncProp : Property<"::floe::Sync", "a wait and an update"> {
  let defaultValue = "::floe::Sync()";
  let convertToAttribute = "return ::mlir::DenseI64ArrayAttr::get($_ctxt, $_storage);";
  let convertFromAttribute =
      "return ::mlir::convertFromAttribute(::llvm::MutableArrayRef<int64_t>($_storage), $_attr, $_diag);";
  let hashProperty = "::llvm::hash_combine_range($_storage)";
  let writeToMlirBytecode = "for (int64_t word : $_storage) $_writer.writeSignedVarInt(word);";
  let readFromMlirBytecode = [{
    for (int64_t &word : $_storage)
      if (::mlir::failed($_reader.readSignedVarInt(word)))
        return ::mlir::failure();
  }];
}

class Neuron_InstructionOp<IsaInstruction record>
    : DerivedInstructionOp<Neuron_Dialect, record, "{}, &p.sync", [], "engine"> {
  let arguments = !con(storedFields, (ins Neuron_SyncProp:$sync));
}

foreach record = IsaInstructions in
  def Neuron_ # IsaName<record>.value # Op : Neuron_InstructionOp<record>;

#endif // FLOE_NEURON_TD
