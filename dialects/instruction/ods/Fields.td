// How a record of Instructions.td becomes an op. Both `walrus` and `neuron` derive their instructions from this.

#ifndef FLOE_INSTRUCTION_FIELDS_TD
#define FLOE_INSTRUCTION_FIELDS_TD

include "Floe/Hooks.td"
include "Instructions.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/Properties.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The interface in Fields.h.
def InstructionOpInterface : NativeOpTrait<"InstructionOp::Trait"> {
  let cppNamespace = "::floe";
}

def AccessesProp : Property<"::floe::Accesses", "access patterns"> {
  let defaultValue = "::floe::Accesses()";
}

class IsaCaseAttr<string name> : StringBasedAttr<CPred<"false">, ""> {
  defvar cases = !head(!filter(type, IsaEnums, !eq(type.name, name))).cases;
  let predicate = And<[StrAttr.predicate,
                       CPred<"::llvm::is_contained<::llvm::StringRef>({\"" # !interleave(cases, "\", \"") #
                             "\"}, ::llvm::cast<::mlir::StringAttr>($_self).getValue())">]>;
  let summary = "one of " # !interleave(cases, ", ");
}

def IsaImmediateAttr : AnyAttrOf<[F32Attr, I64Attr]>;

// Where a field lives in an op. Patterns go in the property `NAME_access`, and anything else in an attribute: `NAME`,
// or `NAME_constant` for a column, which may hold either. The field named `omitted` lives nowhere.
class FieldStorage<IsaField member, string omitted = ""> {
  bit isColumn = !eq(member.kind, "column");
  bit isMemory = !or(!eq(member.kind, "operand"), !eq(member.kind, "operands"));
  bit hasAttribute = !and(!not(isMemory), !ne(member.name, omitted));
  bit hasAccesses = !or(isColumn, isMemory);
  bit required = !eq(member.presence, "required");
  string accessesName = member.name # "_access";
  string attributeName = member.name # !if(isColumn, "_constant", "");

  Attr attribute = !cond(!eq(member.kind, "enum"): IsaCaseAttr<!if(!empty(member.enumName), "Engine", member.enumName)>,
                         !eq(member.kind, "flag"): UnitAttr,
                         !eq(member.kind, "integers"): DenseI64ArrayAttr,
                         !or(isColumn, !eq(member.kind, "immediate")): IsaImmediateAttr,
                         true: I64Attr);
  bit asItIs = !or(!eq(member.kind, "flag"), !and(required, !not(isColumn)));

  dag arguments = !con(
      !if(hasAccesses, !dag(ins, [AccessesProp], [accessesName]), (ins)),
      !if(hasAttribute,
          !dag(ins, [Arg<!if(asItIs, attribute, OptionalAttr<attribute>), member.summary>], [attributeName]),
          (ins)));

  // Its `floe::Field`, given the op's properties in `p`.
  string entry = "{\"" # member.name # "\", ::floe::Field::kind_" # member.kind # ", " #
                 !if(required, "true", "false") # ", " # !if(hasAccesses, "&p." # accessesName, "nullptr") # ", " #
                 !if(hasAttribute, "&p." # attributeName, "nullptr") # "}";

  // Its line in the dialect reference.
  string reference = "- `" # member.name # "`" # !if(required, "", " (optional)") # ": " # member.summary #
                     !if(!empty(member.defaultCase), "", ". The default is `" # member.defaultCase # "`") # ".";
}

// `dialect` supplies `parseInstruction`, `printInstruction` and `verifyInstruction`. `otherStorage` initialises the
// members of `floe::Fields` that follow the list.
class DerivedInstructionOp<Dialect dialect, IsaInstruction record, string otherStorage, list<Trait> traits,
                           string omitted = "">
    : Op<dialect, record.mnemonic, !listconcat([InstructionOpInterface], traits)> {
  dag storedFields = !foldl((ins), record.fields, all, member, !con(all, FieldStorage<member, omitted>.arguments));

  let summary = record.summary;
  let description = record.description # "\n    " #
                    !interleave(!foreach(member, !filter(member, record.fields, !ne(member.name, omitted)),
                                         FieldStorage<member>.reference), "\n    ");

  // Rust builds these ops through their fields, and ODS's own builders would take long to compile.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), "(void)$_state;">];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;

  let extraClassDeclaration = "static ::floe::Fields fieldsOf(Properties &p);";
  let extraClassDefinition = [{
    ::floe::Fields $cppClass::fieldsOf(Properties &p) {
      return {{}] # !interleave(!foreach(member, record.fields, FieldStorage<member, omitted>.entry), ", ") # "}, " #
      otherStorage # [{};
    }
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser, ::mlir::OperationState &state) {
      return parseInstruction(parser, state, fieldsOf(state.getOrAddProperties<Properties>()));
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) {
      printInstruction(printer, *this, fieldsOf(getProperties()));
    }
    ::llvm::LogicalResult $cppClass::verify() { return verifyInstruction(*this, fieldsOf(getProperties())); }
  }];
}

// The part of an op's C++ name that comes from its record.
class IsaName<IsaInstruction record> {
  string value = !substr(!cast<string>(record), !size("Isa"));
}

#endif // FLOE_INSTRUCTION_FIELDS_TD
