//===- Neuron.h - The neuron dialect ----------------------------*- C++ -*-===//
//
// What the generated ops call. Their rules are checked in Rust.
//
//===----------------------------------------------------------------------===//

#ifndef FLOE_NEURON_H
#define FLOE_NEURON_H

#include "Fields.h"

#include "mlir/IR/OpImplementation.h"

namespace floe::neuron {

/// A string, written without its quotes.
mlir::ParseResult parseKeyword(mlir::OpAsmParser &parser,
                               mlir::StringAttr &word);
void printKeyword(mlir::OpAsmPrinter &printer, mlir::Operation *,
                  mlir::StringAttr word);

mlir::ParseResult parseInstruction(mlir::OpAsmParser &parser,
                                   mlir::OperationState &state, Fields fields);
void printInstruction(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                      const Fields &fields);
/// Checks that the op is in a stream, and that its words can be printed.
llvm::LogicalResult verifyInstruction(mlir::Operation *op,
                                      const Fields &fields);

} // namespace floe::neuron

#endif // FLOE_NEURON_H
