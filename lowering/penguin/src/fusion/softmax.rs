//! Recognises a softmax: exp(x - m) / s, where m is the maximum of the row x and s is the sum of its exponentials.
//!
//! The rewrites of a softmax rely on both. The greatest exponential is then 1, and the sum is no less, so nothing
//! overflows or underflows that did not before. PyTorch's softmax bounds m by the least float and s by 1, which changes
//! only a row of minus infinities.

use floe_isa::DType;
use floe_penguin::FastMath;

use crate::kernel::{Axis, AxisSet, Expr, Graph, Kernel, Linear, NodeId, Operator, Source};

impl Kernel {
    /// Whether the rest of the kernel uses no row and no reduction that `factor` needs, which leaves them free to change.
    /// What a summary stores changes with them.
    pub(super) fn has_private_rows(&self, factor: NodeId) -> bool {
        let inside = self.graph.use_counts(&[factor]);
        let mut roots = self.roots();
        roots.drain(self.first_summary()..self.results.len());
        let everywhere = self.graph.use_counts(&roots);
        let is_row = |expr: &Expr<_>| matches!(expr, Expr::Reduce(_) | Expr::Local { .. });
        let rows = self.graph.nodes().filter(|(id, node)| inside[id.index()] > 0 && is_row(&node.expr));
        rows.map(|(id, _)| id.index()).all(|row| inside[row] == everywhere[row])
    }
}

impl Graph<Operator> {
    /// The x of a `factor` that is the softmax of x along `axis`.
    pub(super) fn scores_of(&mut self, factor: NodeId, axis: Axis) -> Option<NodeId> {
        let [weight, sum] = self.operands_of(factor, Operator::DivF)?;
        self.scores_of_quotient(weight, sum, axis)
    }

    /// The x for which `weight` / `sum` is the softmax of x along `axis`.
    pub(super) fn scores_of_quotient(&mut self, weight: NodeId, sum: NodeId, axis: Axis) -> Option<NodeId> {
        let [exponent] = self.operands_of(weight, Operator::Exp)?;
        let [scores, peak] = self.operands_of(exponent, Operator::SubF)?;
        // The maximum must be of the very values that it is taken from, so neither may be rounded on the way.
        let scores = self.unwidened(scores);
        let dtype = self[scores].dtype;
        let least = dtype.decode(dtype.encode(f32::NEG_INFINITY) - 1);
        let peak = self.unwidened(self.unbounded(self.unwidened(peak), least.into()));
        let (greatest, score) = self.terms_of(peak, Operator::MaximumF, scores, axis)?;
        let sum = self.bare(sum);
        let sum = self.bare(self.unbounded(sum, 1.0));
        let weight = self.bare(weight);
        let (term, exponential) = self.terms_of(sum, Operator::AddF, weight, axis)?;
        if self.unwidened(greatest) != score || self.bare(term) != exponential {
            return None;
        }
        Some(scores)
    }

    /// The sum that `total` stands for in the softmax `factor`, with the bound that the softmax has on it.
    pub(super) fn bounded_like(&mut self, total: NodeId, factor: NodeId) -> NodeId {
        let [_, sum] = self.operands_of(factor, Operator::DivF).expect("it is a softmax");
        let sum = self.bare(sum);
        if self.unbounded(sum, 1.0) == sum {
            return total;
        }
        let one = self.constant(1.0, self[total].dtype);
        self.apply(Operator::MaximumF, &[total, one], self[total].dtype)
    }

    /// The other operand, if `node` is a maximum with `bound`, and otherwise `node`.
    fn unbounded(&self, node: NodeId, bound: f64) -> NodeId {
        match self.as_apply(node) {
            Some((Operator::MaximumF, &[other, last])) if self.as_constant(last) == Some(bound) => other,
            _ => node,
        }
    }

    /// The operand of `node` if that is the conversion `operator`, and otherwise `node`.
    pub(super) fn beneath(&self, node: NodeId, operator: Operator) -> NodeId {
        match self.as_apply(node) {
            Some((found, &[operand])) if found == operator => operand,
            _ => node,
        }
    }

    /// An exponential in the matmul's type, marked as a softmax's.
    pub(super) fn narrowed_weight(&mut self, weight: NodeId, dtype: DType) -> NodeId {
        let narrow = self.converted(weight, dtype);
        self.set_fast_math(narrow, FastMath { is_softmax_weight: true, ..self[narrow].fast_math });
        narrow
    }

    /// `product` divided by a softmax's `sum`, which has a reciprocal since it is at least 1.
    pub(super) fn over_sum(&mut self, product: NodeId, sum: NodeId) -> NodeId {
        let dtype = self[product].dtype;
        let one = self.constant(1.0, dtype);
        let sum = self.converted(sum, dtype);
        let inverse = self.apply(Operator::DivF, &[one, sum], dtype);
        self.apply(Operator::MulF, &[product, inverse], dtype)
    }

    /// The operands of `node`, if it is `operator` and need not be rounded.
    fn operands_of<const N: usize>(&mut self, node: NodeId, operator: Operator) -> Option<[NodeId; N]> {
        let node = self.bare(node);
        let (found, operands) = self.as_apply(node)?;
        if found != operator || !self.may_stay_wide(node) {
            return None;
        }
        operands.try_into().ok()
    }

    /// Looks through the conversions that need not round, and through the local tensors of exponentials.
    fn bare(&mut self, node: NodeId) -> NodeId {
        match self[node].expr.clone() {
            Expr::Apply(Operator::ExtF, operands) => self.bare(operands[0]),
            Expr::Apply(Operator::TruncF, operands) if self.may_stay_wide(node) => self.bare(operands[0]),
            Expr::Load(Source::Local(local), _)
                if matches!(self.as_apply(self[local].expr.operands()[0]), Some((Operator::Exp, _))) =>
            {
                self.unstaged(node).unwrap_or(node)
            }
            _ => node,
        }
    }

    /// What `node` reads, if it is a load from a local row.
    pub(super) fn unstaged(&mut self, node: NodeId) -> Option<NodeId> {
        let Expr::Load(Source::Local(local), address) = self[node].expr.clone() else { return None };
        let &[own] = self[local].expr.binds() else { return None };
        let body = self[local].expr.operands()[0];
        let stands_alone = !matches!(self.as_apply(body), Some((Operator::Recurrence, _)));
        stands_alone.then(|| self.substituted(body, own, &address.linear))
    }

    /// If `node` is a fold by `operator` that is as long as `axis`: its term, and `value` at the place of that term.
    fn terms_of(&mut self, node: NodeId, operator: Operator, value: NodeId, axis: Axis) -> Option<(NodeId, NodeId)> {
        let Expr::Reduce(reduction) = self[node].expr.clone() else { return None };
        let is_whole = self.points(AxisSet::of(&reduction.axes)) == self.extent(axis);
        if !is_whole || self.combining_operator(&reduction.combined) != Some(operator) {
            return None;
        }
        let position = Linear::row_major(&reduction.axes, &self.extents);
        Some((reduction.bodies[0], self.substituted(value, axis, &position)))
    }
}
