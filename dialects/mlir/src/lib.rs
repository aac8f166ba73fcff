//! The safe layer over MLIR.
