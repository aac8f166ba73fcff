// Registers the `stablehlo` dialect, and shows its attributes to Rust.

#include "Syntax.h"

#include "HloDialect.cpp.inc"
#include "HloEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "HloAttrs.cpp.inc"

using namespace mlir;
using namespace floe::hlo;

void HloDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "HloAttrs.cpp.inc"
      >();
  addHloOps();
  addInterfaces<floe::AlwaysInline>();
}

std::optional<Dialect::ParseOpHook>
HloDialect::getParseOperationHook(StringRef) const {
  return ParseOpHook(refuseOp);
}

FLOE_DEFINE_DIALECT(stablehlo, HloDialect)

/// Restates an attribute in builtin ones: an enum as its name, and dimension
/// numbers as a list of integer arrays, in the order of their parameters.
/// Gives any other attribute back.
extern "C" MlirAttribute floeHloUnpack(MlirAttribute attribute) {
  Builder builder(unwrap(attribute).getContext());
  auto lists = [&](auto... fields) {
    return builder.getArrayAttr({builder.getDenseI64ArrayAttr(fields)...});
  };
  return wrap(
      TypeSwitch<Attribute, Attribute>(unwrap(attribute))
          .Case<ComparisonDirectionAttr, ComparisonTypeAttr>([&](auto choice) {
            return builder.getStringAttr(stringifyEnum(choice.getValue()));
          })
          .Case([&](DotDimensionsAttr dot) {
            return lists(dot.getLhsBatchingDimensions(),
                         dot.getRhsBatchingDimensions(),
                         dot.getLhsContractingDimensions(),
                         dot.getRhsContractingDimensions());
          })
          .Case([&](ConvDimensionsAttr conv) {
            return lists(conv.getInput(), conv.getKernel(), conv.getOutput());
          })
          .Case([&](GatherDimensionsAttr gather) {
            return lists(gather.getOffsetDims(), gather.getCollapsedSliceDims(),
                         gather.getOperandBatchingDims(),
                         gather.getStartIndicesBatchingDims(),
                         gather.getStartIndexMap(), gather.getIndexVectorDim());
          })
          .Case([&](ScatterDimensionsAttr scatter) {
            return lists(scatter.getUpdateWindowDims(),
                         scatter.getInsertedWindowDims(),
                         scatter.getInputBatchingDims(),
                         scatter.getScatterIndicesBatchingDims(),
                         scatter.getScatterDimsToOperandDims(),
                         scatter.getIndexVectorDim());
          })
          .Default([](Attribute other) { return other; }));
}
