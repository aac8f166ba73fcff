#ifndef FLOE_WALRUS_TD
#define FLOE_WALRUS_TD

include "Fields.td"

def Walrus_Dialect : Dialect {
  let name = "walrus";
  let cppNamespace = "::floe::walrus";
  let summary = "Tile instructions on HBM, SBUF and PSUM buffers, inside loops";
  let description = [{
    Instructions run one after another, as written. The compiler places the buffers that have no address, schedules the
    engines and adds the semaphores. `docs/kernels.md` shows how to write a kernel by hand.

    A buffer is a static `memref` in the memory space `"hbm"`, `"sbuf"` or `"psum"`, and the ops of this dialect shorten
    `memref<128x512xf32, "sbuf">` to `sbuf<128x512xf32>`. On chip, the first dimension is the partitions. The spaces are
    strings because MLIR refuses the attribute of an unknown dialect there, and stock tools must read the generic form.

    An instruction reads like its NKI call: the required fields in order, then any others by name, then the type of each
    buffer, once. An operand has one of three forms:

    | Form | Example |
    |---|---|
    | A whole buffer | `%t` |
    | A slice: `:`, `first:end`, `first +: count` or one index for each dimension | `%a[%i * 128 +: 128, 0:512]` |
    | A pattern: the partitions, an offset, and counts with their strides | `%t[0:64] from 8 [4 by 128, 32]` |

    `as TYPE`, after any subscripts, views the bytes as another type. Offsets and strides count elements of that type.
    There are no view ops, so an unrolled program has one op for each instruction.

    Functions are `func.func` over HBM buffers, and return nothing. The entry function takes its inputs and then its
    outputs, which have the attribute `walrus.output`. `walrus.address` gives an argument its place in HBM. Static loops
    are `affine.for` with constant bounds. `scf.while` and `scf.if` carry no values, and test a `walrus.nonzero`.
  }];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}

class Walrus_BufferIn<list<string> spaces>
    : Type<CPred<"::floe::walrus::isBufferIn($_self, {\"" # !interleave(spaces, "\", \"") # "\"})">,
           "a buffer in " # !interleave(spaces, " or "), "::mlir::MemRefType">;

def Walrus_Buffer : Walrus_BufferIn<IsaSpace.cases>;
def Walrus_HbmBuffer : Walrus_BufferIn<IsaHbm>;

class Walrus_Op<string mnemonic, list<Trait> traits = []>
    : Op<Walrus_Dialect, mnemonic, !listconcat([VerifiedInRust], traits)>;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

def Walrus_Count : ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<2147483647>]>;

def Walrus_AllocOp : Walrus_Op<"alloc"> {
  let summary = "Make a buffer, with undefined contents";
  let description = [{
    The buffer lasts to the end of the enclosing region. In a loop, each trip has a fresh one.

    `at` gives its address in bytes: from the start of HBM, or from the start of each partition. `partition` gives the
    partition that holds its first row. `spill` marks HBM that holds evicted tiles, whose traffic a profile counts apart.

    ```mlir
    %t = walrus.alloc : sbuf<128x512xbf16>
    %p = walrus.alloc at 2048 partition 64 : psum<64x512xf32>
    ```

    After the type come the hints that one pass of the back end leaves for the next. A kernel needs none of them.

    | Hint | Says |
    |---|---|
    | `id N` | The order in which the function's buffers were made, which breaks the allocators' ties. Those with no `id` come last, as they are written |
    | `frame N` | Which inlined call allocated it on the chip. Buffers of one frame that overlap are views of the same bytes |
    | `movable` | An allocator chose its address on the chip, so `walrus-rotate` may choose another |
    | `reuse_distance N` | Its space on the chip had better stay empty for N instructions after its last use |

    ```mlir
    %t = walrus.alloc at 4096 : sbuf<128x512xbf16> id 7 movable
    ```
  }];
  let arguments = (ins OptionalAttr<I64Attr>:$address, OptionalAttr<I64Attr>:$partition, UnitAttr:$spill,
                       OptionalAttr<Walrus_Count>:$id, OptionalAttr<Walrus_Count>:$frame, UnitAttr:$movable,
                       OptionalAttr<Walrus_Count>:$reuse_distance);
  let results = (outs Res<Walrus_Buffer, "The buffer", [MemAlloc]>:$buffer);
  let assemblyFormat = [{
    (`spill` $spill^)? (`at` $address^)? (`partition` $partition^)? attr-dict `:` custom<BufferType>(type($buffer))
    (`id` $id^)? (`frame` $frame^)? (`movable` $movable^)? (`reuse_distance` $reuse_distance^)?
  }];
}

def Walrus_ConstantOp : Walrus_Op<"constant", [Pure]> {
  let summary = "A read-only buffer in HBM, with its data";
  let description = [{
    `at` and `id` are those of `walrus.alloc`.

    ```mlir
    %c = walrus.constant dense<[1.0, 2.0]> : tensor<2xf32> at 4096
    ```
  }];
  let arguments = (ins ElementsAttr:$value, OptionalAttr<I64Attr>:$address, OptionalAttr<Walrus_Count>:$id);
  let results = (outs Walrus_HbmBuffer:$buffer);
  let assemblyFormat = [{
    $value (`at` $address^)? (`id` $id^)? attr-dict `` custom<ConstantType>(ref($value), type($buffer))
  }];
}

def Walrus_ReshapeOp : Walrus_Op<"reshape", [Pure]> {
  let summary = "See the first bytes of an HBM buffer in another shape or type";
  let description = [{
    This fits an argument to the parameter of a call. An instruction needs none, since its operand can be any pattern.

    ```mlir
    %flat = walrus.reshape %a : hbm<4x8xf32> to hbm<32xf32>
    ```
  }];
  let arguments = (ins Walrus_HbmBuffer:$source);
  let results = (outs Walrus_HbmBuffer:$buffer);
  let assemblyFormat = [{
    $source attr-dict `:` custom<BufferType>(type($source)) `to` custom<BufferType>(type($buffer))
  }];
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

// The operand through which a field names its buffers.
class Walrus_FieldOperand<IsaField member> {
  Type buffer = Walrus_BufferIn<member.spaces>;
  bit isFixed = !and(!eq(member.kind, "operand"), !eq(member.presence, "required"));
  TypeConstraint type = !cond(isFixed: buffer, !eq(member.kind, "operands"): Variadic<buffer>, true: Optional<buffer>);
  list<OpVariableDecorator> effects = !listconcat(
      !if(!ne(member.role, "write"), [MemRead]<OpVariableDecorator>, []<OpVariableDecorator>),
      !if(!ne(member.role, "read"), [MemWrite]<OpVariableDecorator>, []<OpVariableDecorator>));
  dag argument = !dag(ins, [Arg<type, member.summary, effects>], [member.name]);
}

class Walrus_Operands<IsaInstruction record> {
  list<IsaField> fields = !filter(member, record.fields, FieldStorage<member>.hasAccesses);
  bit hasSegments = !not(!empty(!filter(member, fields, !not(Walrus_FieldOperand<member>.isFixed))));
  dag buffers = !foldl((ins), fields, all, member, !con(all, Walrus_FieldOperand<member>.argument));
  // A register is state that no operand stands for.
  bit usesRegisters = !not(!empty(!filter(member, record.fields, !eq(member.kind, "register"))));
  list<Trait> traits = !listconcat([VerifiedInRust]<Trait>,
                                   !if(hasSegments, [AttrSizedOperandSegments]<Trait>, []<Trait>),
                                   !if(usesRegisters, [MemoryEffects<[MemRead, MemWrite]>]<Trait>, []<Trait>));
}

// The `extra` of an access holds the multiple of each loop index in its offset. The indices themselves come last among
// the operands, in the order of those multiples.
class Walrus_InstructionOp<IsaInstruction record>
    : DerivedInstructionOp<Walrus_Dialect, record,
                           !if(Walrus_Operands<record>.hasSegments, "p.operandSegmentSizes", "{}"),
                           Walrus_Operands<record>.traits> {
  let arguments = !con(Walrus_Operands<record>.buffers,
                       (ins Arg<Variadic<Index>, "The loop indices in the offsets">:$loop_indices), storedFields);
}

foreach record = !filter(record, IsaInstructions, !and(!not(record.neuronOnly), !ne(record, IsaScalarProgram))) in
  def Walrus_ # IsaName<record>.value # Op : Walrus_InstructionOp<record>;

// Here the program is still a function, and its ranges are whole buffers.
def Walrus_ScalarProgramOp : Walrus_Op<IsaScalarProgram.mnemonic, [AttrSizedOperandSegments]> {
  let summary = "Run a function on GpSimd's processors";
  let description = [{
    The scalar fallback, for what no other instruction computes. `callee` is a private `func.func` in `scf`, `arith`,
    `math` and `memref`. Its arguments are memrefs without a memory space: one for each input and then one, with the
    attribute `penguin.out`, for each output. Each sees the first bytes of its buffer, in any shape or type.

    ```mlir
    walrus.scalar_program @divide ins(%a, %b) outs(%q) : hbm<8xi32>, hbm<8xi32>, hbm<8xi32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee,
                       Arg<Variadic<Walrus_HbmBuffer>, "What it only reads", [MemRead]>:$inputs,
                       Arg<Variadic<Walrus_HbmBuffer>, "What it may also write", [MemRead, MemWrite]>:$outputs);
  let assemblyFormat = [{
    $callee `ins` `(` $inputs `)` `outs` `(` $outputs `)` attr-dict `:`
    custom<ProgramTypes>(ref($inputs), type($inputs), type($outputs))
  }];
}

def Walrus_Nonzero : IsaInstruction<0, "nonzero", ["sync"],
                                    [IsaInput<"src", "One 32-bit integer", "own", IsaDmaReach>]> {
  let summary = "Test a word of memory, to decide a branch";
  let description = [{
    Every engine loads the word into its last register. The `scf.if` or `scf.condition` that uses the result must come
    directly after.
  }];
}

def Walrus_NonzeroOp : Walrus_InstructionOp<Walrus_Nonzero> {
  let results = (outs I1:$holds);
}

#endif // FLOE_WALRUS_TD
