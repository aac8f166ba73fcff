// The custom directives of `dot_general` and `convolution`.

#include "Syntax.h"

using namespace mlir;

namespace floe::hlo {

static constexpr auto Square = AsmParser::Delimiter::Square;

/// `= [0] x [1]`.
static ParseResult parsePaired(OpAsmParser &parser, SmallVector<int64_t> &lhs,
                               SmallVector<int64_t> &rhs) {
  auto parseSide = [&](SmallVector<int64_t> &side) -> ParseResult {
    auto parsed = parseIntegers(parser);
    side = parsed.value_or(SmallVector<int64_t>());
    return LogicalResult(parsed);
  };
  return failure(parser.parseEqual() || parseSide(lhs) ||
                 parser.parseKeyword("x") || parseSide(rhs));
}

static void printPaired(OpAsmPrinter &printer, StringRef name,
                        ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  printer << name << " = ";
  printIntegers(printer, lhs);
  printer << " x ";
  printIntegers(printer, rhs);
}

ParseResult parseDotDimensions(OpAsmParser &parser,
                               DotDimensionsAttr &dimensions) {
  if (succeeded(parser.parseOptionalLSquare()))
    return parser.emitError(parser.getNameLoc(),
                            "has block scales or sparse operands, which Floe "
                            "does not support; scale or expand the operands "
                            "with plain ops first");
  SmallVector<int64_t> lhsBatching, rhsBatching, lhsContracting, rhsContracting;
  if (succeeded(parser.parseOptionalKeyword("batching_dims")) &&
      (parsePaired(parser, lhsBatching, rhsBatching) || parser.parseComma()))
    return failure();
  if (parser.parseKeyword("contracting_dims") ||
      parsePaired(parser, lhsContracting, rhsContracting))
    return failure();
  dimensions =
      DotDimensionsAttr::get(parser.getContext(), lhsBatching, rhsBatching,
                             lhsContracting, rhsContracting);
  return success();
}

void printDotDimensions(OpAsmPrinter &printer, Operation *,
                        DotDimensionsAttr dimensions) {
  if (!dimensions.getLhsBatchingDimensions().empty()) {
    printPaired(printer, "batching_dims", dimensions.getLhsBatchingDimensions(),
                dimensions.getRhsBatchingDimensions());
    printer << ", ";
  }
  printPaired(printer, "contracting_dims",
              dimensions.getLhsContractingDimensions(),
              dimensions.getRhsContractingDimensions());
}

static ParseResult parsePrecisionList(OpAsmParser &parser,
                                      ArrayAttr &precisions) {
  SmallVector<Attribute> parsed;
  auto parseOne = [&] {
    parsed.push_back(PrecisionAttr::parse(parser, {}));
    return failure(!parsed.back());
  };
  if (parser.parseCommaSeparatedList(Square, parseOne))
    return failure();
  precisions = parser.getBuilder().getArrayAttr(parsed);
  return success();
}

ParseResult parsePrecisions(OpAsmParser &parser, ArrayAttr &precisions) {
  return failure(succeeded(parser.parseOptionalComma()) &&
                 (parser.parseKeyword("precision") || parser.parseEqual() ||
                  parsePrecisionList(parser, precisions)));
}

void printPrecisions(OpAsmPrinter &printer, Operation *, ArrayAttr precisions) {
  if (precisions) {
    printer << ", precision = [";
    llvm::interleaveComma(precisions.getAsRange<PrecisionAttr>(), printer,
                          [&](PrecisionAttr precision) {
                            printer << stringifyPrecision(precision.getValue());
                          });
    printer << ']';
  }
}

ParseResult parseDotOptions(OpAsmParser &parser, ArrayAttr &precisions,
                            DotAlgorithmAttr &algorithm) {
  if (parser.parseOptionalComma())
    return success();
  if (succeeded(parser.parseOptionalKeyword("precision"))) {
    if (parser.parseEqual() || parsePrecisionList(parser, precisions))
      return failure();
    if (parser.parseOptionalComma())
      return success();
  }
  return failure(parser.parseKeyword("algorithm") || parser.parseEqual() ||
                 parser.parseCustomAttributeWithFallback(algorithm));
}

void printDotOptions(OpAsmPrinter &printer, Operation *, ArrayAttr precisions,
                     DotAlgorithmAttr algorithm) {
  printPrecisions(printer, nullptr, precisions);
  if (algorithm) {
    printer << ", algorithm = ";
    printer.printStrippedAttrOrType(algorithm);
  }
}

/// Parses `[b, 0, 1, f]` into the position of each role: the two `letters`,
/// then the spatial dimensions.
static ParseResult parseLayout(AsmParser &parser, StringRef letters,
                               SmallVector<int64_t> &positions) {
  SMLoc at = parser.getCurrentLocation();
  SmallVector<uint64_t> roles;
  auto parseRole = [&]() -> ParseResult {
    for (unsigned role : {0, 1})
      if (succeeded(parser.parseOptionalKeyword(letters.substr(role, 1)))) {
        roles.push_back(role);
        return success();
      }
    uint32_t spatial = 0;
    ParseResult parsed = parser.parseInteger(spatial);
    roles.push_back(uint64_t{spatial} + 2);
    return parsed;
  };
  if (parser.parseCommaSeparatedList(Square, parseRole))
    return failure();

  for (uint64_t role = 0; role < std::max<size_t>(roles.size(), 2); ++role) {
    auto *found = llvm::find(roles, role);
    if (found == roles.end())
      return parser.emitError(at)
             << "expected `" << letters[0] << "`, `" << letters[1]
             << "` and spatial dimensions numbered from 0, each once";
    positions.push_back(found - roles.begin());
  }
  return success();
}

static void printLayout(AsmPrinter &printer, StringRef letters,
                        ArrayRef<int64_t> positions) {
  printer << '[';
  llvm::interleaveComma(
      llvm::seq<int64_t>(positions.size()), printer, [&](int64_t position) {
        size_t role = llvm::find(positions, position) - positions.begin();
        if (role < 2)
          printer << letters[role];
        else
          printer << role - 2;
      });
  printer << ']';
}

ParseResult parseConvDimensions(AsmParser &parser,
                                ConvDimensionsAttr &dimensions) {
  SmallVector<int64_t> input, kernel, output;
  if (parseLayout(parser, "bf", input) || parser.parseKeyword("x") ||
      parseLayout(parser, "oi", kernel) || parser.parseArrow() ||
      parseLayout(parser, "bf", output))
    return failure();
  dimensions =
      ConvDimensionsAttr::get(parser.getContext(), input, kernel, output);
  return success();
}

void printConvDimensions(AsmPrinter &printer, Operation *,
                         ConvDimensionsAttr dimensions) {
  printLayout(printer, "bf", dimensions.getInput());
  printer << 'x';
  printLayout(printer, "oi", dimensions.getKernel());
  printer << "->";
  printLayout(printer, "bf", dimensions.getOutput());
}

Attribute ConvDimensionsAttr::parse(AsmParser &parser, Type) {
  ConvDimensionsAttr dimensions;
  if (parser.parseLess() || parseConvDimensions(parser, dimensions) ||
      parser.parseGreater())
    return {};
  return dimensions;
}

void ConvDimensionsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printConvDimensions(printer, nullptr, *this);
  printer << '>';
}

/// `[[0, 1], [2, 2]]`.
static ParseResult parsePadding(OpAsmParser &parser,
                                DenseIntElementsAttr &padding) {
  SmallVector<int64_t> edges;
  auto parsePair = [&] {
    return failure(
        parser.parseLSquare() || parser.parseInteger(edges.emplace_back()) ||
        parser.parseComma() || parser.parseInteger(edges.emplace_back()) ||
        parser.parseRSquare());
  };
  if (parser.parseCommaSeparatedList(Square, parsePair))
    return failure();
  auto type = RankedTensorType::get({static_cast<int64_t>(edges.size() / 2), 2},
                                    parser.getBuilder().getI64Type());
  padding = DenseIntElementsAttr::get(type, edges);
  return success();
}

ParseResult parseWindow(OpAsmParser &parser, DenseI64ArrayAttr &strides,
                        DenseIntElementsAttr &padding,
                        DenseI64ArrayAttr &lhsDilation,
                        DenseI64ArrayAttr &rhsDilation,
                        DenseBoolArrayAttr &reversal) {
  auto parseField = [&]() -> ParseResult {
    SMLoc at = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name) || parser.parseEqual())
      return failure();
    if (name == "stride" && !strides)
      return parser.parseCustomAttributeWithFallback(strides);
    if (name == "pad" && !padding)
      return parsePadding(parser, padding);
    if (name == "lhs_dilate" && !lhsDilation)
      return parser.parseCustomAttributeWithFallback(lhsDilation);
    if (name == "rhs_dilate" && !rhsDilation)
      return parser.parseCustomAttributeWithFallback(rhsDilation);
    if (name == "reverse" && !reversal)
      return parser.parseCustomAttributeWithFallback(reversal);
    return parser.emitError(at)
           << "expected stride, pad, lhs_dilate, rhs_dilate or reverse, each "
              "at most once, but got "
           << name;
  };
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Braces,
                                        parseField);
}

void printWindow(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr strides,
                 DenseIntElementsAttr padding, DenseI64ArrayAttr lhsDilation,
                 DenseI64ArrayAttr rhsDilation, DenseBoolArrayAttr reversal) {
  StringRef separator = "";
  auto printName = [&](StringRef name) {
    printer << std::exchange(separator, ", ") << name << " = ";
  };
  auto printArray = [&](StringRef name, auto array) {
    if (array) {
      printName(name);
      array.print(printer);
    }
  };

  printer << '{';
  printArray("stride", strides);
  if (padding) {
    printName("pad");
    auto edges = padding.getValues<int64_t>();
    printer << '[';
    llvm::interleaveComma(
        llvm::seq<int64_t>(padding.size() / 2), printer, [&](int64_t row) {
          printIntegers(printer, {edges[2 * row], edges[2 * row + 1]});
        });
    printer << ']';
  }
  printArray("lhs_dilate", lhsDilation);
  printArray("rhs_dilate", rhsDilation);
  printArray("reverse", reversal);
  printer << '}';
}

} // namespace floe::hlo
