// Registers the `stablehlo` dialect, and shows its attributes to Rust.

#include "Syntax.h"

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include "HloDialect.cpp.inc"
#include "HloEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "HloAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "HloTypes.cpp.inc"

using namespace mlir;
using namespace floe::hlo;

void HloDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "HloAttrs.cpp.inc"
      >();
  addTypes<FutureType, TokenType>();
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
/// A channel becomes its number, and a mesh, a part of one or an algorithm a
/// dictionary.
/// Gives any other attribute back.
extern "C" MlirAttribute floeHloUnpack(MlirAttribute attribute) {
  Builder builder(unwrap(attribute).getContext());
  auto lists = [&](auto... fields) {
    return integerLists(builder.getContext(), fields...);
  };
  auto record = [&](ArrayRef<std::pair<StringRef, Attribute>> fields) {
    SmallVector<NamedAttribute> present;
    for (auto [name, value] : fields)
      if (value)
        present.emplace_back(name, value);
    return builder.getDictionaryAttr(present);
  };
  return wrap(
      TypeSwitch<Attribute, Attribute>(unwrap(attribute))
          .Case<ComparisonDirectionAttr, ComparisonTypeAttr, FftTypeAttr,
                TransposeAttr, RngAlgorithmAttr, RngDistributionAttr>(
              [&](auto choice) {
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
          .Case([&](DotAlgorithmAttr algorithm) {
            bool isOneProduct = algorithm.getLhsComponentCount() == 1 &&
                                algorithm.getRhsComponentCount() == 1 &&
                                algorithm.getNumPrimitiveOperations() == 1;
            return record(
                {{"lhs", TypeAttr::get(algorithm.getLhsPrecisionType())},
                 {"rhs", TypeAttr::get(algorithm.getRhsPrecisionType())},
                 {"is_one_product", builder.getBoolAttr(isOneProduct)}});
          })
          .Case([&](ChannelHandleAttr channel) {
            return builder.getI64IntegerAttr(channel.getHandle());
          })
          .Case([&](MeshGroupsAttr groups) {
            return record(
                {{"mesh", groups.getMesh()}, {"axes", groups.getAxes()}});
          })
          .Case([&](MeshAttr mesh) {
            return record({{"axes", mesh.getAxes()},
                           {"device_ids", mesh.getDeviceIds()}});
          })
          .Case([&](MeshAxisAttr axis) {
            return record(
                {{"name", builder.getStringAttr(axis.getName())},
                 {"size", builder.getI64IntegerAttr(axis.getSize())}});
          })
          .Case([&](AxisRefAttr axis) {
            return record({{"name", builder.getStringAttr(axis.getName())},
                           {"sub_axis_info", axis.getSubAxisInfo()}});
          })
          .Case([&](SubAxisAttr part) {
            return builder.getDenseI64ArrayAttr(
                {part.getPreSize(), part.getSize()});
          })
          .Default(floe::chlo::unpack));
}

/// The bytes of a resource blob or of dense elements, as MLIR stores them.
/// There are none if the elements were elided.
extern "C" MlirStringRef floeHloStoredBytes(MlirAttribute attribute) {
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute)))
    bytes = resource.getData();
  else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute)))
    bytes = dense.getRawData();
  return mlirStringRefCreate(bytes.data(), bytes.size());
}
