// The custom directives that the assembly formats name.

#ifndef FLOE_HLO_SYNTAX_H
#define FLOE_HLO_SYNTAX_H

#include "Hlo.h"

namespace floe::hlo {

using Operands = llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand>;

/// `[1, 2, 3]`.
mlir::FailureOr<llvm::SmallVector<int64_t>>
parseIntegers(mlir::AsmParser &parser);
void printIntegers(mlir::AsmPrinter &printer, llvm::ArrayRef<int64_t> values);

/// One type if the operands and the result, which comes last, all have it.
/// Otherwise a function type.
mlir::ParseResult parseSharedTypeOf(mlir::OpAsmParser &parser,
                                    llvm::ArrayRef<mlir::Type *> types);
void printSharedTypeOf(mlir::OpAsmPrinter &printer, mlir::Operation *op);

template <typename... Types>
mlir::ParseResult parseSharedType(mlir::OpAsmParser &parser, Types &...types) {
  return parseSharedTypeOf(parser, {&types...});
}

template <typename... Types>
void printSharedType(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                     Types...) {
  printSharedTypeOf(printer, op);
}

/// The predicate's type and the one that the rest share, or a function type.
mlir::ParseResult parseSelectTypes(mlir::OpAsmParser &parser, mlir::Type &pred,
                                   mlir::Type &onTrue, mlir::Type &onFalse,
                                   mlir::Type &result);
void printSelectTypes(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                      mlir::Type pred, mlir::Type onTrue, mlir::Type onFalse,
                      mlir::Type result);

/// One list of types for both the operands and the results.
mlir::ParseResult parsePairedTypes(mlir::OpAsmParser &parser,
                                   llvm::SmallVectorImpl<mlir::Type> &operands,
                                   llvm::SmallVectorImpl<mlir::Type> &results);
void printPairedTypes(mlir::OpAsmPrinter &printer, mlir::Operation *,
                      mlir::TypeRange operands, mlir::TypeRange);

/// The result's type, from which that of its two parts follows.
mlir::ParseResult parseComplexTypes(mlir::OpAsmParser &parser, mlir::Type &real,
                                    mlir::Type &imaginary, mlir::Type &result);
void printComplexTypes(mlir::OpAsmPrinter &printer, mlir::Operation *,
                       mlir::Type, mlir::Type, mlir::Type result);

/// The tuple's type, from which those of its members follow.
mlir::ParseResult parseTupleTypes(mlir::OpAsmParser &parser,
                                  llvm::SmallVectorImpl<mlir::Type> &members,
                                  mlir::Type &result);
void printTupleTypes(mlir::OpAsmPrinter &printer, mlir::Operation *,
                     mlir::TypeRange, mlir::Type result);

/// The type that all of `operands` and the result have.
mlir::ParseResult parseTokenTypes(mlir::OpAsmParser &parser,
                                  const Operands &operands,
                                  llvm::SmallVectorImpl<mlir::Type> &types,
                                  mlir::Type &result);
void printTokenTypes(mlir::OpAsmPrinter &printer, mlir::Operation *,
                     mlir::OperandRange, mlir::TypeRange, mlir::Type result);

/// `@name`, which names no symbol of the module.
mlir::ParseResult parseTarget(mlir::OpAsmParser &parser,
                              mlir::StringAttr &target);
void printTarget(mlir::OpAsmPrinter &printer, mlir::Operation *,
                 mlir::StringAttr target);

/// Operands before a keyword, each followed by a comma.
mlir::ParseResult parseLeadingOperands(mlir::OpAsmParser &parser,
                                       Operands &operands);
void printLeadingOperands(mlir::OpAsmPrinter &printer, mlir::Operation *,
                          mlir::OperandRange operands);

/// `e5m10`.
mlir::ParseResult parseFloatFormat(mlir::OpAsmParser &parser,
                                   mlir::IntegerAttr &exponent,
                                   mlir::IntegerAttr &mantissa);
void printFloatFormat(mlir::OpAsmPrinter &printer, mlir::Operation *,
                      mlir::IntegerAttr exponent, mlir::IntegerAttr mantissa);

/// `[0:4:2, 1:3]`.
mlir::ParseResult parseRanges(mlir::OpAsmParser &parser,
                              mlir::DenseI64ArrayAttr &starts,
                              mlir::DenseI64ArrayAttr &limits,
                              mlir::DenseI64ArrayAttr &strides);
void printRanges(mlir::OpAsmPrinter &printer, mlir::Operation *,
                 llvm::ArrayRef<int64_t> starts, llvm::ArrayRef<int64_t> limits,
                 llvm::ArrayRef<int64_t> strides);

/// `batching_dims = [0] x [0], contracting_dims = [2] x [1]`.
mlir::ParseResult parseDotDimensions(mlir::OpAsmParser &parser,
                                     DotDimensionsAttr &dimensions);
void printDotDimensions(mlir::OpAsmPrinter &printer, mlir::Operation *,
                        DotDimensionsAttr dimensions);

/// `, precision = [DEFAULT, HIGH]`, or nothing.
mlir::ParseResult parsePrecisions(mlir::OpAsmParser &parser,
                                  mlir::ArrayAttr &precisions);
void printPrecisions(mlir::OpAsmPrinter &printer, mlir::Operation *,
                     mlir::ArrayAttr precisions);

/// `, precision = [DEFAULT, HIGH], algorithm = <...>`, each optional.
mlir::ParseResult parseDotOptions(mlir::OpAsmParser &parser,
                                  mlir::ArrayAttr &precisions,
                                  DotAlgorithmAttr &algorithm);
void printDotOptions(mlir::OpAsmPrinter &printer, mlir::Operation *,
                     mlir::ArrayAttr precisions, DotAlgorithmAttr algorithm);

/// `[b, 0, f]x[0, i, o]->[b, 0, f]`.
mlir::ParseResult parseConvDimensions(mlir::AsmParser &parser,
                                      ConvDimensionsAttr &dimensions);
void printConvDimensions(mlir::AsmPrinter &printer, mlir::Operation *,
                         ConvDimensionsAttr dimensions);

/// `{stride = [2], pad = [[0, 1]], lhs_dilate = [1], rhs_dilate = [1],
/// reverse = [false]}`, each optional.
mlir::ParseResult parseWindow(mlir::OpAsmParser &parser,
                              mlir::DenseI64ArrayAttr &strides,
                              mlir::DenseIntElementsAttr &padding,
                              mlir::DenseI64ArrayAttr &lhsDilation,
                              mlir::DenseI64ArrayAttr &rhsDilation,
                              mlir::DenseBoolArrayAttr &reversal);
void printWindow(mlir::OpAsmPrinter &printer, mlir::Operation *,
                 mlir::DenseI64ArrayAttr strides,
                 mlir::DenseIntElementsAttr padding,
                 mlir::DenseI64ArrayAttr lhsDilation,
                 mlir::DenseI64ArrayAttr rhsDilation,
                 mlir::DenseBoolArrayAttr reversal);

} // namespace floe::hlo

#endif // FLOE_HLO_SYNTAX_H
