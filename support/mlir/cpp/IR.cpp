// What MLIR's C API lacks for reading and editing IR. `src/glue.rs` declares
// these functions for Rust.

#include "Floe/DeclaredAttributes.h"
#include "Floe/Dialect.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/CAPI/Diagnostics.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/AsmState.h"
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

void floeSetHooks(floe::Hooks hooks, floe::AttributeHook attributeHook) {
  floe::hooks = hooks;
  floe::attributeHook = attributeHook;
}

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
  ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return wrap(parseSourceFile<ModuleOp>(sources, config).release());
}

bool floePrintBytecode(MlirContext context, MlirStringRef bytecode,
                       MlirStringRef name, MlirStringCallback write,
                       void *data) {
  // The reader needs the file's blobs aligned as they were when it was written.
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytecode.length, unwrap(name), llvm::Align(4096));
  llvm::copy(unwrap(bytecode), copy->getBufferStart());
  FallbackAsmResourceMap resources;
  ParserConfig config(unwrap(context), /*verifyAfterParse=*/false, &resources);
  Block block;
  if (failed(readBytecodeFile(*copy, &block, config)))
    return false;
  OwningOpRef<Operation *> root =
      detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &block, unwrap(context), UnknownLoc::get(unwrap(context)));
  if (!root)
    return false;
  // Neither the generic form nor hexadecimal trusts what nothing has checked:
  // an op's structure, and the length of a constant's data.
  OpPrintingFlags flags;
  flags.printGenericOpForm().enableDebugInfo().printLargeElementsAttrWithHex(0);
  AsmState state(*root, flags, /*locationMap=*/nullptr, &resources);
  detail::CallbackOstream out(write, data);
  root->print(out, state);
  return true;
}

void floeEmit(MlirLocation location, MlirDiagnosticSeverity severity,
              bool isInternal, MlirStringRef message, size_t noteCount,
              const MlirLocation *noteLocations, const MlirStringRef *notes) {
  InFlightDiagnostic diagnostic =
      severity == MlirDiagnosticError     ? emitError(unwrap(location))
      : severity == MlirDiagnosticWarning ? emitWarning(unwrap(location))
                                          : emitRemark(unwrap(location));
  diagnostic << unwrap(message);
  // Metadata is never printed, and stays with the diagnostic across threads.
  if (isInternal)
    diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(1);
  for (size_t i = 0; i < noteCount; ++i)
    diagnostic.attachNote(unwrap(noteLocations[i])) << unwrap(notes[i]);
}

bool floeIsInternal(MlirDiagnostic diagnostic) {
  return !unwrap(diagnostic).getMetadata().empty();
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
