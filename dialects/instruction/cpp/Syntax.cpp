//===- Syntax.cpp - The syntax that all instruction ops share -------------===//

#include "Syntax.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

using namespace mlir;
using namespace floe;

//===----------------------------------------------------------------------===//
// Numbers
//===----------------------------------------------------------------------===//

static constexpr uint32_t signBit = 1u << 31, infinity = 0x7f800000,
                          quietNaN = 0x7fc00000;

/// The bits of `1.5`, `inf`, `nan`, or `nan(0x1234)` with its mantissa.
static ParseResult parseMagnitude(OpAsmParser &parser, uint32_t &bits) {
  SMLoc location = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalKeyword("inf"))) {
    bits = infinity;
    return success();
  }
  if (succeeded(parser.parseOptionalKeyword("nan"))) {
    bits = quietNaN;
    if (failed(parser.parseOptionalLParen()))
      return success();
    if (parser.parseInteger(bits) || parser.parseRParen())
      return failure();
    if (bits == 0 || bits >> 23)
      return parser.emitError(location, "a NaN's mantissa has 1 to 23 bits");
    bits |= infinity;
    return success();
  }
  double value;
  if (parser.parseFloat(value))
    return failure();
  bits = llvm::bit_cast<uint32_t>(float(value));
  return success();
}

static ParseResult parseImmediate(OpAsmParser &parser, Attribute &attribute) {
  Builder &builder = parser.getBuilder();
  bool negative = succeeded(parser.parseOptionalMinus());
  uint64_t integer;
  OptionalParseResult parsed = parser.parseOptionalInteger(integer);
  if (parsed.has_value()) {
    if (succeeded(*parsed))
      attribute = builder.getI64IntegerAttr(negative ? -integer : integer);
    return *parsed;
  }
  uint32_t bits;
  if (parseMagnitude(parser, bits))
    return failure();
  APInt signedBits(32, negative ? bits ^ signBit : bits);
  attribute = builder.getFloatAttr(builder.getF32Type(),
                                   APFloat(APFloat::IEEEsingle(), signedBits));
  return success();
}

/// Prints the fewest digits that read back as `value`, in MLIR's float syntax.
static void printFinite(raw_ostream &out, float value) {
  char buffer[32] = {};
  std::to_chars(buffer, std::end(buffer) - 1, value);
  // The parser rounds twice, which can move those digits to the next float.
  double parsed;
  if (StringRef(buffer).getAsDouble(parsed) || float(parsed) != value)
    *std::to_chars(buffer, std::end(buffer) - 1, double(value)).ptr = '\0';
  StringRef text(buffer), digits = text.substr(0, text.find('e'));
  out << digits << (digits.contains('.') ? "" : ".0")
      << text.drop_front(digits.size());
}

static void printImmediate(raw_ostream &out, Attribute attribute) {
  if (auto integer = dyn_cast<IntegerAttr>(attribute)) {
    out << integer.getInt();
    return;
  }
  uint32_t bits =
      cast<FloatAttr>(attribute).getValue().bitcastToAPInt().getZExtValue();
  uint32_t magnitude = bits & ~signBit;
  out << (bits & signBit ? "-" : "");
  if (magnitude < infinity)
    printFinite(out, llvm::bit_cast<float>(magnitude));
  else if (magnitude == infinity)
    out << "inf";
  else if (magnitude == quietNaN)
    out << "nan";
  else
    out << "nan(0x" << llvm::utohexstr(magnitude - infinity) << ")";
}

ParseResult floe::parseNumbered(OpAsmParser &parser, char prefix,
                                int64_t &number) {
  SMLoc location = parser.getCurrentLocation();
  StringRef word;
  uint16_t parsed;
  if (parser.parseOptionalKeyword(&word) || word.front() != prefix ||
      word.drop_front().getAsInteger(10, parsed))
    return parser.emitError(location, "expected a name such as `")
           << prefix << "0`";
  number = parsed;
  return success();
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

ParseResult floe::parseStride(OpAsmParser &parser, int64_t &stride) {
  stride = 1;
  return failure(succeeded(parser.parseOptionalKeyword("by")) &&
                 parser.parseInteger(stride));
}

void floe::printStride(OpAsmPrinter &printer, int64_t stride) {
  if (stride != 1)
    printer << " by " << stride;
}

ParseResult floe::parseDims(OpAsmParser &parser, SmallVectorImpl<Dim> &dims) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    Dim &dim = dims.emplace_back();
    return failure(parser.parseInteger(dim.count) ||
                   parseStride(parser, dim.stride));
  });
}

void floe::printDims(OpAsmPrinter &printer, ArrayRef<Dim> dims) {
  printer << "[";
  llvm::interleaveComma(dims, printer, [&](Dim dim) {
    printer << dim.count;
    printStride(printer, dim.stride);
  });
  printer << "]";
}

//===----------------------------------------------------------------------===//
// Fields
//===----------------------------------------------------------------------===//

static ParseResult parseMemory(OpAsmParser &parser, Field &field,
                               OperandParser parseOperand) {
  auto parseOne = [&]() -> ParseResult {
    OptionalParseResult parsed = parseOperand(field);
    if (parsed.has_value())
      return *parsed;
    if (field.kind == Field::kind_column)
      return parseImmediate(parser, *field.attribute);
    return parser.emitError(parser.getCurrentLocation(),
                            "expected an operand for `")
           << field.name << "`";
  };
  if (field.kind != Field::kind_operands)
    return parseOne();
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne);
}

static ParseResult parseValue(OpAsmParser &parser, Field &field,
                              OperandParser parseOperand) {
  Builder &builder = parser.getBuilder();
  switch (field.kind) {
  case Field::kind_operand:
  case Field::kind_operands:
  case Field::kind_column:
    return parseMemory(parser, field, parseOperand);
  case Field::kind_immediate:
    return parseImmediate(parser, *field.attribute);
  case Field::kind_flag:
    *field.attribute = builder.getUnitAttr();
    return success();
  case Field::kind_enum: {
    StringRef name;
    if (parser.parseKeyword(&name))
      return failure();
    *field.attribute = builder.getStringAttr(name);
    return success();
  }
  case Field::kind_integer:
  case Field::kind_register: {
    int64_t value;
    if (field.kind == Field::kind_integer ? parser.parseInteger(value)
                                          : parseNumbered(parser, 'r', value))
      return failure();
    *field.attribute = builder.getI64IntegerAttr(value);
    return success();
  }
  case Field::kind_integers:
    *field.attribute = DenseI64ArrayAttr::parse(parser, {});
    return success(bool(*field.attribute));
  }
  llvm_unreachable("every kind has a case");
}

static void printValue(OpAsmPrinter &printer, const Field &field,
                       OperandPrinter printOperand) {
  if (field.kind == Field::kind_operands) {
    printer << "[";
    llvm::interleaveComma(
        llvm::seq(field.accesses->size()), printer,
        [&](size_t position) { printOperand(field, position); });
    printer << "]";
  } else if (field.accesses && !field.accesses->empty()) {
    printOperand(field, 0);
  } else if (auto name = dyn_cast<StringAttr>(*field.attribute)) {
    printer << name.getValue();
  } else if (auto list = dyn_cast<DenseI64ArrayAttr>(*field.attribute)) {
    list.print(printer);
  } else {
    printer << (field.kind == Field::kind_register ? "r" : "");
    printImmediate(printer.getStream(), *field.attribute);
  }
}

/// Parses `name = value` or a flag, for one of `unset`, and takes it from
/// those.
static ParseResult parseNamed(OpAsmParser &parser,
                              SmallVectorImpl<Field *> &unset,
                              OperandParser parseOperand) {
  for (Field **at = unset.begin(); at != unset.end(); ++at) {
    Field &field = **at;
    if (parser.parseOptionalKeyword(field.name))
      continue;
    unset.erase(at);
    return failure((field.kind != Field::kind_flag && parser.parseEqual()) ||
                   parseValue(parser, field, parseOperand));
  }
  InFlightDiagnostic error = parser.emitError(parser.getCurrentLocation());
  if (unset.empty())
    return error << "has no more fields";
  error << "expected one of the fields ";
  llvm::interleaveComma(unset, error,
                        [&](Field *field) { error << field->name; });
  return error;
}

ParseResult floe::parseFields(OpAsmParser &parser,
                              MutableArrayRef<Field> fields,
                              OperandParser parseOperand) {
  SmallVector<Field *> unset;
  bool first = true;
  for (Field &field : fields) {
    if (!field.required) {
      if (field.isStored())
        unset.push_back(&field);
      continue;
    }
    if (!std::exchange(first, false) && parser.parseOptionalComma())
      return parser.emitError(parser.getCurrentLocation(), "expected `,` and `")
             << field.name << "`";
    if (parseValue(parser, field, parseOperand))
      return failure();
  }
  while (succeeded(parser.parseOptionalComma()))
    if (parseNamed(parser, unset, parseOperand))
      return failure();
  return success();
}

void floe::printFields(OpAsmPrinter &printer, ArrayRef<Field> fields,
                       OperandPrinter printOperand) {
  const char *separator = " ";
  for (bool required : {true, false}) {
    for (const Field &field : fields) {
      if (field.required != required || !(required || field.isPresent()))
        continue;
      printer << std::exchange(separator, ", ");
      if (!required)
        printer << field.name;
      if (field.kind == Field::kind_flag)
        continue;
      printer << (required ? "" : " = ");
      printValue(printer, field, printOperand);
    }
  }
}
