// The `chlo` dialect.

#include "Hlo.h"

#include "ChloDialect.h.inc"

#define GET_OP_CLASSES
#include "ChloOps.h.inc"

#include "ChloDialect.cpp.inc"

#define GET_OP_CLASSES
#include "ChloOps.cpp.inc"

namespace floe::chlo {

void ChloDialect::initialize() {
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

} // namespace floe::chlo

FLOE_DEFINE_DIALECT(chlo, floe::chlo::ChloDialect)
