// The `stablehlo` dialect and its attributes. The ops are slow to compile, so
// only the files that need them include their declarations.

#ifndef FLOE_HLO_H
#define FLOE_HLO_H

#include "Floe/Dialect.h"

#include "HloDialect.h.inc"
#include "HloEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "HloAttrs.h.inc"

namespace floe::hlo {

/// Stands in for the parser of an op that Floe lacks, to say so.
inline mlir::ParseResult refuseOp(mlir::OpAsmParser &parser,
                                  mlir::OperationState &) {
  return parser.emitError(parser.getNameLoc(),
                          "is not an op that Floe supports");
}

} // namespace floe::hlo

#endif // FLOE_HLO_H
