// The penguin dialect's registration and custom syntax.

#include "Floe/DeclaredAttributes.h"
#include "Floe/Dialect.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FoldInterfaces.h"

#include "PenguinDialect.h.inc"
#define GET_OP_CLASSES
#include "PenguinOps.h.inc"

using namespace mlir;
using namespace floe::penguin;

namespace {

/// The type of a tensor's elements once they are loaded.
Type scalarType(ShapedType tensor) {
  if (auto integer = dyn_cast<IntegerType>(tensor.getElementType()))
    return IntegerType::get(tensor.getContext(), integer.getWidth());
  return tensor.getElementType();
}

//===----------------------------------------------------------------------===//
// Indices: [%i * 2 + %k, -%j + 9]
//===----------------------------------------------------------------------===//

/// Adds `scale` times `expr` to a row of coefficients, if it is linear.
LogicalResult addToRow(AffineExpr expr, int64_t scale,
                       MutableArrayRef<int64_t> row) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    row.back() += scale * constant.getValue();
    return success();
  }
  if (auto variable = dyn_cast<AffineDimExpr>(expr)) {
    row[variable.getPosition()] += scale;
    return success();
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return success(succeeded(addToRow(binary.getLHS(), scale, row)) &&
                   succeeded(addToRow(binary.getRHS(), scale, row)));
  if (expr.getKind() == AffineExprKind::Mul)
    if (auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS()))
      return addToRow(binary.getLHS(), scale * factor.getValue(), row);
  return failure();
}

ParseResult
parseIndices(OpAsmParser &parser,
             SmallVectorImpl<OpAsmParser::UnresolvedOperand> &variables,
             DenseI64ArrayAttr &coefficients) {
  SMLoc start = parser.getCurrentLocation();
  Attribute map;
  NamedAttrList unused;
  if (parser.parseAffineMapOfSSAIds(variables, map, "map", unused))
    return failure();
  SmallVector<int64_t> rows;
  for (AffineExpr index : cast<AffineMapAttr>(map).getValue().getResults()) {
    SmallVector<int64_t> row(variables.size() + 1);
    if (failed(addToRow(index, 1, row)))
      return parser.emitError(start, "an index must be a constant plus "
                                     "constant multiples of values");
    rows.append(row);
  }
  coefficients = parser.getBuilder().getDenseI64ArrayAttr(rows);
  return success();
}

void printIndex(OpAsmPrinter &printer, ValueRange variables,
                ArrayRef<int64_t> row) {
  bool first = true;
  auto printSign = [&](int64_t of) {
    printer << (first ? (of < 0 ? "-" : "") : (of < 0 ? " - " : " + "));
    first = false;
  };
  for (auto [variable, multiple] : llvm::zip(variables, row)) {
    if (multiple == 0)
      continue;
    printSign(multiple);
    printer << variable;
    if (std::abs(multiple) != 1)
      printer << " * " << std::abs(multiple);
  }
  if (first || row.back() != 0) {
    printSign(row.back());
    printer << std::abs(row.back());
  }
}

void printIndices(OpAsmPrinter &printer, Operation *, ValueRange variables,
                  ArrayRef<int64_t> coefficients) {
  size_t width = variables.size() + 1;
  printer << '[';
  llvm::interleaveComma(
      llvm::seq(coefficients.size() / width), printer, [&](size_t row) {
        printIndex(printer, variables, coefficients.slice(row * width, width));
      });
  printer << ']';
}

//===----------------------------------------------------------------------===//
// Axes, (%i < 4, %j < 8), and regions
//===----------------------------------------------------------------------===//

struct Axes {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<int64_t> extents;
};

ParseResult parseAxes(OpAsmParser &parser, Axes &axes) {
  return parser.parseCommaSeparatedList(OpAsmParser::Delimiter::Paren, [&] {
    OpAsmParser::Argument &axis = axes.arguments.emplace_back();
    axis.type = parser.getBuilder().getIndexType();
    return failure(parser.parseArgument(axis) || parser.parseLess() ||
                   parser.parseInteger(axes.extents.emplace_back()));
  });
}

void printAxes(OpAsmPrinter &printer, Region &body, ArrayRef<int64_t> extents) {
  printer << " (";
  llvm::interleaveComma(
      llvm::zip(body.getArguments(), extents), printer, [&](auto axis) {
        printer.printRegionArgument(std::get<0>(axis), {}, /*omitType=*/true);
        printer << " < " << std::get<1>(axis);
      });
  printer << ')';
}

/// attributes {...} { body }
ParseResult parseBody(OpAsmParser &parser, OperationState &state, Axes &axes) {
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), axes.arguments));
}

void printAttributes(OpAsmPrinter &printer, Operation *op) {
  printer.printOptionalAttrDictWithKeyword(
      op->getDiscardableAttrDictionary().getValue());
}

void printBody(OpAsmPrinter &printer, Region &body) {
  printAttributes(printer, body.getParentOp());
  printer << ' ';
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

/// (%acc: f32, %next: f32) { body }
ParseResult parseScalarFunction(OpAsmParser &parser, Region &region) {
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parser.parseArgumentList(arguments,
                                          OpAsmParser::Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseRegion(region, arguments));
}

void printScalarFunction(OpAsmPrinter &printer, StringRef keyword,
                         Region &region) {
  printer << ' ' << keyword << " (";
  llvm::interleaveComma(region.getArguments(), printer, [&](auto argument) {
    printer.printRegionArgument(argument);
  });
  printer << ") ";
  printer.printRegion(region, /*printEntryBlockArgs=*/false);
}

/// %a, %b along 1 [flag] : types attributes {...}. The results have the types
/// of the inputs.
ParseResult parseRows(OpAsmParser &parser, OperationState &state,
                      StringRef flag = {}) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  int64_t dimension;
  if (parser.parseOperandList(inputs) || parser.parseKeyword("along") ||
      parser.parseInteger(dimension))
    return failure();
  Builder &builder = parser.getBuilder();
  state.addAttribute("dimension", builder.getI64IntegerAttr(dimension));
  if (!flag.empty() && succeeded(parser.parseOptionalKeyword(flag)))
    state.addAttribute(flag, builder.getUnitAttr());
  return failure(
      parser.parseColonTypeList(state.types) ||
      parser.resolveOperands(inputs, state.types, start, state.operands) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes));
}

void printRows(OpAsmPrinter &printer, Operation *op, int64_t dimension,
               StringRef flag = {}) {
  printer << ' ' << op->getOperands() << " along " << dimension << flag << " : "
          << op->getResultTypes();
  printAttributes(printer, op);
}

/// keyword(%a, %b : types), or keyword()
ParseResult parseTensors(OpAsmParser &parser, StringRef keyword,
                         SmallVectorImpl<Value> &tensors,
                         SmallVectorImpl<Type> &types) {
  SMLoc start = parser.getCurrentLocation();
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  return failure(parser.parseKeyword(keyword) || parser.parseLParen() ||
                 parser.parseOperandList(operands) ||
                 parser.parseOptionalColonTypeList(types) ||
                 parser.parseRParen() ||
                 parser.resolveOperands(operands, types, start, tensors));
}

void printTensors(OpAsmPrinter &printer, StringRef keyword,
                  OperandRange tensors) {
  printer << ' ' << keyword << '(' << tensors;
  if (!tensors.empty())
    printer << " : " << tensors.getTypes();
  printer << ')';
}

/// Names the first half of a region's arguments one way, and the rest another.
void nameHalves(Region &region, OpAsmSetValueNameFn setName, StringRef first,
                StringRef second) {
  for (BlockArgument argument : region.getArguments())
    setName(argument, 2 * argument.getArgNumber() < region.getNumArguments()
                          ? first
                          : second);
}

/// Numbers a body's axes on from those of the bodies around it: %i0, %i1, %k2.
void nameAxes(Region &body, OpAsmSetValueNameFn setName, StringRef prefix) {
  unsigned number = 0;
  for (Region *outer = body.getParentRegion(); outer;
       outer = outer->getParentRegion())
    number +=
        llvm::count_if(outer->getArgumentTypes(), llvm::IsaPred<IndexType>);
  for (BlockArgument axis : body.getArguments())
    setName(axis, (prefix + Twine(number++)).str());
}

} // namespace

//===----------------------------------------------------------------------===//
// The ops
//===----------------------------------------------------------------------===//

ParseResult NestOp::parse(OpAsmParser &parser, OperationState &state) {
  SMLoc start = parser.getCurrentLocation();
  Axes axes;
  if (parseAxes(parser, axes) || parser.parseArrow() ||
      parser.parseTypeList(state.types))
    return failure();
  // The op keeps its extents only as its results' shape.
  auto first = dyn_cast<RankedTensorType>(state.types.front());
  if (first && first.getShape() != ArrayRef(axes.extents))
    return parser.emitError(start, "the axes' extents (")
           << axes.extents << ") are not the shape of " << first;
  return parseBody(parser, state, axes);
}

void NestOp::print(OpAsmPrinter &printer) {
  printAxes(printer, getBody(), cast<ShapedType>(getType(0)).getShape());
  printer << " -> " << getResultTypes();
  printBody(printer, getBody());
}

void NestOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  nameAxes(region, setName, "i");
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  SMLoc start = parser.getCurrentLocation();
  Axes axes;
  SmallVector<OpAsmParser::UnresolvedOperand> inits;
  if (parseAxes(parser, axes) || parser.parseKeyword("init") ||
      parser.parseOperandList(inits, OpAsmParser::Delimiter::Paren) ||
      parser.parseArrow() || parser.parseTypeList(state.types) ||
      parser.resolveOperands(inits, state.types, start, state.operands))
    return failure();
  state.addAttribute(getExtentsAttrName(state.name),
                     parser.getBuilder().getDenseI64ArrayAttr(axes.extents));
  return failure(parseBody(parser, state, axes) ||
                 parser.parseKeyword("combine") ||
                 parseScalarFunction(parser, *state.addRegion()));
}

void ReduceOp::print(OpAsmPrinter &printer) {
  printAxes(printer, getBody(), getExtents());
  printer << " init(" << getInits() << ") -> " << getResultTypes();
  printBody(printer, getBody());
  printScalarFunction(printer, "combine", getCombiner());
}

void ReduceOp::getAsmBlockArgumentNames(Region &region,
                                        OpAsmSetValueNameFn setName) {
  if (&region == &getBody())
    nameAxes(region, setName, "k");
  else
    nameHalves(region, setName, "acc", "next");
}

ParseResult LoadOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand tensor;
  SmallVector<OpAsmParser::UnresolvedOperand> variables;
  DenseI64ArrayAttr coefficients;
  RankedTensorType type;
  if (parser.parseOperand(tensor) ||
      parseIndices(parser, variables, coefficients) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  state.addAttribute(getCoefficientsAttrName(state.name), coefficients);
  state.addTypes(scalarType(type));
  return failure(parser.resolveOperand(tensor, type, state.operands) ||
                 parser.resolveOperands(variables,
                                        parser.getBuilder().getIndexType(),
                                        state.operands));
}

void LoadOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getTensor();
  printIndices(printer, *this, getVariables(), getCoefficients());
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << getTensor().getType();
}

ParseResult UpdateOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  OpAsmParser::UnresolvedOperand dest;
  Axes axes;
  if (parser.parseOperand(dest) || parseAxes(parser, axes))
    return failure();
  state.addAttribute(getExtentsAttrName(state.name),
                     builder.getDenseI64ArrayAttr(axes.extents));
  if (succeeded(parser.parseOptionalKeyword("unique")))
    state.addAttribute(getUniqueAttrName(state.name), builder.getUnitAttr());
  if (parser.parseColonType(state.types.emplace_back()) ||
      parser.resolveOperand(dest, state.types.front(), state.operands) ||
      parseBody(parser, state, axes))
    return failure();
  Region &combiner = *state.addRegion();
  if (failed(parser.parseOptionalKeyword("combine")))
    return success();
  return parseScalarFunction(parser, combiner);
}

void UpdateOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getDest();
  printAxes(printer, getBody(), getExtents());
  printer << (getUnique() ? " unique" : "") << " : " << getType();
  printBody(printer, getBody());
  if (!getCombiner().empty())
    printScalarFunction(printer, "combine", getCombiner());
}

void UpdateOp::getAsmBlockArgumentNames(Region &region,
                                        OpAsmSetValueNameFn setName) {
  if (&region == &getBody())
    nameAxes(region, setName, "i");
  else
    nameHalves(region, setName, "old", "new");
}

ParseResult ScanOp::parse(OpAsmParser &parser, OperationState &state) {
  return failure(parseRows(parser, state, "reverse") ||
                 parser.parseKeyword("combine") ||
                 parseScalarFunction(parser, *state.addRegion()));
}

void ScanOp::print(OpAsmPrinter &printer) {
  printRows(printer, *this, getDimension(), getReverse() ? " reverse" : "");
  printScalarFunction(printer, "combine", getCombiner());
}

void ScanOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  nameHalves(region, setName, "acc", "next");
}

ParseResult SortOp::parse(OpAsmParser &parser, OperationState &state) {
  return failure(parseRows(parser, state) || parser.parseKeyword("by") ||
                 parseScalarFunction(parser, *state.addRegion()));
}

void SortOp::print(OpAsmPrinter &printer) {
  printRows(printer, *this, getDimension());
  printScalarFunction(printer, "by", getComparator());
}

void SortOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  for (BlockArgument argument : region.getArguments()) {
    unsigned number = argument.getArgNumber();
    setName(argument, ((number % 2 ? "b" : "a") + Twine(number / 2)).str());
  }
}

ParseResult ScalarCallOp::parse(OpAsmParser &parser, OperationState &state) {
  FlatSymbolRefAttr callee;
  SmallVector<Type> inputTypes;
  return failure(parser.parseAttribute(callee, getCalleeAttrName(state.name),
                                       state.attributes) ||
                 parseTensors(parser, "ins", state.operands, inputTypes) ||
                 parseTensors(parser, "outs", state.operands, state.types) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

void ScalarCallOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getCalleeAttr();
  printTensors(printer, "ins", getTensors().drop_back(getNumResults()));
  printTensors(printer, "outs", getTensors().take_back(getNumResults()));
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
}

/// This is C++ because only here does MLIR share its cache of symbols.
LogicalResult ScalarCallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *callee = symbols.lookupNearestSymbolFrom(*this, getCalleeAttr());
  if (!callee || callee->getName().getStringRef() != "func.func")
    return emitOpError() << "calls " << getCalleeAttr()
                         << ", which is not a function";
  auto signature = cast<FunctionType>(
      callee->getAttrOfType<TypeAttr>("function_type").getValue());
  auto holds = [](Type buffer, Value value) {
    auto memref = dyn_cast<MemRefType>(buffer);
    auto tensor = cast<ShapedType>(value.getType());
    return memref && memref.hasStaticShape() &&
           memref.getNumElements() == tensor.getNumElements() &&
           memref.getElementType() == scalarType(tensor);
  };
  if (signature.getNumResults() == 0 &&
      std::equal(signature.getInputs().begin(), signature.getInputs().end(),
                 getTensors().begin(), getTensors().end(), holds))
    return success();
  return emitOpError() << "needs a callee that takes a memref for each tensor "
                          "and returns nothing, not "
                       << signature;
}

//===----------------------------------------------------------------------===//
// The dialect
//===----------------------------------------------------------------------===//

#include "PenguinDialect.cpp.inc"
#define GET_OP_CLASSES
#include "PenguinOps.cpp.inc"

namespace {
/// Stops `canonicalize` from hoisting scalar constants out to the function, so
/// that an op on tensors holds its whole computation.
struct KeepConstants : DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;

  bool shouldMaterializeInto(Region *region) const final {
    Operation *op = region->getParentOp();
    return op->getParentOp()->getDialect() != op->getDialect();
  }
};
} // namespace

void PenguinDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "PenguinOps.cpp.inc"
      >();
  addInterfaces<floe::AlwaysInline, KeepConstants>();
}

FLOE_VERIFY_DECLARED_ATTRIBUTES(PenguinDialect)
FLOE_DEFINE_DIALECT(penguin, PenguinDialect)
