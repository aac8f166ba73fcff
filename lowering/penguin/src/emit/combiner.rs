//! Reductions with any combiner, such as argmax: neighbours are combined in pairs until one is left.

use floe_isa::Space;
use rustc_hash::FxHashMap;

use super::arithmetic::commutes;
use super::tile::Tile;
use super::value::Value;
use super::{Emitter, Result};
use crate::heuristics::COMBINER_PIECE_ELEMENTS;
use crate::kernel::{Axis, AxisSet, Expr, NodeId, Reduction};
use crate::legalize::Native;

impl Emitter<'_> {
    /// Computes a reduction by its combiner. It gives the first result, and remembers the others.
    pub fn combine(&mut self, node: NodeId, reduction: &Reduction) -> Result<Tile> {
        let kept = self.graph[node].axes;
        let mut totals = Vec::new();
        for &init in &reduction.inits {
            let total = self.allocate(Space::Sbuf, self.graph[init].dtype, kept);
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
        self.each(&outer, &mut |emitter| {
            emitter.each_strip(&totals[0], &mut |emitter| {
                emitter.trim_rows(AxisSet::of(&reduction.axes));
                emitter.each(&emitter.pieces(kept.with(along), COMBINER_PIECE_ELEMENTS, 2), &mut |emitter| {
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

    fn halve_into(&mut self, totals: &[Tile], mut rows: Vec<Tile>, along: Axis, reduction: &Reduction) {
        let whole = self.len(along);
        let kept = totals[0].axes();
        // The last element of each odd level waits here, so that operands keep their order.
        let mut waiting = Vec::new();
        while self.len(along) > 1 {
            let len = self.len(along);
            if len % 2 == 1 {
                waiting.push(self.resampled(&rows, along, len - 1, 0));
            }
            let pairs = [self.resampled(&rows, along, 0, 2), self.resampled(&rows, along, 1, 2)].concat();
            self.spans[along.index()].len = len / 2;
            rows = self.apply(reduction, &pairs, kept.with(along));
        }
        for next in [rows].into_iter().chain(waiting.into_iter().rev()) {
            let combined = self.apply(reduction, &[totals, &next].concat(), kept);
            combined.iter().zip(totals).for_each(|(new, total)| self.copy(&new.into(), total));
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

    /// The combiner's results for `arguments`, over `axes`.
    fn apply(&mut self, reduction: &Reduction, arguments: &[Tile], axes: AxisSet) -> Vec<Tile> {
        let graph = self.graph;
        let mut values = FxHashMap::<NodeId, Value>::default();
        let uses = graph.use_counts(&reduction.combined);
        for (id, node) in graph.nodes().filter(|(id, _)| uses[id.index()] > 0) {
            let value = match &node.expr {
                Expr::Argument(position) => (&arguments[*position]).into(),
                Expr::Constant(bits) => Value::Constant(f64::from_bits(*bits), node.dtype),
                Expr::Apply(operator, operands) => {
                    let operands: Vec<_> = operands.iter().map(|operand| values[operand].clone()).collect();
                    let dst = self.allocate(Space::Sbuf, node.dtype, axes);
                    self.operate(*operator, &operands, &dst);
                    Value::Tile(dst)
                }
                _ => unreachable!("a combiner holds only constants and operators"),
            };
            values.insert(id, value);
        }
        reduction.combined.iter().map(|result| self.as_tile(values[result].clone())).collect()
    }
}
