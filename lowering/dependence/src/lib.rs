//! Which instructions of a straight-line list must stay in order.
//!
//! Two instructions conflict if they touch a common byte and one of them writes it, or by a rule of the hardware:
//!
//! - A DMA writes whole words, so two that share a word conflict.
//! - A Tensor instruction that writes a PSUM bank conflicts with any other engine's access to that bank.
//! - An engine's reduce accumulators and registers are read and written without being operands.
//!
//! Every conflicting pair is joined by a path of [`Dependence`]s, though not always by a single one. Disjoint pieces of
//! a buffer and disjoint tiles of a tensor are independent. The work is close to linear in the instructions.
//! The same analysis serves before allocation and after, since a [`Site`] is in a buffer or in physical memory.

mod footprint;
mod graph;
mod history;
mod tracker;

use std::ops::Range;

use floe_isa::{Pattern, Space};

pub use footprint::Footprint;
pub use graph::Graph;
pub use tracker::Tracker;

/// Where an operand is.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    pub space: Space,
    /// The buffer that addresses count from, which shares no bytes with any other. Without one they are physical.
    /// Numbers are small, since they index a table.
    pub buffer: Option<u32>,
    /// The first partition; 0 in HBM.
    pub partition: u8,
    /// Of the first element, in bytes.
    pub address: u64,
    pub pattern: &'a Pattern,
    /// If the pattern does not say what is touched, as with a run-time offset: all the addresses that may be.
    pub reach: Option<Range<u64>>,
}

/// An instruction must come after the one at position `on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependence {
    pub on: u32,
    pub kind: Kind,
}

/// Why. Of several reasons, the first in this order is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    ReadAfterWrite,
    WriteAfterWrite,
    WriteAfterRead,
    /// Both are on one engine, and their order in its stream is enough: nothing has to wait for completion.
    InOrder,
}
