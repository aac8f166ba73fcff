// What the C++ of every Floe dialect shares.

#ifndef FLOE_DIALECT_H
#define FLOE_DIALECT_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace floe {

/// The way into Rust. Both are null in the plugin, which holds no Rust.
struct Hooks {
  bool (*verify)(MlirOperation);
  MlirValue (*fold)(MlirOperation);
};
inline Hooks hooks;

inline mlir::LogicalResult verifyInRust(mlir::Operation *op) {
  return mlir::success(!hooks.verify || hooks.verify(wrap(op)));
}

template <typename Op>
struct VerifiedInRust : mlir::OpTrait::TraitBase<Op, VerifiedInRust> {
  static mlir::LogicalResult verifyRegionTrait(mlir::Operation *op) {
    return verifyInRust(op);
  }
};

template <typename Op>
struct FoldedInRust : mlir::OpTrait::TraitBase<Op, FoldedInRust> {
  static mlir::OpFoldResult foldTrait(mlir::Operation *op,
                                      llvm::ArrayRef<mlir::Attribute>) {
    mlir::Value folded = hooks.fold ? unwrap(hooks.fold(wrap(op))) : nullptr;
    return folded ? mlir::OpFoldResult(folded) : mlir::OpFoldResult();
  }
};

/// Lets upstream's inliner move a dialect's ops, and inline into their regions.
struct AlwaysInline : mlir::DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(mlir::Operation *, mlir::Region *, bool,
                       mlir::IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(mlir::Region *, mlir::Region *, bool,
                       mlir::IRMapping &) const final {
    return true;
  }
};

} // namespace floe

/// Defines the handle through which Rust and the plugin register a dialect.
#define FLOE_DEFINE_DIALECT(name, Class)                                       \
  extern "C" {                                                                 \
  MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(name, name, Class)                     \
  }

#endif // FLOE_DIALECT_H
