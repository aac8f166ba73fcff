//! The `stablehlo`, `chlo` and `sdy` dialects: whole-tensor ops, in the syntax that JAX and PyTorch/XLA print.
//!
//! An op with static shapes that has passed its verifier meets every constraint of the StableHLO specification, so its
//! dimension numbers are in range and its result shapes follow from its operands. Lowerings rely on that. The shapes
//! of an op with a dynamic dimension are not checked: `hlo-check` refuses it.

mod attributes;
mod complex;
mod elements;
mod fold;
mod groups;
mod implicit;
mod verify;
mod window;

pub use attributes::{
    ConvLayout, Direction, DotSide, FftKind, Indexing, Raggedness, Transposition, is_weak_order, other_dims, to_dims,
};
pub use complex::{complex_of, is_complex, part_of};
pub use elements::element_bytes;
use floe_mlir::Dialect;
pub use groups::{has_channel, written_groups};
pub use implicit::{Subscripts, implicit_broadcasts};
pub use window::{Conv, Padding, Slide};

pub mod stablehlo {
    include!(concat!(env!("OUT_DIR"), "/stablehlo.rs"));
}

pub mod chlo {
    include!(concat!(env!("OUT_DIR"), "/chlo.rs"));
}

pub mod sdy {
    include!(concat!(env!("OUT_DIR"), "/sdy.rs"));
}

pub static STABLEHLO: Dialect = stablehlo::DECLARED.verifier(verify::stablehlo).folder(fold::fold);
pub static CHLO: Dialect = chlo::DECLARED.verifier(verify::chlo);
pub static SDY: Dialect = sdy::DECLARED;
