// The `chlo` dialect.

#include "Syntax.h"

#include "ChloDialect.h.inc"
#include "ChloEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "ChloAttrs.h.inc"

#define GET_OP_CLASSES
#include "ChloOps.h.inc"

#include "ChloDialect.cpp.inc"
#include "ChloEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "ChloAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "ChloOps.cpp.inc"

namespace floe::chlo {

void ChloDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ChloAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ChloOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}

std::optional<mlir::Dialect::ParseOpHook>
ChloDialect::getParseOperationHook(llvm::StringRef) const {
  return ParseOpHook(hlo::refuseOp);
}

mlir::Attribute unpack(mlir::Attribute attribute) {
  mlir::MLIRContext *context = attribute.getContext();
  return llvm::TypeSwitch<mlir::Attribute, mlir::Attribute>(attribute)
      .Case<ComparisonDirectionAttr, ComparisonTypeAttr>([&](auto choice) {
        return mlir::StringAttr::get(context, stringifyEnum(choice.getValue()));
      })
      .Case([&](RaggedDotDimensionsAttr dot) {
        return hlo::integerLists(
            context, dot.getLhsBatchingDimensions(),
            dot.getRhsBatchingDimensions(), dot.getLhsContractingDimensions(),
            dot.getRhsContractingDimensions(), dot.getLhsRaggedDimensions(),
            dot.getRhsGroupDimensions());
      })
      .Default(attribute);
}

} // namespace floe::chlo

FLOE_DEFINE_DIALECT(chlo, floe::chlo::ChloDialect)
