//===- Print.cpp - Printing walrus instructions ---------------------------===//
//
// Each operand takes the shortest form that reads back as the same offset and
// pattern: the whole buffer, a slice, or else the pattern itself. Parse.cpp has
// the grammar.
//
//===----------------------------------------------------------------------===//

#include "Geometry.h"
#include "Syntax.h"
#include "Walrus.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace floe;
using namespace floe::walrus;

namespace {

struct Sum {
  int64_t constant = 0;
  SmallVector<std::pair<Value, int64_t>, 1> terms;
};

struct Subscript {
  Sum first;
  /// Absent for a single index.
  std::optional<Dim> steps;
  int64_t extent;

  bool takesAll() const {
    return first.terms.empty() && first.constant == 0 && steps &&
           *steps == Dim{extent, 1};
  }
};

/// An access, with the values that it refers to.
struct Operand {
  Value buffer;
  Sum offset;
  Access access;
};

} // namespace

static void printSum(OpAsmPrinter &printer, const Sum &sum) {
  bool first = true;
  auto printSign = [&](int64_t number) {
    printer << (number < 0 ? (first ? "-" : " - ") : (first ? "" : " + "));
    first = false;
    return number < 0 ? -uint64_t(number) : uint64_t(number);
  };
  for (auto [index, multiple] : sum.terms) {
    uint64_t magnitude = printSign(multiple);
    printer << index;
    if (magnitude != 1)
      printer << " * " << magnitude;
  }
  if (first || sum.constant != 0) {
    uint64_t magnitude = printSign(sum.constant);
    printer << magnitude;
  }
}

static void printSubscript(OpAsmPrinter &printer, const Subscript &subscript) {
  if (subscript.takesAll()) {
    printer << ":";
    return;
  }
  printSum(printer, subscript.first);
  if (!subscript.steps)
    return;
  if (subscript.first.terms.empty() && subscript.steps->stride == 1) {
    printer << ":" << subscript.first.constant + subscript.steps->count;
    return;
  }
  printer << " +: " << subscript.steps->count;
  printStride(printer, subscript.steps->stride);
}

/// The subscripts, partitions apart, of the slice that `operand` is, if any.
static std::optional<SmallVector<Subscript>>
findSlice(const Operand &operand, const Geometry &geometry) {
  ArrayRef<Dim> dims =
      ArrayRef(operand.access.dims).drop_front(geometry.onChip);
  Sum rest = operand.offset;
  if (!geometry.slicesAs(operand.access.element) || dims.empty() ||
      rest.constant < 0 || llvm::is_contained(geometry.extents, 0))
    return std::nullopt;
  if (geometry.extents.empty() && dims == ArrayRef(Dim{1, 1}))
    dims = {};

  SmallVector<Subscript> slice;
  for (auto [extent, stride] : llvm::zip(geometry.extents, geometry.strides)) {
    Subscript subscript{{rest.constant / stride}, std::nullopt, extent};
    rest.constant %= stride;
    int64_t room = extent - subscript.first.constant;
    if (room < 1)
      return std::nullopt;
    if (!dims.empty() && dims[0].stride == stride && dims[0].count >= 1 &&
        dims[0].count <= room)
      subscript.steps = Dim{dims.consume_front().count, 1};
    llvm::erase_if(rest.terms, [&, stride = stride](auto term) {
      if (subscript.extent == 1 || term.second % stride != 0)
        return false;
      subscript.first.terms.push_back({term.first, term.second / stride});
      return true;
    });
    slice.push_back(subscript);
  }
  if (!dims.empty() || !rest.terms.empty() || rest.constant != 0)
    return std::nullopt;
  return slice;
}

static void printOperand(OpAsmPrinter &printer, const Operand &operand) {
  const Access &access = operand.access;
  Geometry geometry(cast<MemRefType>(operand.buffer.getType()));
  auto slice = findSlice(operand, geometry);

  SmallVector<Subscript> subscripts;
  if (geometry.onChip)
    subscripts.push_back(
        {{access.partition}, access.dims.front(), geometry.partitions});
  if (slice)
    subscripts.append(*slice);

  printer << operand.buffer;
  if (!llvm::all_of(subscripts, std::mem_fn(&Subscript::takesAll))) {
    printer << "[";
    llvm::interleaveComma(subscripts, printer, [&](const Subscript &subscript) {
      printSubscript(printer, subscript);
    });
    printer << "]";
  }
  if (access.element != geometry.element)
    printer << " as " << access.element;
  if (slice)
    return;
  printer << " from ";
  printSum(printer, operand.offset);
  printer << " ";
  printDims(printer, ArrayRef(access.dims).drop_front(geometry.onChip));
}

/// The operands of each field.
static SmallVector<SmallVector<Operand, 1>, 0>
operandsOf(Operation *op, const Fields &fields) {
  SmallVector<SmallVector<Operand, 1>, 0> operands(fields.list.size());
  unsigned next = 0;
  for (auto [field, ofField] : llvm::zip(fields.list, operands))
    if (field.accesses)
      for (const Access &access : field.accesses->decode())
        ofField.push_back({op->getOperand(next++), {access.offset}, access});
  for (auto &ofField : operands)
    for (Operand &operand : ofField)
      for (int64_t multiple : operand.access.extra)
        operand.offset.terms.push_back({op->getOperand(next++), multiple});
  return operands;
}

void walrus::printInstruction(OpAsmPrinter &printer, Operation *op,
                              const Fields &fields) {
  auto operands = operandsOf(op, fields);
  llvm::SmallSetVector<Value, 4> buffers;
  printFields(printer, fields.list, [&](const Field &field, size_t position) {
    const Operand &operand = operands[&field - fields.list.begin()][position];
    buffers.insert(operand.buffer);
    printOperand(printer, operand);
  });
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << (buffers.empty() ? "" : " : ");
  llvm::interleaveComma(buffers, printer, [&](Value buffer) {
    printBufferType(printer, op, buffer.getType());
  });
}

/// The printer relies on this, and the plugin has no Rust to check it.
LogicalResult walrus::verifyInstruction(Operation *op, const Fields &fields) {
  if (failed(fields.verify(op)))
    return failure();
  const int32_t *segment = fields.segments.begin();
  size_t needed = 0;
  for (const Field &field : fields.list) {
    if (!field.accesses)
      continue;
    size_t accesses = field.accesses->size();
    if (segment && size_t(*segment++) != accesses)
      return op->emitOpError() << "needs a buffer for each of the " << accesses
                               << " accesses of `" << field.name << "`";
    needed += accesses + field.accesses->extraCount();
  }
  if (needed != op->getNumOperands())
    return op->emitOpError() << "has " << op->getNumOperands()
                             << " operands, but its accesses need " << needed;
  return success();
}
