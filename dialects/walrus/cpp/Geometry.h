//===- Geometry.h - How subscripts map to offsets and strides ---*- C++ -*-===//
//
// An op stores only an offset and a pattern. The parser flattens a slice into
// those, and the printer finds the slice again, if there is one.
//
//===----------------------------------------------------------------------===//

#ifndef FLOE_WALRUS_GEOMETRY_H
#define FLOE_WALRUS_GEOMETRY_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace floe::walrus {

struct Geometry {
  explicit Geometry(mlir::MemRefType type)
      : onChip(llvm::cast<mlir::StringAttr>(type.getMemorySpace()) != "hbm"),
        partitions(onChip ? type.getDimSize(0) : 0),
        extents(type.getShape().drop_front(onChip)), strides(extents.size(), 1),
        element(type.getElementType()) {
    for (size_t axis = extents.size(); axis > 1; --axis)
      strides[axis - 2] =
          std::min<uint64_t>(llvm::SaturatingMultiply<uint64_t>(
                                 strides[axis - 1], extents[axis - 1]),
                             INT64_MAX);
    if (element.isInteger(1))
      element = mlir::IntegerType::get(type.getContext(), 8,
                                       mlir::IntegerType::Unsigned);
  }

  /// Whether a slice can be viewed as `type`, which must then be as wide.
  bool slicesAs(mlir::Type type) const {
    auto bytes = [](mlir::Type scalar) {
      return llvm::PowerOf2Ceil(scalar.getIntOrFloatBitWidth());
    };
    return type.isIntOrFloat() && bytes(type) == bytes(element);
  }

  bool onChip;
  int64_t partitions;
  /// Of the dimensions that have addresses: all but the partitions.
  llvm::ArrayRef<int64_t> extents;
  llvm::SmallVector<int64_t> strides;
  /// What the engines see. A boolean is a byte to them.
  mlir::Type element;
};

} // namespace floe::walrus

#endif // FLOE_WALRUS_GEOMETRY_H
