//! What the importers of models share. Each writes StableHLO text in generic form, so none needs MLIR, and every model
//! meets the same verifiers and limits.

mod attributes;
mod fault;
mod syntax;

pub use attributes::{ConvLayouts, INTEGER_ARRAYS, record};
pub use fault::{Fault, Origin, SourceLine};
pub use syntax::{array, hexadecimal, list, packed_bits, quote};
