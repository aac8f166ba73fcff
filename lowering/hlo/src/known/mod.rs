//! What can be known of HLO tensors before the program runs.
//!
//! One analysis answers four questions, on demand, through views, selects, calls and loops:
//!
//! | Question | Answer |
//! |---|---|
//! | [`Known::range`] | The least and the greatest value of an integer tensor |
//! | [`Known::pattern`] | How the elements follow from their positions: a constant, a linear function or a mask |
//! | [`Known::starts`] | The indices of a gather or a scatter, if iotas and constants make them evenly spaced |
//! | [`Known::on_each_device`] | The values of a single number that follows from the device's own |
//!
//! Answers are remembered by value. A pass may therefore add ops and redirect uses while it asks, but not erase ops.

mod affine;
mod demands;
mod devices;
mod differences;
mod flow;
mod literal;
mod number;
mod pattern;
mod range;
mod softmax;
mod starts;
mod table;

use floe_mlir::{Op, Value};
use rustc_hash::FxHashMap;

pub use self::{
    affine::{Affine, is_view, unspread},
    demands::{Demands, is_division, mantissa_bits},
    differences::Differences,
    flow::Sources,
    literal::{counts_along, splat},
    number::Number,
    pattern::{Mask, Pattern},
    range::{Range, Trips},
    softmax::{Softmax, by_row, is_sum},
    starts::{Starts, indices_of, source_of_entry},
};

pub struct Known<'c> {
    sources: Sources<'c>,
    ranges: FxHashMap<Value<'c>, Range>,
    patterns: FxHashMap<Value<'c>, Option<Pattern>>,
    tables: FxHashMap<Value<'c>, Option<table::Table>>,
    by_device: FxHashMap<Value<'c>, Option<Vec<Number>>>,
}

impl<'c> Known<'c> {
    pub fn of(module: Op<'c>) -> Self {
        Self {
            sources: Sources::of(module),
            ranges: FxHashMap::default(),
            patterns: FxHashMap::default(),
            tables: FxHashMap::default(),
            by_device: FxHashMap::default(),
        }
    }
}

/// Runs one level of a recursion that is as deep as the user's longest chain of ops.
pub fn deep<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}
