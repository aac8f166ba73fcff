//! Stops the loops of a masked row early, and accounts for the tail that they leave out. See [`super::trim`].

use floe_isa::{AluOp, Column, DType, ScalarTensorTensor, Space};
use num_integer::Integer;

use super::scope::{Grain, Position, Span};
use super::tile::Tile;
use super::trim::{Remainder, Tail, Trim};
use super::value::{PIECE_DIMENSIONS, Value};
use super::{Emitter, Result};
use crate::heuristics::PIECE_ELEMENTS;
use crate::kernel::{Axis, AxisSet, Expr, NodeId, Reduction};

/// The tail of a kernel's result in the current rows.
#[derive(Clone, Copy)]
pub struct ResultTail {
    tail: Tail,
    start: i64,
}

impl Emitter<'_> {
    /// Shortens the rows that a mask ends, for the rest of this scope, if it moves along `axes`. What is hoisted out of
    /// the scope sees them whole.
    pub fn trim_rows(&mut self, axes: AxisSet) -> Option<ResultTail> {
        // A matmul's remainder starts on a strip of its other factor.
        let has_weights = self.facts.trims.iter().any(|trim| trim.weighted().next().is_some());
        let unit = if has_weights { self.partitions() } else { 1 };
        let mut result = None;
        for trim in &self.facts.trims {
            if !trim.last.axes().meets(axes)
                || !self.can_follow(trim, axes)
                || (trim.result.is_some() && result.is_some())
            {
                continue;
            }
            let kept = Integer::next_multiple_of(&(self.bounds(&trim.last).1.max(0) + 1), &unit);
            for (axes, len) in [(trim.rows, kept + trim.tail_elements()), (trim.contracted, kept)] {
                for axis in axes.iter() {
                    self.narrow(axis, Span { start: Position::default(), len: self.len(axis).min(len) });
                }
            }
            result = result.or(trim.result.map(|tail| ResultTail { tail, start: kept }));
        }
        result
    }

    /// Whether `reduction` streams a softmax, and a mask leaves the current rows nothing of the current chunk.
    pub fn is_masked_chunk(&self, reduction: &Reduction) -> bool {
        let rescales = |&result: &NodeId| self.graph.any_under(result, |node| node.fast_math.is_softmax_weight);
        let removes_all = |trim: &Trim| {
            trim.last.axes().meets(AxisSet::of(&reduction.axes))
                && trim.tail_elements() == 0
                && self.bounds(&trim.last).1 < 0
        };
        self.facts.trims.iter().any(removes_all) && reduction.combined.iter().any(rescales)
    }

    fn can_follow(&self, trim: &Trim, axes: AxisSet) -> bool {
        let is_whole_row = |axis| self.len(axis) == self.graph.extent(axis) && Some(axis) != self.lanes;
        let has_remainder = |(matmul, other): (NodeId, NodeId)| {
            let Expr::Reduce(reduction) = self.expr(matmul) else { unreachable!("a matmul is a reduction") };
            // A loop that is yet to open, as over the chunks of a streamed row, would keep the other factor in this scope.
            let open = AxisSet::of(&self.facts.kernel.axes) | axes | AxisSet::of(&reduction.axes);
            let sees_other_whole = self.graph[other].axes.within(open)
                && self.home(self.graph[other].axes, Grain::Batch) < self.scopes.len() - 1;
            sees_other_whole && self.contraction(matmul, reduction).is_some()
        };
        trim.result.is_none_or(|tail| is_whole_row(tail.axis)) && trim.weighted().all(has_remainder)
    }

    /// What the sum `node` lacks, if its loop along `axis` is cut short.
    pub fn remainder(&self, node: NodeId, axis: Axis) -> Option<Remainder> {
        if self.len(axis) == self.graph.extent(axis) {
            return None;
        }
        self.facts.trims.iter().find_map(|trim| trim.remainders.get(&node).copied())
    }

    /// Adds to `total` the `last` term along `axis`, once for each term after it.
    pub fn add_repeats(&mut self, axis: Axis, total: &Tile, last: impl Fn(&mut Self) -> Result<Tile>) -> Result<()> {
        let count = (self.graph.extent(axis) - self.len(axis)) as f64;
        self.part(axis, self.len(axis) - 1, 1, |emitter| {
            emitter.each(&emitter.pieces(total.axes(), PIECE_ELEMENTS, PIECE_DIMENSIONS), &mut |emitter| {
                let term = last(emitter)?;
                emitter.add_multiple(&term, count, total, total);
                Ok(())
            })
        })
    }

    /// Writes `term * count + sum` to the current piece of `dst`.
    pub fn add_multiple(&mut self, term: &Tile, count: f64, sum: &Tile, dst: &Tile) {
        let frame = self.frame(dst);
        let [dst, term, sum] = [dst, term, sum].map(|tile| self.access(tile, &frame));
        self.push(ScalarTensorTensor::new(dst, term, AluOp::Multiply, Column::float(count as f32), AluOp::Add, sum));
    }

    /// The current piece of `sums` times the tail of `weight`, which begins at `start` of `axis`.
    pub fn weighted(&mut self, sums: &Tile, weight: NodeId, axis: Axis, start: i64) -> Result<Tile> {
        let product = self.allocate(Space::Sbuf, DType::F32, sums.axes());
        // The tiles that hold a part of the row end before its tail.
        self.forget_along(axis);
        self.within(axis, Span { start: Position::constant(start), len: 1 }, |emitter| {
            let weight = emitter.value(weight)?;
            emitter.alu(AluOp::Multiply, &sums.into(), &weight, &product);
            Ok(())
        })?;
        Ok(product)
    }

    /// Writes `node` to all of `dst` that the spans cover, but computes only the first element of its tail.
    pub fn fill_with_tail(&mut self, node: NodeId, ResultTail { tail, start }: ResultTail, dst: &Tile) -> Result<()> {
        let axis = tail.axis;
        let computed = self.len(axis).min(start + i64::from(tail.is_uniform));
        self.part(axis, 0, computed, |emitter| emitter.fill(node, dst))?;
        let rest = if tail.is_uniform {
            let base = dst.base.clone().plus(start * dst.strides.coefficient(axis));
            Value::Tile(Tile { base, strides: dst.strides.clone().without(axis), ..dst.clone() })
        } else {
            Value::Constant(0.0, dst.dtype)
        };
        self.part(axis, computed, self.len(axis) - computed, |emitter| emitter.copy_all(&rest, dst))
    }
}
