// The `stablehlo` dialect, one file for each family of ops.

include "UnaryOps.td"
include "BinaryOps.td"
include "ShapeOps.td"
include "IndexingOps.td"
include "ReductionOps.td"
include "ControlOps.td"
include "NumericalOps.td"
include "CallOps.td"
include "DeviceOps.td"
include "DynamicOps.td"
include "LegacyOps.td"
