// The classes in which Instructions.td is written.
//
// This is plain TableGen. The Rust views and the `walrus` and `neuron` ops are all derived from these classes, so a
// new kind of field needs a case in each of their generators, and a new instruction needs none.

#ifndef FLOE_ISA_SCHEMA_TD
#define FLOE_ISA_SCHEMA_TD

// A closed set of names. Executables store a case by its position, so new cases go last.
class IsaEnum<string name_, string summary_, list<string> cases_> {
  string name = name_;
  string summary = summary_;
  list<string> cases = cases_;
  // The cases as identifiers, where camel case would misspell them.
  list<string> symbols = [];
}

// One named part of an instruction.
class IsaField<string kind_, string name_, string summary_> {
  // "operand", "operands", "column", "enum", "flag", "integer", "integers", "immediate" or "register".
  string kind = kind_;
  string name = name_;
  string summary = summary_;
  // "required", "optional", or "defaulted": `defaultCase` or `defaultValue` stands in when it is left out.
  string presence = "required";

  // For the kinds that touch memory, and for registers: "read", "write" or "read_write".
  string role = "read";
  // The memories that an operand may lie in, on some engine of some target.
  list<string> spaces = [];
  // "tile": as many partitions and elements as `dst`. "column": one element on each partition of `dst`.
  // "rows": as many partitions as `dst`. "own": the instruction has a rule of its own.
  string shape = "own";

  // For enums: the `name` of the IsaEnum.
  string enumName = "";
  string defaultCase = "";
  int defaultValue = 0;
}

defvar IsaOnChip = ["sbuf", "psum"];
defvar IsaSbuf = ["sbuf"];
defvar IsaPsum = ["psum"];
defvar IsaHbm = ["hbm"];
defvar IsaDmaReach = ["hbm", "sbuf"];

class IsaMemoryField<string kind_, string name_, string summary_, string role_, string shape_, list<string> spaces_>
    : IsaField<kind_, name_, summary_> {
  let role = role_;
  let shape = shape_;
  let spaces = spaces_;
}

// The main result, which is always the first field.
class IsaDst<string summary_, list<string> spaces_ = IsaOnChip, string role_ = "write">
    : IsaMemoryField<"operand", "dst", summary_, role_, "own", spaces_>;

class IsaInput<string name_, string summary_, string shape_ = "tile", list<string> spaces_ = IsaOnChip>
    : IsaMemoryField<"operand", name_, summary_, "read", shape_, spaces_>;

class IsaOptionalOperand<string name_, string summary_, string role_, string shape_, list<string> spaces_ = IsaOnChip>
    : IsaMemoryField<"operand", name_, summary_, role_, shape_, spaces_> {
  let presence = "optional";
}

class IsaOperands<string name_, string summary_, string role_, list<string> spaces_>
    : IsaMemoryField<"operands", name_, summary_, role_, "own", spaces_>;

// Either a constant or a tile.
class IsaColumn<string name_, string summary_, string presence_ = "required", string shape_ = "column">
    : IsaMemoryField<"column", name_, summary_, "read", shape_, IsaOnChip> {
  let presence = presence_;
}

class IsaChoice<string name_, string summary_, IsaEnum type, string default = ""> : IsaField<"enum", name_, summary_> {
  let enumName = type.name;
  let defaultCase = default;
  let presence = !if(!empty(default), "required", "defaulted");
}

class IsaOptionalChoice<string name_, string summary_, IsaEnum type> : IsaChoice<name_, summary_, type> {
  let presence = "optional";
}

// Off unless set.
class IsaFlag<string name_, string summary_> : IsaField<"flag", name_, summary_> {
  let presence = "defaulted";
}

class IsaInteger<string name_, string summary_, string presence_ = "required", int default = 0>
    : IsaField<"integer", name_, summary_> {
  let presence = presence_;
  let defaultValue = default;
}

class IsaIntegers<string name_, string summary_> : IsaField<"integers", name_, summary_>;

// An fp32 or integer constant.
class IsaImmediate<string name_, string summary_> : IsaField<"immediate", name_, summary_>;

// A register of the sequencer that runs the instruction.
class IsaRegister<string name_, string summary_, string role_ = "read", string presence_ = "required">
    : IsaField<"register", name_, summary_> {
  let role = role_;
  let presence = presence_;
}

def IsaEngine : IsaEnum<"Engine", "A sequencer, with the engine that it drives",
                        ["tensor", "vector", "scalar", "gpsimd", "sync"]> {
  let symbols = ["Tensor", "Vector", "Scalar", "GpSimd", "Sync"];
}

// Executables store the opcode, and a field by its position. So neither ever changes, and a field added later is
// optional or defaulted, and goes in `laterFields`.
class IsaInstruction<int opcode_, string mnemonic_, list<string> engines_, list<IsaField> fields_,
                     list<IsaField> laterFields = []> {
  int opcode = opcode_;
  string mnemonic = mnemonic_;
  string summary = ?;
  string description = ?;
  // The state that it touches without naming it. There is no default, so that none is forgotten.
  // "accumulators": its engine's reduce accumulators, as its field `reduce_cmd` says.
  // "reads_accumulators": it only reads those. "weights": what Tensor's array holds, and which of PSUM is fresh.
  // "reads_table": the function in its field `op`, from Scalar's table. "loads_table": it replaces that table.
  // "sequencer": its sequencer's registers, or where and when its stream goes on.
  // "other_core": it starts together with one like it, in the same engine's stream on the other core.
  // "other_devices": it starts together with one like it on each device of its group.
  list<string> effects = ?;
  // The engines that can run it on some target. With more than one, the field `engine` chooses.
  list<string> engines = engines_;
  list<IsaField> fields = !listconcat(
      fields_,
      !if(!gt(!size(engines_), 1),
          [IsaChoice<"engine", "The engine that runs or issues it", IsaEngine, !head(engines_)>]<IsaField>,
          []<IsaField>),
      laterFields);
  // "compute", "dma", or "sequencer" for what the sequencer does without its engine.
  string unit = "compute";
  // The most free dimensions that an operand's pattern may have.
  int freeDims = 3;
  // Set for what exists only once a program has been split into streams.
  bit neuronOnly = false;
}

#endif // FLOE_ISA_SCHEMA_TD
