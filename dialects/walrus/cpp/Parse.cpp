//===- Parse.cpp - Parsing walrus instructions ----------------------------===//
//
//   operand    ::= buffer subscripts? (`as` type)? (`from` sum dims)?
//   subscripts ::= `[` (subscript (`,` subscript)*)? `]`
//   subscript  ::= `:` | sum | sum `:` integer | sum `+:` integer stride?
//   stride     ::= `by` integer
//   sum        ::= term ((`+` | `-`) term)*
//   term       ::= integer | index | index `*` integer | integer `*` index
//
// The types of the buffers come last, so an operand is first read as it is
// written, and flattened afterwards.
//
//===----------------------------------------------------------------------===//

#include "Geometry.h"
#include "Syntax.h"
#include "Walrus.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace floe;
using namespace floe::walrus;

using Name = OpAsmParser::UnresolvedOperand;

namespace {

struct Sum {
  int64_t constant = 0;
  SmallVector<std::pair<Name, int64_t>, 1> terms;

  /// Adds `scale * other`, unless that overflows.
  [[nodiscard]] bool add(const Sum &other, int64_t scale) {
    auto total = llvm::checkedMulAdd(other.constant, scale, constant);
    constant = total.value_or(0);
    for (auto [index, multiple] : other.terms) {
      if (llvm::MulOverflow(multiple, scale, multiple))
        return false;
      terms.push_back({index, multiple});
    }
    return total.has_value();
  }
};

struct Subscript {
  enum { All, Index, Range } kind = All;
  Sum first;
  Dim steps = {1, 1};
};

struct WrittenOperand {
  Field *field;
  Name buffer;
  std::optional<SmallVector<Subscript>> subscripts;
  Type view;
  /// Set for a pattern, which then has `dims`.
  std::optional<Sum> from;
  SmallVector<Dim> dims;
};

} // namespace

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

static ParseResult parseTerm(OpAsmParser &parser, Sum &term) {
  Name index;
  OptionalParseResult leadingIndex = parser.parseOptionalOperand(index);
  int64_t number = 1;
  if (leadingIndex.has_value()) {
    if (failed(*leadingIndex) ||
        (succeeded(parser.parseOptionalStar()) && parser.parseInteger(number)))
      return failure();
  } else {
    if (parser.parseInteger(number))
      return failure();
    if (failed(parser.parseOptionalStar())) {
      term.constant = number;
      return success();
    }
    if (parser.parseOperand(index))
      return failure();
  }
  term.terms.push_back({index, number});
  return success();
}

/// If `countFollows` is given, the sum may end with `+:`, and that sets it.
static ParseResult parseSum(OpAsmParser &parser, Sum &sum,
                            bool *countFollows = nullptr) {
  for (int64_t sign = succeeded(parser.parseOptionalMinus()) ? -1 : 1;;) {
    SMLoc location = parser.getCurrentLocation();
    Sum term;
    if (parseTerm(parser, term))
      return failure();
    if (!sum.add(term, sign))
      return parser.emitError(location, "has an offset beyond 64 bits");

    sign = succeeded(parser.parseOptionalMinus()) ? -1 : 1;
    if (sign > 0 && failed(parser.parseOptionalPlus()))
      return success();
    if (sign > 0 && countFollows && succeeded(parser.parseOptionalColon())) {
      *countFollows = true;
      return success();
    }
  }
}

static ParseResult parseSubscript(OpAsmParser &parser, Subscript &subscript) {
  if (succeeded(parser.parseOptionalColon()))
    return success();
  SMLoc location = parser.getCurrentLocation();
  bool countFollows = false;
  if (parseSum(parser, subscript.first, &countFollows))
    return failure();

  subscript.kind = Subscript::Range;
  if (countFollows)
    return failure(parser.parseInteger(subscript.steps.count) ||
                   parseStride(parser, subscript.steps.stride));
  if (failed(parser.parseOptionalColon())) {
    subscript.kind = Subscript::Index;
    return success();
  }
  if (!subscript.first.terms.empty())
    return parser.emitError(location, "expected `first +: count` for a range "
                                      "that moves with a loop");
  int64_t end;
  if (parser.parseInteger(end))
    return failure();
  subscript.steps.count =
      llvm::checkedSub(end, subscript.first.constant).value_or(-1);
  return success();
}

/// Parses what follows the buffer's name.
static ParseResult parseSelection(OpAsmParser &parser,
                                  WrittenOperand &operand) {
  if (succeeded(parser.parseOptionalLSquare())) {
    auto &subscripts = operand.subscripts.emplace();
    auto parseOne = [&] {
      return parseSubscript(parser, subscripts.emplace_back());
    };
    if (failed(parser.parseOptionalRSquare()) &&
        (parser.parseCommaSeparatedList(parseOne) || parser.parseRSquare()))
      return failure();
  }
  if (succeeded(parser.parseOptionalKeyword("as")) &&
      parser.parseType(operand.view))
    return failure();
  return failure(succeeded(parser.parseOptionalKeyword("from")) &&
                 (parseSum(parser, operand.from.emplace()) ||
                  parseDims(parser, operand.dims)));
}

//===----------------------------------------------------------------------===//
// Flattening
//===----------------------------------------------------------------------===//

namespace {

/// Turns one written operand into an offset and a pattern.
class Flattener {
public:
  Flattener(OpAsmParser &parser, const WrittenOperand &operand, MemRefType type)
      : parser(parser), operand(operand), geometry(type) {}

  /// Adds the access to the operand's field, and its loop indices to `indices`.
  ParseResult flatten(SmallVectorImpl<Name> &indices);

private:
  InFlightDiagnostic error() {
    return parser.emitError(operand.buffer.location, "operand `")
           << operand.field->name << "` ";
  }
  ParseResult takePartitions(const Subscript &subscript);
  ParseResult takeSlice(ArrayRef<Subscript> subscripts);

  OpAsmParser &parser;
  const WrittenOperand &operand;
  Geometry geometry;
  Access access;
  Sum offset;
};

} // namespace

ParseResult Flattener::takePartitions(const Subscript &subscript) {
  if (!subscript.first.terms.empty())
    return error() << "has partitions that move with a loop";
  access.partition = subscript.first.constant;
  access.dims.push_back(subscript.kind == Subscript::All
                            ? Dim{geometry.partitions, 1}
                            : subscript.steps);
  return success();
}

ParseResult Flattener::takeSlice(ArrayRef<Subscript> subscripts) {
  if (!geometry.slicesAs(access.element))
    return error() << "views " << geometry.element << " as " << access.element
                   << ", which needs a pattern: `from 0 [count]`";
  for (auto [subscript, extent, stride] :
       llvm::zip_equal(subscripts, geometry.extents, geometry.strides)) {
    Dim dim =
        subscript.kind == Subscript::All ? Dim{extent, 1} : subscript.steps;
    if (dim.count < 1)
      return error() << "has a range of " << dim.count << " elements";
    // Once flattened, a range that is too long would run into the next row.
    int64_t first = subscript.first.constant;
    auto last = llvm::checkedMulAdd(dim.count - 1, dim.stride, first);
    if (!last || llvm::MulOverflow(dim.stride, stride, dim.stride) ||
        !offset.add(subscript.first, stride))
      return error() << "has an offset beyond 64 bits";
    if (subscript.first.terms.empty() &&
        (std::min(first, *last) < 0 || std::max(first, *last) >= extent))
      return error() << "takes indices " << first << " to " << *last
                     << " of a dimension of " << extent;
    if (subscript.kind != Subscript::Index)
      access.dims.push_back(dim);
  }
  if (access.dims.size() == size_t(geometry.onChip))
    access.dims.push_back({1, 1});
  return success();
}

ParseResult Flattener::flatten(SmallVectorImpl<Name> &indices) {
  size_t rank = geometry.onChip + (operand.from ? 0 : geometry.extents.size());
  auto subscripts = operand.subscripts.value_or(SmallVector<Subscript>(rank));
  if (subscripts.size() != rank)
    return error() << "has " << subscripts.size() << " subscripts, but needs "
                   << rank;

  access.element = operand.view ? operand.view : geometry.element;
  if (geometry.onChip && takePartitions(subscripts.front()))
    return failure();
  if (operand.from) {
    offset = *operand.from;
    access.dims.append(operand.dims);
  } else if (takeSlice(ArrayRef(subscripts).drop_front(geometry.onChip))) {
    return failure();
  }

  access.offset = offset.constant;
  for (auto [index, multiple] : offset.terms) {
    indices.push_back(index);
    access.extra.push_back(multiple);
  }
  operand.field->accesses->append(access);
  return success();
}

/// Parses the type of each buffer, once, in the order of their first mention.
static ParseResult parseTypes(OpAsmParser &parser,
                              ArrayRef<WrittenOperand> operands,
                              SmallVectorImpl<Type> &types) {
  for (const WrittenOperand &operand : operands) {
    const Name &name = operand.buffer;
    auto *first = llvm::find_if(operands, [&](const WrittenOperand &other) {
      return other.buffer.name == name.name &&
             other.buffer.number == name.number;
    });
    Type type;
    if (first != &operand)
      type = types[first - operands.begin()];
    else if (types.empty() ? parser.parseOptionalColon()
                           : parser.parseOptionalComma())
      return parser.emitError(name.location, "lacks the type of ") << name.name;
    else if (parseBufferType(parser, type))
      return failure();
    types.push_back(type);
  }
  if (succeeded(parser.parseOptionalComma()))
    return parser.emitError(parser.getCurrentLocation(),
                            "has more types than buffers; a buffer that is "
                            "named twice is typed once");
  return success();
}

ParseResult walrus::parseInstruction(OpAsmParser &parser, OperationState &state,
                                     Fields fields) {
  SmallVector<WrittenOperand, 4> operands;
  auto parseOperand = [&](Field &field) -> OptionalParseResult {
    Name buffer;
    OptionalParseResult named = parser.parseOptionalOperand(buffer);
    if (!named.has_value() || failed(*named))
      return named;
    operands.push_back({&field, buffer});
    return parseSelection(parser, operands.back());
  };
  SmallVector<Type> types;
  if (parseFields(parser, fields.list, parseOperand) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parseTypes(parser, operands, types))
    return failure();

  SmallVector<Name> indices;
  for (Field &field : fields.list)
    for (auto [operand, type] : llvm::zip_equal(operands, types))
      if (operand.field == &field &&
          (parser.resolveOperand(operand.buffer, type, state.operands) ||
           Flattener(parser, operand, cast<MemRefType>(type)).flatten(indices)))
        return failure();
  Builder &builder = parser.getBuilder();
  if (parser.resolveOperands(indices, builder.getIndexType(), state.operands))
    return failure();
  fields.setSegments(state.operands.size());
  if (state.name.hasTrait<OpTrait::OneResult>())
    state.addTypes(builder.getI1Type());
  return success();
}
