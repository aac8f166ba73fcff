// The `stablehlo` dialect, one file for each family of ops.

include "UnaryOps.td"
include "BinaryOps.td"
include "ShapeOps.td"
include "IndexingOps.td"
include "ReductionOps.td"
include "ControlOps.td"
