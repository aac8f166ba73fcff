//===- Walrus.h - The walrus dialect ----------------------------*- C++ -*-===//
//
// What the generated ops call. Their rules are checked in Rust.
//
//===----------------------------------------------------------------------===//

#ifndef FLOE_WALRUS_H
#define FLOE_WALRUS_H

#include "Fields.h"

#include "mlir/IR/OpImplementation.h"

namespace floe::walrus {

/// Whether `type` is a static, row-major memref of scalars in one of `spaces`.
bool isBufferIn(mlir::Type type, std::initializer_list<llvm::StringRef> spaces);
inline bool isBuffer(mlir::Type type) {
  return isBufferIn(type, {"hbm", "sbuf", "psum"});
}

/// `sbuf<128x512xf32>`. The memref itself, or an alias of it, is accepted too.
mlir::ParseResult parseBufferType(mlir::OpAsmParser &parser, mlir::Type &type);
void printBufferType(mlir::OpAsmPrinter &printer, mlir::Operation *,
                     mlir::Type type);

/// A constant's type follows from its value, and is not written.
mlir::ParseResult parseConstantType(mlir::OpAsmParser &parser,
                                    mlir::ElementsAttr value, mlir::Type &type);
inline void printConstantType(mlir::OpAsmPrinter &, mlir::Operation *,
                              mlir::ElementsAttr, mlir::Type) {}

/// One list of types, for the inputs and then the outputs.
mlir::ParseResult
parseProgramTypes(mlir::OpAsmParser &parser,
                  llvm::ArrayRef<mlir::OpAsmParser::UnresolvedOperand> inputs,
                  llvm::SmallVectorImpl<mlir::Type> &inputTypes,
                  llvm::SmallVectorImpl<mlir::Type> &outputTypes);
void printProgramTypes(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                       mlir::ValueRange, mlir::TypeRange, mlir::TypeRange);

mlir::ParseResult parseInstruction(mlir::OpAsmParser &parser,
                                   mlir::OperationState &state, Fields fields);
void printInstruction(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                      const Fields &fields);
/// Checks that the accesses and the operands agree.
llvm::LogicalResult verifyInstruction(mlir::Operation *op,
                                      const Fields &fields);

} // namespace floe::walrus

#endif // FLOE_WALRUS_H
