//===- Syntax.h - The syntax that all instruction ops share -----*- C++ -*-===//
//
// An instruction reads like its NKI call: the required fields in order, then
// any others as `name = value`, or as `name` alone for a flag. Only the
// operands that name memory differ between the dialects.
//
//===----------------------------------------------------------------------===//

#ifndef FLOE_INSTRUCTION_SYNTAX_H
#define FLOE_INSTRUCTION_SYNTAX_H

#include "Fields.h"

#include "mlir/IR/OpImplementation.h"

namespace floe {

/// Parses one memory operand of the field, if one comes next.
using OperandParser = llvm::function_ref<mlir::OptionalParseResult(Field &)>;
/// Prints the memory operand at a position in the field.
using OperandPrinter = llvm::function_ref<void(const Field &, size_t)>;

mlir::ParseResult parseFields(mlir::OpAsmParser &parser,
                              llvm::MutableArrayRef<Field> fields,
                              OperandParser parseOperand);
void printFields(mlir::OpAsmPrinter &printer, llvm::ArrayRef<Field> fields,
                 OperandPrinter printOperand);

/// `[4 by 128, 32]`: each count, with its stride unless that is 1.
mlir::ParseResult parseDims(mlir::OpAsmParser &parser,
                            llvm::SmallVectorImpl<Dim> &dims);
void printDims(mlir::OpAsmPrinter &printer, llvm::ArrayRef<Dim> dims);

/// An optional `by 2`.
mlir::ParseResult parseStride(mlir::OpAsmParser &parser, int64_t &stride);
void printStride(mlir::OpAsmPrinter &printer, int64_t stride);

/// A keyword such as `r3` or `s12`.
mlir::ParseResult parseNumbered(mlir::OpAsmParser &parser, char prefix,
                                int64_t &number);

} // namespace floe

#endif // FLOE_INSTRUCTION_SYNTAX_H
