//===- Buffers.cpp - The types of buffers, and their short syntax ---------===//

#include "Walrus.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace floe;

bool walrus::isBufferIn(Type type, std::initializer_list<StringRef> spaces) {
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref || !memref.hasStaticShape() || !memref.getLayout().isIdentity() ||
      !memref.getElementType().isIntOrFloat())
    return false;
  auto space = dyn_cast_or_null<StringAttr>(memref.getMemorySpace());
  return space && llvm::is_contained(spaces, space.getValue()) &&
         (space == "hbm" || memref.getRank() >= 2);
}

/// Null, after an error at `location`, if there is no such buffer.
static Type getBuffer(OpAsmParser &parser, SMLoc location,
                      ArrayRef<int64_t> shape, Type element, StringRef space) {
  return parser.getChecked<MemRefType>(
      location, shape, element, MemRefLayoutAttrInterface(),
      Attribute(parser.getBuilder().getStringAttr(space)));
}

ParseResult walrus::parseBufferType(OpAsmParser &parser, Type &type) {
  SMLoc location = parser.getCurrentLocation();
  StringRef space;
  if (succeeded(parser.parseOptionalKeyword(&space, {"hbm", "sbuf", "psum"}))) {
    SmallVector<int64_t> shape;
    Type element;
    if (parser.parseLess() ||
        parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
        parser.parseType(element) || parser.parseGreater())
      return failure();
    type = getBuffer(parser, location, shape, element, space);
    if (!type)
      return failure();
  } else if (parser.parseType(type)) {
    return failure();
  }
  if (!isBuffer(type))
    return parser.emitError(location,
                            "expected a buffer such as `hbm<8xf32>`, "
                            "or `sbuf<128x8xf32>` or `psum<128x8xf32>` "
                            "with the partitions first, not ")
           << type;
  return success();
}

void walrus::printBufferType(OpAsmPrinter &printer, Operation *, Type type) {
  auto memref = cast<MemRefType>(type);
  printer << cast<StringAttr>(memref.getMemorySpace()).getValue() << "<";
  for (int64_t extent : memref.getShape())
    printer << extent << "x";
  printer << memref.getElementType() << ">";
}

ParseResult walrus::parseConstantType(OpAsmParser &parser, ElementsAttr value,
                                      Type &type) {
  type =
      getBuffer(parser, parser.getNameLoc(), value.getShapedType().getShape(),
                value.getElementType(), "hbm");
  return success(bool(type));
}

ParseResult walrus::parseProgramTypes(
    OpAsmParser &parser, ArrayRef<OpAsmParser::UnresolvedOperand> inputs,
    SmallVectorImpl<Type> &inputTypes, SmallVectorImpl<Type> &outputTypes) {
  return parser.parseCommaSeparatedList([&] {
    auto &types = inputTypes.size() < inputs.size() ? inputTypes : outputTypes;
    return parseBufferType(parser, types.emplace_back());
  });
}

void walrus::printProgramTypes(OpAsmPrinter &printer, Operation *op, ValueRange,
                               TypeRange, TypeRange) {
  llvm::interleaveComma(op->getOperandTypes(), printer,
                        [&](Type type) { printBufferType(printer, op, type); });
}
