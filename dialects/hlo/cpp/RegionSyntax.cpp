// The syntax of `reduce` and `while`.

#include "Syntax.h"

#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "HloOps.h.inc"

using namespace mlir;

namespace floe::hlo {

/// The op that is the whole of the region, if the short form can spell it.
static Operation *shortForm(ReduceOp reduce) {
  Block &body = reduce.getBody().front();
  if (reduce.getInputs().size() != 1 || !llvm::hasNItems(body, 2))
    return nullptr;
  Operation *op = &body.front();
  Type element = getElementTypeOrSelf(reduce.getInputs().front());
  bool fits = op->getDialect() == reduce->getDialect() &&
              op->hasTrait<OpTrait::IsCommutative>() &&
              op->getAttrs().empty() &&
              llvm::equal(op->getOperands(), body.getArguments()) &&
              llvm::equal(op->getResults(), body.back().getOperands()) &&
              op->getResult(0).getType() == RankedTensorType::get({}, element);
  return fits ? op : nullptr;
}

/// Builds the region that `applies name` stands for.
static ParseResult expandShortForm(OpAsmParser &parser, OperationState &state,
                                   StringRef name, FunctionType type) {
  OperationName op(name, parser.getContext());
  if (op.getDialect() != state.name.getDialect() ||
      !op.hasTrait<OpTrait::IsCommutative>())
    return parser.emitError(parser.getNameLoc())
           << "expected a commutative stablehlo op after `applies`, but got "
           << name;
  std::optional<Location> written;
  if (parser.parseOptionalLocationSpecifier(written))
    return failure();
  state.location = written.value_or(state.location);

  Type scalar = RankedTensorType::get({}, parser.getBuilder().getI1Type());
  if (auto input = dyn_cast<RankedTensorType>(type.getInput(0)))
    scalar = input.clone(ArrayRef<int64_t>());
  OpBuilder builder(parser.getContext());
  Block *body = builder.createBlock(state.addRegion(), {}, {scalar, scalar},
                                    {state.location, state.location});
  Operation *applied = builder.create(state.location, op.getIdentifier(),
                                      body->getArguments(), scalar);
  ReturnOp::create(builder, state.location, applied->getResults());
  return success();
}

/// `reducer(%accumulator: type, %next: type) ... { ... }`, a pair per input.
static ParseResult parseReducer(OpAsmParser &parser, Region &region) {
  SmallVector<OpAsmParser::Argument> arguments, nexts;
  if (parser.parseKeyword("reducer"))
    return failure();
  while (succeeded(parser.parseOptionalLParen()))
    if (parser.parseArgument(arguments.emplace_back(), /*allowType=*/true) ||
        parser.parseComma() ||
        parser.parseArgument(nexts.emplace_back(), /*allowType=*/true) ||
        parser.parseRParen())
      return failure();
  arguments.append(nexts);
  return parser.parseRegion(region, arguments);
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands, inits;
  auto parseInput = [&] {
    return failure(
        parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
        parser.parseKeyword("init") || parser.parseColon() ||
        parser.parseOperand(inits.emplace_back()) || parser.parseRParen());
  };
  if (parser.parseCommaSeparatedList(parseInput))
    return failure();
  operands.append(inits);

  StringRef applied;
  if (succeeded(parser.parseOptionalKeyword("applies")) &&
      parser.parseKeyword(&applied))
    return failure();
  FunctionType type;
  if (parser.parseKeyword("across") || parser.parseKeyword("dimensions") ||
      parser.parseEqual() ||
      parser.parseCustomAttributeWithFallback(
          state.getOrAddProperties<Properties>().dimensions) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(),
                             state.operands))
    return failure();
  state.addTypes(type.getResults());
  return applied.empty() ? parseReducer(parser, *state.addRegion())
                         : expandShortForm(parser, state, applied, type);
}

void ReduceOp::print(OpAsmPrinter &printer) {
  llvm::interleaveComma(llvm::zip(getInputs(), getInitValues()), printer,
                        [&](auto pair) {
                          printer << '(' << std::get<0>(pair)
                                  << " init: " << std::get<1>(pair) << ')';
                        });
  Operation *applied = shortForm(*this);
  if (applied)
    printer << " applies " << applied->getName();
  printer << " across dimensions = ";
  printIntegers(printer, getDimensions());
  printer.printOptionalAttrDict((*this)->getAttrs(), {getDimensionsAttrName()});
  printer << " : ";
  printer.printFunctionalType(*this);
  if (applied)
    return;

  printer.printNewline();
  printer << " reducer";
  auto arguments = getBody().getArguments();
  for (auto [accumulator, next] :
       llvm::zip(arguments, arguments.take_back(arguments.size() / 2))) {
    printer << '(';
    printer.printRegionArgument(accumulator);
    printer << ", ";
    printer.printRegionArgument(next);
    printer << ") ";
  }
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

ParseResult WhileOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> carried;
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  if (parser.parseAssignmentList(carried, inputs) ||
      (!inputs.empty() && parser.parseColonTypeList(state.types)) ||
      parser.resolveOperands(inputs, state.types, parser.getNameLoc(),
                             state.operands))
    return failure();
  for (auto [argument, type] : llvm::zip(carried, state.types))
    argument.type = type;
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseKeyword("cond") ||
                 parser.parseRegion(*state.addRegion(), carried) ||
                 parser.parseKeyword("do") ||
                 parser.parseRegion(*state.addRegion(), carried));
}

/// The printer numbers sibling regions alike, so one list of names serves both.
void WhileOp::print(OpAsmPrinter &printer) {
  printer << '(';
  llvm::interleaveComma(llvm::zip(getBody().getArguments(), getInputs()),
                        printer, [&](auto pair) {
                          printer << std::get<0>(pair) << " = "
                                  << std::get<1>(pair);
                        });
  printer << ')';
  if (!getInputs().empty())
    printer << " : " << getInputs().getTypes();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  printer.printNewline();
  printer << "cond ";
  printer.printRegion(getCond(), /*printEntryBlockArgs=*/false);
  printer << " do ";
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

} // namespace floe::hlo
