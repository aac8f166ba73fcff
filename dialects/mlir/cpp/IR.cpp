// What MLIR's C API lacks for reading and editing IR. `src/glue.rs` declares
// these functions for Rust.

#include "Floe/Dialect.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace {

/// MLIR asks no dialect about an attribute without a prefix, as `opt_level` is.
/// But a module's verifier does call this interface on each op inside it.
struct FunctionVerifier
    : SymbolUserOpInterface::ExternalModel<FunctionVerifier, func::FuncOp> {
  LogicalResult verifySymbolUses(Operation *op, SymbolTableCollection &) const {
    return floe::verifyInRust(op);
  }
};

} // namespace

extern "C" {

void floeSetHooks(floe::Hooks hooks) { floe::hooks = hooks; }

void floeExtendFunctions(MlirDialectRegistry registry) {
  func::registerInlinerExtension(*unwrap(registry));
  unwrap(registry)->addExtension(
      +[](MLIRContext *context, func::FuncDialect *) {
        func::FuncOp::attachInterface<FunctionVerifier>(*context);
      });
}

void floeOmitOpsFromDiagnostics(MlirContext context) {
  unwrap(context)->printOpOnDiagnostic(false);
}

MlirModule floeParseModule(MlirContext context, MlirStringRef source,
                           MlirStringRef name) {
  llvm::SourceMgr sources;
  // The copy ends in the null that the lexer relies on.
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), unwrap(name)), {});
  return wrap(parseSourceFile<ModuleOp>(sources, unwrap(context)).release());
}

void floeEmit(MlirLocation location, bool isError, MlirStringRef message,
              size_t noteCount, const MlirLocation *noteLocations,
              const MlirStringRef *notes) {
  InFlightDiagnostic diagnostic =
      isError ? emitError(unwrap(location)) : emitWarning(unwrap(location));
  diagnostic << unwrap(message);
  for (size_t i = 0; i < noteCount; ++i)
    diagnostic.attachNote(unwrap(noteLocations[i])) << unwrap(notes[i]);
}

MlirOperation floePreviousOp(MlirOperation op) {
  return wrap(unwrap(op)->getBlock() ? unwrap(op)->getPrevNode() : nullptr);
}

MlirOperation floeLastOp(MlirBlock block) {
  return wrap(unwrap(block)->empty() ? nullptr : &unwrap(block)->back());
}

bool floeIsPure(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }

void floeDropOperands(MlirOperation op) { unwrap(op)->dropAllReferences(); }

MlirAttribute floeProperties(MlirOperation op) {
  return wrap(unwrap(op)->getPropertiesAsAttribute());
}

bool floeSetProperties(MlirOperation op, MlirAttribute properties) {
  return succeeded(unwrap(op)->setPropertiesFromAttribute(
      unwrap(properties), [&] { return unwrap(op)->emitOpError(); }));
}
}
