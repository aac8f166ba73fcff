// The custom directives of elementwise, shape and indexing ops.

#include "Syntax.h"

using namespace mlir;

namespace floe::hlo {

FailureOr<SmallVector<int64_t>> parseIntegers(AsmParser &parser) {
  SmallVector<int64_t> values;
  auto parseOne = [&] { return parser.parseInteger(values.emplace_back()); };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  return values;
}

void printIntegers(AsmPrinter &printer, ArrayRef<int64_t> values) {
  printer << '[';
  llvm::interleaveComma(values, printer);
  printer << ']';
}

/// Hands out the inputs and then the one result of `signature`.
static ParseResult spread(OpAsmParser &parser, FunctionType signature,
                          ArrayRef<Type *> types) {
  size_t operands = types.size() - 1;
  if (signature.getNumInputs() != operands || signature.getNumResults() != 1)
    return parser.emitError(parser.getNameLoc())
           << "expected a type with " << operands
           << " operands and 1 result, but got " << signature;
  for (auto [slot, type] : llvm::zip(types, signature.getInputs()))
    *slot = type;
  *types.back() = signature.getResult(0);
  return success();
}

ParseResult parseSharedTypeOf(OpAsmParser &parser, ArrayRef<Type *> types) {
  Type type;
  if (parser.parseType(type))
    return failure();
  if (auto signature = dyn_cast<FunctionType>(type))
    return spread(parser, signature, types);
  for (Type *slot : types)
    *slot = type;
  return success();
}

void printSharedTypeOf(OpAsmPrinter &printer, Operation *op) {
  Type result = op->getResult(0).getType();
  if (llvm::all_of(op->getOperandTypes(),
                   [&](Type type) { return type == result; }))
    printer << result;
  else
    printer.printFunctionalType(op);
}

ParseResult parseSelectTypes(OpAsmParser &parser, Type &pred, Type &onTrue,
                             Type &onFalse, Type &result) {
  if (parser.parseType(pred))
    return failure();
  if (auto signature = dyn_cast<FunctionType>(pred))
    return spread(parser, signature, {&pred, &onTrue, &onFalse, &result});
  if (parser.parseComma() || parser.parseType(result))
    return failure();
  onTrue = onFalse = result;
  return success();
}

void printSelectTypes(OpAsmPrinter &printer, Operation *op, Type pred,
                      Type onTrue, Type onFalse, Type result) {
  if (onTrue == result && onFalse == result)
    printer << pred << ", " << result;
  else
    printer.printFunctionalType(op);
}

ParseResult parsePairedTypes(OpAsmParser &parser,
                             SmallVectorImpl<Type> &operands,
                             SmallVectorImpl<Type> &results) {
  if (parser.parseTypeList(operands))
    return failure();
  results = operands;
  return success();
}

void printPairedTypes(OpAsmPrinter &printer, Operation *, TypeRange operands,
                      TypeRange) {
  llvm::interleaveComma(operands, printer);
}

ParseResult parseComplexTypes(OpAsmParser &parser, Type &real, Type &imaginary,
                              Type &result) {
  if (parser.parseType(result))
    return failure();
  if (auto signature = dyn_cast<FunctionType>(result))
    return spread(parser, signature, {&real, &imaginary, &result});
  auto tensor = dyn_cast<RankedTensorType>(result);
  if (!tensor || !isa<ComplexType>(tensor.getElementType()))
    return parser.emitError(parser.getNameLoc())
           << "expected a tensor of complex numbers, but got " << result;
  real = imaginary =
      tensor.clone(cast<ComplexType>(tensor.getElementType()).getElementType());
  return success();
}

void printComplexTypes(OpAsmPrinter &printer, Operation *, Type, Type,
                       Type result) {
  printer << result;
}

ParseResult parseTupleTypes(OpAsmParser &parser, SmallVectorImpl<Type> &members,
                            Type &result) {
  TupleType tuple;
  if (parser.parseType(tuple))
    return failure();
  members.assign(tuple.begin(), tuple.end());
  result = tuple;
  return success();
}

void printTupleTypes(OpAsmPrinter &printer, Operation *, TypeRange,
                     Type result) {
  printer << result;
}

ParseResult parseTokenTypes(OpAsmParser &parser, const Operands &operands,
                            SmallVectorImpl<Type> &types, Type &result) {
  if (parser.parseType(result))
    return failure();
  types.assign(operands.size(), result);
  return success();
}

void printTokenTypes(OpAsmPrinter &printer, Operation *, OperandRange,
                     TypeRange, Type result) {
  printer << result;
}

ParseResult parseTarget(OpAsmParser &parser, StringAttr &target) {
  return parser.parseSymbolName(target);
}

void printTarget(OpAsmPrinter &printer, Operation *, StringAttr target) {
  printer.printSymbolName(target.getValue());
}

ParseResult parseLeadingOperands(OpAsmParser &parser, Operands &operands) {
  while (true) {
    OpAsmParser::UnresolvedOperand operand;
    OptionalParseResult parsed = parser.parseOptionalOperand(operand);
    if (!parsed.has_value())
      return success();
    if (*parsed || parser.parseComma())
      return failure();
    operands.push_back(operand);
  }
}

void printLeadingOperands(OpAsmPrinter &printer, Operation *,
                          OperandRange operands) {
  printer << operands << (operands.empty() ? "" : ",");
}

ParseResult parseFloatFormat(OpAsmParser &parser, IntegerAttr &exponent,
                             IntegerAttr &mantissa) {
  SMLoc at = parser.getCurrentLocation();
  StringRef format;
  if (parser.parseKeyword(&format))
    return failure();
  auto [exponentText, mantissaText] = format.split('m');
  int32_t exponentBits, mantissaBits;
  if (!exponentText.consume_front("e") ||
      exponentText.getAsInteger(10, exponentBits) ||
      mantissaText.getAsInteger(10, mantissaBits))
    return parser.emitError(at)
           << "expected a format such as e5m10, but got " << format;
  exponent = parser.getBuilder().getI32IntegerAttr(exponentBits);
  mantissa = parser.getBuilder().getI32IntegerAttr(mantissaBits);
  return success();
}

void printFloatFormat(OpAsmPrinter &printer, Operation *, IntegerAttr exponent,
                      IntegerAttr mantissa) {
  printer << 'e' << exponent.getInt() << 'm' << mantissa.getInt();
}

ParseResult parseRanges(OpAsmParser &parser, DenseI64ArrayAttr &starts,
                        DenseI64ArrayAttr &limits, DenseI64ArrayAttr &strides) {
  SmallVector<int64_t> start, limit, stride;
  auto parseRange = [&]() -> ParseResult {
    if (parser.parseInteger(start.emplace_back()) || parser.parseColon() ||
        parser.parseInteger(limit.emplace_back()))
      return failure();
    stride.push_back(1);
    return failure(succeeded(parser.parseOptionalColon()) &&
                   parser.parseInteger(stride.back()));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseRange))
    return failure();
  Builder &builder = parser.getBuilder();
  starts = builder.getDenseI64ArrayAttr(start);
  limits = builder.getDenseI64ArrayAttr(limit);
  strides = builder.getDenseI64ArrayAttr(stride);
  return success();
}

void printRanges(OpAsmPrinter &printer, Operation *, ArrayRef<int64_t> starts,
                 ArrayRef<int64_t> limits, ArrayRef<int64_t> strides) {
  printer << '[';
  llvm::interleaveComma(llvm::zip(starts, limits, strides), printer,
                        [&](auto range) {
                          auto [start, limit, stride] = range;
                          printer << start << ':' << limit;
                          if (stride != 1)
                            printer << ':' << stride;
                        });
  printer << ']';
}

} // namespace floe::hlo
