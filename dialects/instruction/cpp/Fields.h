//===- Fields.h - The fields of an instruction op ---------------*- C++ -*-===//
//
// The `walrus` and `neuron` dialects have an op for each record of
// Instructions.td. Each op lists its fields, and that list is all that the
// parser, the printer and the Rust side see. So none of them has code for any
// one instruction.
//
//===----------------------------------------------------------------------===//

#ifndef FLOE_INSTRUCTION_FIELDS_H
#define FLOE_INSTRUCTION_FIELDS_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/OpDefinition.h"

namespace floe {

/// `count` elements, `stride` elements apart.
struct Dim {
  int64_t count, stride;
  bool operator==(const Dim &other) const {
    return count == other.count && stride == other.stride;
  }
};

/// Which elements an operand touches.
struct Access {
  mlir::Type element;
  int64_t partition = 0;
  int64_t offset = 0;
  /// Outermost first. On chip the first is the partitions.
  llvm::SmallVector<Dim, 5> dims;
  /// Each dialect gives these a meaning of its own.
  llvm::SmallVector<int64_t, 4> extra;
};

/// The accesses of one field, as a native property. An attribute would be
/// uniqued and never freed, and a program has millions that all differ.
class Accesses {
public:
  llvm::SmallVector<Access, 1> decode() const;
  void append(const Access &access);
  size_t size() const;
  /// The size of `extra`, summed over the accesses.
  size_t extraCount() const;
  bool empty() const { return words.empty(); }

  bool operator==(const Accesses &other) const { return words == other.words; }
  bool operator!=(const Accesses &other) const { return words != other.words; }

  /// For each access: the element type's pointer, the partition, the offset,
  /// the rank and the size of `extra`; each dimension's count and stride; and
  /// `extra`. src/access.rs has the same layout.
  llvm::SmallVector<int64_t, 0> words;
};

llvm::hash_code hash_value(const Accesses &accesses);
mlir::Attribute convertToAttribute(mlir::MLIRContext *context,
                                   const Accesses &accesses);
llvm::LogicalResult
convertFromAttribute(Accesses &accesses, mlir::Attribute attribute,
                     llvm::function_ref<mlir::InFlightDiagnostic()> emitError);
void writeToMlirBytecode(mlir::DialectBytecodeWriter &writer,
                         const Accesses &accesses);
llvm::LogicalResult readFromMlirBytecode(mlir::DialectBytecodeReader &reader,
                                         Accesses &accesses);

/// One field of one op, and where in its properties it is stored.
struct Field {
  /// The kinds of Schema.td.
  enum Kind {
    kind_operand,
    kind_operands,
    kind_column,
    kind_enum,
    kind_flag,
    kind_integer,
    kind_integers,
    kind_immediate,
    kind_register,
  };

  const char *name;
  Kind kind;
  bool required;
  /// Null unless the field can name memory.
  Accesses *accesses;
  /// Null unless the field can hold anything else.
  mlir::Attribute *attribute;

  /// A dialect may leave out a field whose value it knows otherwise.
  bool isStored() const { return accesses || attribute; }
  bool isPresent() const {
    return (accesses && !accesses->empty()) || (attribute && *attribute);
  }
};

/// The wait and the update of a `neuron` op. dialects/neuron gives the layout.
using Sync = std::array<int64_t, 7>;

/// All that an instruction op stores.
struct Fields {
  llvm::SmallVector<Field, 12> list;
  /// The op's `operandSegmentSizes`, if it has them.
  llvm::MutableArrayRef<int32_t> segments;
  Sync *sync = nullptr;

  /// Sizes the segments: one for each field that can name memory, and a last
  /// one for whatever remains of `operandCount` operands.
  void setSegments(size_t operandCount);
  /// Checks that each field holds as many values as its kind allows.
  llvm::LogicalResult verify(mlir::Operation *op) const;
};

class InstructionOp;

struct InstructionOpModels {
  struct Concept {
    Fields (*getFields)(mlir::Operation *);
  };
  template <typename Op> struct Model : Concept {
    using Interface = InstructionOp;
    Model() : Concept{getFields} {}
    static Fields getFields(mlir::Operation *op) {
      return Op::fieldsOf(Op(op).getProperties());
    }
  };
  template <typename Op> struct FallbackModel;
  template <typename Model, typename Op> struct ExternalModel;
};

/// The interface of every op that has a static `fieldsOf(Properties &)`.
class InstructionOp
    : public mlir::OpInterface<InstructionOp, InstructionOpModels> {
public:
  using OpInterface::OpInterface;
  Fields getFields() { return getImpl()->getFields(getOperation()); }
};

} // namespace floe

MLIR_DECLARE_EXPLICIT_TYPE_ID(floe::InstructionOp)

#endif // FLOE_INSTRUCTION_FIELDS_H
