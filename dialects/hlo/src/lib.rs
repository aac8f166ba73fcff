//! The `stablehlo` and `chlo` dialects: whole-tensor ops, in the syntax that JAX and PyTorch/XLA print.
//!
//! An op with static shapes that has passed its verifier meets every constraint of the StableHLO specification, so its
//! dimension numbers are in range and its result shapes follow from its operands. Lowerings rely on that. The shapes
//! of an op with a dynamic dimension are not checked: `hlo-check` refuses it.

mod attributes;
mod fold;
mod verify;
mod window;

pub use attributes::{ConvLayout, Direction, DotSide, Indexing, other_dims, to_dims};
use floe_mlir::Dialect;
pub use window::{Padding, Slide};

pub mod stablehlo {
    include!(concat!(env!("OUT_DIR"), "/stablehlo.rs"));
}

pub mod chlo {
    include!(concat!(env!("OUT_DIR"), "/chlo.rs"));
}

pub static STABLEHLO: Dialect = stablehlo::DECLARED.verifier(verify::verify).folder(fold::fold);
pub static CHLO: Dialect = chlo::DECLARED.verifier(verify::verify);
