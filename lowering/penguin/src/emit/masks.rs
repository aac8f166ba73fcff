//! Where a mask by position falls: which trips of a loop it cuts, which pieces of a row, and which terms it removes.

use num_integer::Integer;

use super::Emitter;
use super::scope::{Position, Span};
use crate::kernel::{Axis, AxisSet, Expr, Graph, Kernel, Linear, NodeId, Reduction};
use crate::legalize::Native;

impl Graph<Native> {
    /// The test of a mask, what it keeps, and its fill.
    fn as_mask(&self, node: NodeId) -> Option<(&Linear, NodeId, f64)> {
        let (Native::Mask, &[test, kept, fill]) = self.as_apply(node)? else { return None };
        Some((self[test].expr.linear()?, kept, self.as_constant(fill)?))
    }
}

impl Kernel<Native> {
    /// The tests whose failure makes a term of `reduction` count for nothing.
    fn removing_tests(&self, reduction: &Reduction) -> Vec<&Linear> {
        let Some(identity) = self.folding_operator(reduction).and_then(|op| op.identity()) else { return Vec::new() };
        let masks = |outermost: NodeId| {
            std::iter::successors(self.graph.as_mask(outermost), |&(_, kept, _)| self.graph.as_mask(kept))
                .take_while(move |&(.., fill)| fill == f64::from(identity))
        };
        let parts = self.factors(reduction).map_or(vec![reduction.bodies[0]], Vec::from);
        parts.into_iter().flat_map(masks).map(|(test, ..)| test).collect()
    }
}

impl Emitter<'_> {
    /// An axis of the reduction `node`, and the strips of it that masks leave in the current rows, if they remove any.
    pub fn unmasked_terms(&self, node: NodeId, reduction: &Reduction) -> Option<(Axis, Span)> {
        // A local tensor is computed whole, unless it is trimmed. A row that is only loaded had better become one.
        let has_products = self.facts.kernel.factors(reduction).is_some()
            || self.facts.nodes[reduction.bodies[0].index()].contraction.is_some();
        if self.facts.masks.is_empty() || self.facts.nodes[node.index()].reads_local || !has_products {
            return None;
        }
        let tests = self.facts.kernel.removing_tests(reduction);
        let axis = (tests.first()?.axes() & AxisSet::of(&reduction.axes)).iter().next()?;
        let (extent, side) = (self.graph.extent(axis), self.partitions());
        let (mut first, mut last) = (0, extent - 1);
        for test in tests {
            let (_, slack) = self.bounds(&test.clone().without(axis));
            match test.coefficient(axis) {
                -1 => last = last.min(slack),
                1 => first = first.max(-slack),
                _ => {}
            }
        }

        // One strip stays even if all is masked, and gives the identity.
        let start = Integer::prev_multiple_of(&first.min(extent - 1), &side);
        let end = Integer::next_multiple_of(&(last.max(start) + 1), &side).min(extent);
        let is_shorter = self.len(axis) == extent && end - start < extent;
        is_shorter.then(|| (axis, Span { start: Position::constant(start), len: end - start }))
    }

    /// Shortens the sums of the matmuls that masks cut, for the rest of this block. Their factors are made for a block.
    pub fn skip_masked_products(&mut self) {
        let kernel = &self.facts.kernel;
        for (node, reduction) in kernel.reductions().filter(|(_, sum)| kernel.factors(sum).is_some()) {
            if let Some((axis, span)) = self.unmasked_terms(node, reduction) {
                self.narrow_blocks(axis, span);
            }
        }
    }

    /// For each mask along `axis`: whether it keeps all of the current spans, or none. `None` if one cuts them.
    pub fn mask_sides(&self, axis: Axis) -> Option<Vec<bool>> {
        let side = |test: &Linear| match self.bounds(test) {
            (0.., _) => Some(true),
            (_, ..0) => Some(false),
            _ => None,
        };
        self.facts.masks.iter().filter(|test| test.axes().contains(axis)).map(side).collect()
    }

    /// Whether writing out a loop along `axis` would tell where some mask falls.
    pub fn would_place_a_mask(&self, axis: Axis) -> bool {
        let is_known = |test: &Linear| test.axes().contains(axis) && self.at_start(test).as_constant().is_some();
        self.facts.masks.iter().any(is_known)
    }

    /// If `node` is a mask along the rows: their axis, and two round numbers of steps between which its edge lies.
    pub fn mask_edge(&self, node: NodeId) -> Option<(Axis, [i64; 2])> {
        let node = match self.expr(node) {
            Expr::Apply(Native::Cast, operands) => operands[0],
            _ => node,
        };
        let (test, ..) = self.graph.as_mask(node)?;
        let axis = *self.free_axes(test.axes()).last()?;
        let (len, side, (low, high)) = (self.len(axis), self.partitions(), self.bounds(test));
        let (start, end) = match test.coefficient(axis) {
            _ if low >= 0 || high < 0 => return None,
            -1 => (len + low, high + 1),
            1 => (len - 1 - high, -low),
            _ => return None,
        };
        let start = Integer::prev_multiple_of(&start.max(0), &side);
        let end = Integer::next_multiple_of(&end, &side);
        Some((axis, [start, if end + side > len { len } else { end }]))
    }
}
