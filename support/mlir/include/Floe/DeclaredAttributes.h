// Hands the attributes that have a dialect's prefix to its Rust declarations.

#ifndef FLOE_DECLARED_ATTRIBUTES_H
#define FLOE_DECLARED_ATTRIBUTES_H

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"

namespace floe {

using AttributeHook = bool (*)(MlirOperation, MlirStringRef name,
                               MlirAttribute value, bool isOnArgument);

/// Null in the plugin, which holds no Rust.
inline AttributeHook attributeHook;

inline mlir::LogicalResult verifyAttributeInRust(mlir::Operation *op,
                                                 mlir::NamedAttribute attribute,
                                                 bool isOnArgument) {
  return mlir::success(!attributeHook ||
                       attributeHook(wrap(op),
                                     wrap(attribute.getName().strref()),
                                     wrap(attribute.getValue()), isOnArgument));
}

} // namespace floe

/// Defines what `hasOperationAttrVerify` and `hasRegionArgAttrVerify` declare.
#define FLOE_VERIFY_DECLARED_ATTRIBUTES(Class)                                 \
  mlir::LogicalResult Class::verifyOperationAttribute(                         \
      mlir::Operation *op, mlir::NamedAttribute attribute) {                   \
    return floe::verifyAttributeInRust(op, attribute, false);                  \
  }                                                                            \
  mlir::LogicalResult Class::verifyRegionArgAttribute(                         \
      mlir::Operation *op, unsigned, unsigned,                                 \
      mlir::NamedAttribute attribute) {                                        \
    return floe::verifyAttributeInRust(op, attribute, true);                   \
  }

#endif // FLOE_DECLARED_ATTRIBUTES_H
