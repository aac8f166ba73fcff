//! Reductions with any combiner, such as argmax: neighbours are combined in pairs until one is left.

use floe_isa::Space;
use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;

use super::arithmetic::commutes;
use super::tile::Tile;
use super::value::Value;
use super::{Emitter, Result};
use crate::heuristics::COMBINER_PIECE_ELEMENTS;
use crate::kernel::{Axis, AxisSet, Expr, Node, NodeId, Reduction};
use crate::legalize::Native;

/// The free dimensions of a piece.
const DIMENSIONS: usize = 2;

impl Emitter<'_> {
    /// Computes a reduction by its combiner. It gives the first result, and remembers the others.
    pub fn combine(&mut self, node: NodeId, reduction: &Reduction) -> Result<Tile> {
        let kept = self.graph[node].axes;
        let mut totals = Vec::new();
        for (&init, axes) in reduction.inits.iter().zip(self.axes_of_totals(reduction, kept)) {
            let total = self.allocate(Space::Sbuf, self.graph[init].dtype, axes);
            self.fill(init, &total)?;
            totals.push(total);
        }
        // Operands keep their row-major order, unless the combiner is known not to mind.
        let mut axes = reduction.axes.clone();
        if matches!(self.graph.combining_operator(&reduction.combined), Some(Native::Alu(op) | Native::Simd(op)) if commutes(op))
        {
            axes.sort_by_key(|&axis| self.len(axis));
        }
        let along = *axes.last().expect("a reduction has an axis");
        let mut outer =
            self.blocks(&axes).into_iter().flat_map(|block| [block, self.piece(block.axis, 1)]).collect::<Vec<_>>();
        outer.pop();
        let widest = totals.iter().max_by_key(|total| self.row_length(total.axes())).expect("there is a result");
        self.each(&outer, &mut |emitter| {
            emitter.each_strip(widest, &mut |emitter| {
                if emitter.is_masked_chunk(reduction) {
                    return Ok(());
                }
                emitter.trim_rows(AxisSet::of(&reduction.axes));
                emitter.each(&emitter.pieces(kept.with(along), COMBINER_PIECE_ELEMENTS, DIMENSIONS), &mut |emitter| {
                    let rows = reduction.bodies.iter().map(|&body| emitter.tile(body)).collect::<Result<_>>()?;
                    emitter.halve_into(&totals, rows, along, reduction);
                    Ok(())
                })
            })
        })?;
        for (id, extract) in self.graph.nodes() {
            if let Expr::Extract(source, position) = extract.expr
                && source == node
            {
                self.remember(self.key(id), &totals[position]);
            }
        }
        Ok(totals.swap_remove(0))
    }

    /// The axes that each result needs, as a streamed softmax has one maximum for all the columns of its product. If
    /// the others went in several pieces, such a result would be combined once with each, so then all have `kept`.
    fn axes_of_totals(&self, reduction: &Reduction, kept: AxisSet) -> Vec<AxisSet> {
        let count = reduction.inits.len();
        let is_one_piece = self.block_points(AxisSet::of(&reduction.axes)) == 1
            && self
                .pieces(kept, COMBINER_PIECE_ELEMENTS, DIMENSIONS)
                .iter()
                .all(|step| step.len >= self.len(step.axis));
        let least = if is_one_piece { self.lanes.into_iter().collect() } else { kept };
        let own = |(&init, &body): (&NodeId, &NodeId)| (least | self.graph[init].axes | self.graph[body].axes) & kept;
        let mut axes = reduction.inits.iter().zip(&reduction.bodies).map(own).collect_vec();
        for (_, result, other) in iproduct!(0..count, 0..count, 0..count) {
            let is_other = |node: &Node<Native>| matches!(node.expr, Expr::Argument(at) if at % count == other);
            if !axes[other].within(axes[result]) && self.graph.any_under(reduction.combined[result], is_other) {
                axes[result] = axes[result] | axes[other];
            }
        }
        axes
    }

    fn halve_into(&mut self, totals: &[Tile], mut rows: Vec<Tile>, along: Axis, reduction: &Reduction) {
        let whole = self.len(along);
        let kept = totals.iter().fold(AxisSet::EMPTY, |axes, total| axes | total.axes());
        // The last element of each odd level waits here, so that operands keep their order.
        let mut waiting = Vec::new();
        while self.len(along) > 1 {
            let len = self.len(along);
            if len % 2 == 1 {
                waiting.push(self.resampled(&rows, along, len - 1, 0));
            }
            let pairs = [self.resampled(&rows, along, 0, 2), self.resampled(&rows, along, 1, 2)].concat();
            self.spans[along.index()].len = len / 2;
            rows = self.apply(reduction, &pairs, kept.with(along), &[]);
        }
        for next in [rows].into_iter().chain(waiting.into_iter().rev()) {
            self.apply(reduction, &[totals, &next].concat(), kept, totals);
        }
        self.spans[along.index()].len = whole;
    }

    /// Each tile from `skipped` steps along `axis` on, taking every `every`th element.
    fn resampled(&self, tiles: &[Tile], axis: Axis, skipped: i64, every: i64) -> Vec<Tile> {
        let resample = |tile: &Tile| {
            let stride = tile.strides.coefficient(axis);
            let added = stride * (every - 1);
            let base = tile.base.clone().plus(stride * skipped).plus_scaled(&self.span(axis).start, -added);
            Tile { base, strides: tile.strides.clone().plus_term(axis, added), ..tile.clone() }
        };
        tiles.iter().map(resample).collect()
    }

    /// The combiner's results for `arguments`, over those of `axes` that each needs. They go to `totals`, if there are
    /// any, which are the first arguments.
    fn apply(&mut self, reduction: &Reduction, arguments: &[Tile], axes: AxisSet, totals: &[Tile]) -> Vec<Tile> {
        let graph = self.graph;
        let mut values = FxHashMap::<NodeId, Value>::default();
        let uses = graph.use_counts(&reduction.combined);
        for (id, node) in graph.nodes().filter(|(id, _)| uses[id.index()] > 0) {
            let value = match &node.expr {
                Expr::Argument(position) => (&arguments[*position]).into(),
                Expr::Constant(bits) => Value::Constant(f64::from_bits(*bits), node.dtype),
                Expr::Apply(operator, operands) => {
                    let operands: Vec<_> = operands.iter().map(|operand| values[operand].clone()).collect();
                    let own = operands.iter().fold(self.lanes.into_iter().collect(), |own, operand| match operand {
                        Value::Tile(tile) => own | tile.axes(),
                        Value::Constant(..) => own,
                    });
                    let mut own_totals = totals.iter().enumerate().filter(|(_, total)| total.axes() == axes & own);
                    let dst = match own_totals.find(|&(at, _)| self.may_overwrite(reduction, id, at)) {
                        Some((_, total)) => total.clone(),
                        None => self.allocate(Space::Sbuf, node.dtype, axes & own),
                    };
                    self.operate(*operator, &operands, &dst);
                    Value::Tile(dst)
                }
                _ => unreachable!("a combiner holds only constants and operators"),
            };
            values.insert(id, value);
        }
        let results = reduction.combined.iter().map(|result| self.as_tile(values[result].clone())).collect_vec();
        for (new, total) in results.iter().zip(totals).filter(|(new, total)| new.buffer != total.buffer) {
            self.copy(&new.into(), total);
        }
        results
    }

    /// Whether `node` is the combiner's result `at`, and nothing from there on needs that result's old value.
    fn may_overwrite(&self, reduction: &Reduction, node: NodeId, at: usize) -> bool {
        let is_old = |node: &NodeId| *self.expr(*node) == Expr::Argument(at);
        let is_needed = || {
            let uses = self.graph.use_counts(&reduction.combined);
            let mut rest = self.graph.nodes().skip(node.index()).filter(|(later, _)| uses[later.index()] > 0);
            reduction.combined.iter().any(is_old) || rest.any(|(_, later)| later.expr.operands().iter().any(is_old))
        };
        reduction.combined[at] == node && !is_needed()
    }
}
