// The `sdy` dialect, whose attributes stay text.

#include "Hlo.h"

#include "SdyDialect.h.inc"

#define GET_OP_CLASSES
#include "SdyOps.h.inc"

using namespace mlir;

namespace floe::sdy {

static OpaqueAttr textAttribute(MLIRContext *context, const Twine &text) {
  return OpaqueAttr::get(StringAttr::get(context, "sdy"), text.str(),
                         NoneType::get(context));
}

Attribute SdyDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  return textAttribute(getContext(), parser.getFullSymbolSpec());
}

/// Consumes a token that is not a bracket, of the kinds that a sharding has.
static bool skipWord(OpAsmParser &parser) {
  StringAttr symbol;
  StringRef keyword;
  std::string string;
  int64_t number;
  return !parser.parseOptionalComma() || !parser.parseOptionalEqual() ||
         !parser.parseOptionalColon() || !parser.parseOptionalQuestion() ||
         !parser.parseOptionalSymbolName(symbol) ||
         !parser.parseOptionalKeyword(&keyword) ||
         !parser.parseOptionalString(&string) ||
         parser.parseOptionalInteger(number).has_value();
}

/// Anything in balanced brackets. An op writes its attribute without `prefix`
/// and `suffix`.
static ParseResult parseText(OpAsmParser &parser, OpaqueAttr &attribute,
                             StringRef prefix, StringRef suffix) {
  const char *start = parser.getCurrentLocation().getPointer(), *last;
  int depth = 0;
  do {
    last = parser.getCurrentLocation().getPointer();
    if (!parser.parseOptionalLess() || !parser.parseOptionalLSquare() ||
        !parser.parseOptionalLBrace() || !parser.parseOptionalLParen())
      ++depth;
    else if (depth > 0 &&
             (!parser.parseOptionalGreater() ||
              !parser.parseOptionalRSquare() || !parser.parseOptionalRBrace() ||
              !parser.parseOptionalRParen()))
      --depth;
    else if (depth == 0 || !skipWord(parser))
      return parser.emitError(parser.getCurrentLocation(),
                              "expected a sharding in brackets");
  } while (depth > 0);
  StringRef text(start, last + 1 - start);
  attribute = textAttribute(parser.getContext(), prefix + text + suffix);
  return success();
}

static void printText(OpAsmPrinter &printer, Operation *, OpaqueAttr attribute,
                      StringRef prefix, StringRef suffix) {
  StringRef text = attribute.getAttrData();
  text.consume_front(prefix);
  text.consume_back(suffix);
  printer << text;
}

/// `(%argument: type, ...) { ... }`.
static ParseResult parseBody(OpAsmParser &parser, Region &body) {
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parser.parseArgumentList(arguments,
                                          AsmParser::Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseRegion(body, arguments));
}

static void printBody(OpAsmPrinter &printer, Operation *, Region &body) {
  printer << '(';
  llvm::interleaveComma(body.getArguments(), printer, [&](BlockArgument each) {
    printer.printRegionArgument(each);
  });
  printer << ") ";
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

void SdyDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "SdyOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}

} // namespace floe::sdy

#include "SdyDialect.cpp.inc"

#define GET_OP_CLASSES
#include "SdyOps.cpp.inc"

FLOE_DEFINE_DIALECT(sdy, floe::sdy::SdyDialect)
