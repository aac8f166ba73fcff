// The `stablehlo` dialect and its attributes. The ops are slow to compile, so
// only the files that need them include their declarations.

#ifndef FLOE_HLO_H
#define FLOE_HLO_H

#include "Floe/Dialect.h"

#include "HloDialect.h.inc"
#include "HloEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "HloAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "HloTypes.h.inc"

namespace floe::chlo {

/// The share of `floeHloUnpack` that knows the attributes of `chlo`.
mlir::Attribute unpack(mlir::Attribute attribute);

} // namespace floe::chlo

namespace floe::hlo {

/// Stands in for the parser of an op that Floe lacks, to say so.
inline mlir::ParseResult refuseOp(mlir::OpAsmParser &parser,
                                  mlir::OperationState &) {
  return parser.emitError(parser.getNameLoc(),
                          "is not an op that Floe supports");
}

/// An array that holds an array of integers for each of `fields`.
template <typename... Fields>
mlir::Attribute integerLists(mlir::MLIRContext *context, Fields... fields) {
  return mlir::ArrayAttr::get(
      context, {mlir::DenseI64ArrayAttr::get(context, fields)...});
}

} // namespace floe::hlo

#endif // FLOE_HLO_H
