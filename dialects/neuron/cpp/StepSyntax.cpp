//===- StepSyntax.cpp - Parsing and printing neuron instructions ----------===//
//
//   step      ::= fields (`after` condition)? (`and` condition)?
//                 (`then` update)? `spill`?
//   condition ::= semaphore `>=` (integer | register)
//   update    ::= semaphore (`+=` | `-=` | `=`) integer
//   operand   ::= space `(` (partition `,`)? integer (`+` register)?
//                 (`,` `base` register)? `)` type dims
//
//===----------------------------------------------------------------------===//

#include "Neuron.h"
#include "Syntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace floe;

namespace {
// src/step.rs has the same layouts.
enum SyncWord { WaitKind, Awaited, Count, UpdateKind, Updated, Amount, Spill };
enum WaitKinds { NoWait, ForConstant, ForRegister };
enum UpdateKinds { NoUpdate, Add, Subtract, Set };
/// An operand that does not move has only the first. A register is stored as
/// its number plus 1, and as 0 if there is none.
enum ExtraWord { Space, Offset, Base, ExtraWords };
/// The fields of `neuron.wait`.
enum WaitField { Semaphore, Threshold, ThresholdRegister };

struct Condition {
  int64_t kind = NoWait, semaphore = 0, count = 0;
};

const StringRef spaces[] = {"hbm", "sbuf", "psum"};
} // namespace

static bool isWait(OperationName name) { return name.stripDialect() == "wait"; }

ParseResult neuron::parseKeyword(OpAsmParser &parser, StringAttr &word) {
  StringRef text;
  if (parser.parseKeyword(&text))
    return failure();
  word = parser.getBuilder().getStringAttr(text);
  return success();
}

void neuron::printKeyword(OpAsmPrinter &printer, Operation *, StringAttr word) {
  printer << word.getValue();
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

static ParseResult parseRegister(OpAsmParser &parser, int64_t &stored) {
  if (parseNumbered(parser, 'r', stored))
    return failure();
  ++stored;
  return success();
}

static ParseResult parseAddress(OpAsmParser &parser, Access &access) {
  OptionalParseResult address = parser.parseOptionalInteger(access.offset);
  if (address.has_value()
          ? failed(*address)
          : parseNumbered(parser, 'p', access.partition) ||
                parser.parseComma() || parser.parseInteger(access.offset))
    return failure();
  if (succeeded(parser.parseOptionalPlus()) &&
      parseRegister(parser, access.extra[Offset]))
    return failure();
  return failure(succeeded(parser.parseOptionalComma()) &&
                 (parser.parseKeyword("base") ||
                  parseRegister(parser, access.extra[Base])));
}

static OptionalParseResult parseOperand(OpAsmParser &parser, Field &field) {
  StringRef space;
  if (parser.parseOptionalKeyword(&space, spaces))
    return std::nullopt;
  Access access;
  access.extra.resize(ExtraWords);
  access.extra[Space] = llvm::find(spaces, space) - spaces;
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseLParen() || parseAddress(parser, access) ||
      parser.parseRParen() || parser.parseType(access.element) ||
      parseDims(parser, access.dims))
    return failure();
  if (access.dims.empty())
    return parser.emitError(location, "has an operand with no dimensions");
  if (!access.extra[Offset] && !access.extra[Base])
    access.extra.resize(1);
  field.accesses->append(access);
  return success();
}

static void printOperand(OpAsmPrinter &printer, Access access) {
  access.extra.resize(ExtraWords);
  printer << spaces[access.extra[Space]] << "(";
  if (access.partition)
    printer << "p" << access.partition << ", ";
  printer << access.offset;
  if (int64_t offset = access.extra[Offset])
    printer << " + r" << offset - 1;
  if (int64_t base = access.extra[Base])
    printer << ", base r" << base - 1;
  printer << ") " << access.element;
  printDims(printer, access.dims);
}

//===----------------------------------------------------------------------===//
// Waits and updates
//===----------------------------------------------------------------------===//

/// Leaves `condition` as it is unless `keyword` comes next.
static ParseResult parseCondition(OpAsmParser &parser, StringRef keyword,
                                  Condition &condition) {
  if (parser.parseOptionalKeyword(keyword))
    return success();
  if (parseNumbered(parser, 's', condition.semaphore) ||
      parser.parseGreater() || parser.parseEqual())
    return failure();
  OptionalParseResult constant = parser.parseOptionalInteger(condition.count);
  condition.kind = constant.has_value() ? ForConstant : ForRegister;
  return constant.has_value() ? *constant
                              : parseNumbered(parser, 'r', condition.count);
}

static void printCondition(OpAsmPrinter &printer, StringRef keyword,
                           Condition condition) {
  if (condition.kind != NoWait)
    printer << " " << keyword << " s" << condition.semaphore
            << " >= " << (condition.kind == ForRegister ? "r" : "")
            << condition.count;
}

static ParseResult parseSecondCondition(OpAsmParser &parser, Fields &fields) {
  Condition second;
  if (parseCondition(parser, "and", second))
    return failure();
  if (second.kind == NoWait)
    return success();
  auto set = [&](WaitField field, int64_t value) {
    *fields.list[field].attribute =
        parser.getBuilder().getI64IntegerAttr(value);
  };
  set(Semaphore, second.semaphore);
  set(second.kind == ForConstant ? Threshold : ThresholdRegister, second.count);
  return success();
}

static Condition secondCondition(const Fields &fields) {
  auto get = [&](WaitField field) {
    auto value = cast_or_null<IntegerAttr>(*fields.list[field].attribute);
    return value ? value.getInt() : 0;
  };
  if (!fields.list[Semaphore].isPresent())
    return {};
  if (fields.list[ThresholdRegister].isPresent())
    return {ForRegister, get(Semaphore), get(ThresholdRegister)};
  return {ForConstant, get(Semaphore), get(Threshold)};
}

static ParseResult parseUpdate(OpAsmParser &parser, Sync &sync) {
  if (parser.parseOptionalKeyword("then"))
    return success();
  if (parseNumbered(parser, 's', sync[Updated]))
    return failure();
  sync[UpdateKind] = succeeded(parser.parseOptionalPlus())    ? Add
                     : succeeded(parser.parseOptionalMinus()) ? Subtract
                                                              : Set;
  return failure(parser.parseEqual() || parser.parseInteger(sync[Amount]));
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

ParseResult neuron::parseInstruction(OpAsmParser &parser, OperationState &state,
                                     Fields fields) {
  auto operand = [&](Field &field) { return parseOperand(parser, field); };
  bool wait = isWait(state.name);
  Sync &sync = *fields.sync;
  Condition first;
  if ((!wait && parseFields(parser, fields.list, operand)) ||
      parseCondition(parser, "after", first) ||
      (wait && parseSecondCondition(parser, fields)) ||
      parseUpdate(parser, sync))
    return failure();
  sync[WaitKind] = first.kind;
  sync[Awaited] = first.semaphore;
  sync[Count] = first.count;
  sync[Spill] = succeeded(parser.parseOptionalKeyword("spill"));
  return parser.parseOptionalAttrDict(state.attributes);
}

void neuron::printInstruction(OpAsmPrinter &printer, Operation *op,
                              const Fields &fields) {
  bool wait = isWait(op->getName());
  const Sync &sync = *fields.sync;
  if (!wait)
    printFields(printer, fields.list, [&](const Field &field, size_t position) {
      printOperand(printer, field.accesses->decode()[position]);
    });
  printCondition(printer, "after",
                 {sync[WaitKind], sync[Awaited], sync[Count]});
  if (wait)
    printCondition(printer, "and", secondCondition(fields));
  const char *operators[] = {"", " += ", " -= ", " = "};
  if (sync[UpdateKind] != NoUpdate)
    printer << " then s" << sync[Updated] << operators[sync[UpdateKind]]
            << sync[Amount];
  printer << (sync[Spill] ? " spill" : "");
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
}

LogicalResult neuron::verifyInstruction(Operation *op, const Fields &fields) {
  Operation *parent = op->getParentOp();
  if (!parent || parent->getName().getStringRef() != "neuron.stream")
    return op->emitOpError("must be directly in a `neuron.stream`");
  const Sync &sync = *fields.sync;
  if (uint64_t(sync[WaitKind]) > ForRegister ||
      uint64_t(sync[UpdateKind]) > Set)
    return op->emitOpError("has an unknown kind of wait or update");
  for (const Field &field : fields.list) {
    if (!field.accesses)
      continue;
    for (const Access &access : field.accesses->decode())
      if ((access.extra.size() != 1 && access.extra.size() != ExtraWords) ||
          uint64_t(access.extra[Space]) >= std::size(spaces))
        return op->emitOpError()
               << "has a malformed `extra` in `" << field.name << "`";
  }
  return fields.verify(op);
}
