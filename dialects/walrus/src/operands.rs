//! The values that an instruction op's accesses refer to: buffers, and the indices of loops.

use anyhow::{Context, Result};
use floe_instruction::Fields;
use floe_mlir::{Attribute, Op, Value};
use smallvec::SmallVec;

use crate::ops::ReshapeOp;

pub const FOR: &str = "affine.for";

/// The values `first`, `first + step` and so on.
#[derive(Clone, Copy)]
pub struct Trips {
    pub first: i64,
    pub step: i64,
    pub count: u64,
}

impl Trips {
    /// Those of an `affine.for` with constant bounds.
    pub fn of_loop(op: Op<'_>) -> Option<Self> {
        let bound = |name| op.attribute(name)?.as_affine_map()?.as_constant();
        let (first, end) = (bound("lowerBoundMap").filter(|_| op.name() == FOR)?, bound("upperBoundMap")?);
        let step = op.attribute("step").and_then(Attribute::as_int).filter(|&step| step > 0)?;
        let count = if end > first { end.abs_diff(first).div_ceil(step as u64) } else { 0 };
        Some(Self { first, step, count })
    }

    fn of_index(index: Value<'_>) -> Option<Self> {
        match index.as_argument() {
            Some((block, 0)) => Self::of_loop(block.parent()),
            _ => Some(Self { first: index.as_constant()?.as_int()?, step: 1, count: 1 }),
        }
    }
}

/// `multiple` times `index`.
pub struct Term<'c> {
    pub index: Value<'c>,
    pub multiple: i64,
    pub trips: Trips,
}

/// Hands out an op's operands as its accesses are visited: first come all the buffers, and then all the indices.
pub struct Operands<'c> {
    op: Op<'c>,
    next_buffer: usize,
    next_index: usize,
}

impl<'c> Operands<'c> {
    pub fn new(op: Op<'c>, fields: &Fields<'c>) -> Self {
        Self { op, next_buffer: 0, next_index: fields.access_count() }
    }

    /// The buffer and the terms of the next access, whose `extra` is `multiples`.
    pub fn next(&mut self, multiples: &[i64]) -> Result<(Value<'c>, SmallVec<[Term<'c>; 4]>)> {
        let buffer = self.op.operand(self.next_buffer);
        self.next_buffer += 1;
        let mut terms = SmallVec::new();
        for &multiple in multiples {
            let index = self.op.operand(self.next_index);
            self.next_index += 1;
            let trips = Trips::of_index(index)
                .context("moves with a value that is not the index of an `affine.for` with constant bounds")?;
            terms.push(Term { index, multiple, trips });
        }
        Ok((buffer, terms))
    }
}

/// The buffer that `buffer` is a view of.
pub fn unreshaped(mut buffer: Value<'_>) -> Value<'_> {
    while let Some(reshape) = ReshapeOp::defining(buffer) {
        buffer = reshape.source();
    }
    buffer
}
