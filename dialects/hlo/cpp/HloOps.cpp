// The ops of the `stablehlo` dialect.

#include "Syntax.h"

#define GET_OP_CLASSES
#include "HloOps.h.inc"

#define GET_OP_CLASSES
#include "HloOps.cpp.inc"

using namespace mlir;

namespace floe::hlo {

void HloDialect::addHloOps() {
  addOperations<
#define GET_OP_LIST
#include "HloOps.cpp.inc"
      >();
}

Operation *HloDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location location) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, location, type, elements);
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

} // namespace floe::hlo
