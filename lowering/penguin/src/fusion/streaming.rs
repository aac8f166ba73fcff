//! Streams a softmax whose rows are too long for SBUF through the matmul that uses it.
//!
//! Each chunk of a row gives its own maximum m, its sum l of exp(x - m), and its product o with the matrix. Two such
//! triples combine by rescaling both to the greater maximum. The result is o / l.

use floe_isa::DType::F32;

use crate::kernel::{Axes, Axis, Expr, Graph, Kernel, Linear, NodeId, Nodes, Operator, Reduction, Source};

/// Shorter rows stay on the chip whole, which takes less arithmetic.
const SHORTEST_ROW: i64 = 8192;
const CHUNKS: std::ops::RangeInclusive<i64> = 512..=4096;

impl Kernel {
    pub(super) fn with_softmax_streamed(&self) -> Option<Self> {
        self.matmuls().find_map(|(matmul, [a, b])| {
            [(a, b), (b, a)].into_iter().find_map(|(factor, other)| self.streamed(matmul, factor, other))
        })
    }

    fn streamed(&self, matmul: NodeId, factor: NodeId, other: NodeId) -> Option<Self> {
        let &[along] = self.graph[matmul].expr.binds() else { return None };
        let length = Some(self.graph.extent(along))
            .filter(|&length| length >= SHORTEST_ROW && self.graph[matmul].dtype == F32)?;
        let width = CHUNKS.rev().find(|width| length % width == 0)?;
        let mut kernel = self.clone();
        let graph = &mut kernel.graph;
        let scores = graph.scores_of(factor, along)?;
        let rounded =
            graph.as_apply(factor).filter(|found| found.0 == Operator::ExtF).map_or(factor, |found| found.1[0]);
        let narrow = graph[rounded].dtype;

        graph.here = graph[rounded].location;
        let chunk = graph.new_axis(length / width);
        let in_chunk = |axis| Linear::variable(axis).plus_term(chunk, width);
        let scores = graph.row(width, |graph, axis| {
            let score = graph.substituted(scores, along, &in_chunk(axis));
            let score = graph.unstaged(score).unwrap_or(score);
            graph.converted(score, F32)
        });
        let peak = graph.fold(Operator::MaximumF, width, |graph, axis| graph.element(scores, axis));
        // A chunk that is masked throughout by -inf would otherwise subtract it from itself.
        let least = graph.constant(f32::MIN.into(), F32);
        let peak = graph.apply(Operator::MaximumF, &[peak, least], F32);
        let weights = graph.row(width, |graph, axis| {
            let score = graph.element(scores, axis);
            let weight = graph.decay(score, peak);
            graph.converted(weight, narrow)
        });
        let sum = graph.fold(Operator::AddF, width, |graph, axis| graph.element(weights, axis));
        graph.here = graph[matmul].location;
        let product = graph.fold(Operator::AddF, width, |graph, axis| {
            let factors = [graph.element(weights, axis), graph.substituted(other, along, &in_chunk(axis))];
            graph.apply(Operator::MulF, &factors, F32)
        });

        let zero = graph.constant(0.0, F32);
        let [inits, bodies] = [[least, zero, zero], [peak, sum, product]].map(Nodes::from);
        let combined = graph.rescaling_combiner();
        let totals = graph.reduce(Reduction { axes: Axes::from_slice(&[chunk]), inits, bodies, combined });
        let result = graph.apply(Operator::DivF, &[totals[2], totals[1]], F32);
        Some(kernel.redirected(&[(matmul, result)]))
    }
}

impl Graph<Operator> {
    /// The x of a `factor` that is the softmax of x along `axis`.
    fn scores_of(&mut self, factor: NodeId, axis: Axis) -> Option<NodeId> {
        let [weight, sum] = self.operands_of(factor, Operator::DivF)?;
        let [exponent] = self.operands_of(weight, Operator::Exp)?;
        let [scores, peak] = self.operands_of(exponent, Operator::SubF)?;
        (self.folds(peak, Operator::MaximumF, scores, axis)? && self.folds(sum, Operator::AddF, weight, axis)?)
            .then_some(scores)
    }

    fn operands_of<const N: usize>(&mut self, node: NodeId, operator: Operator) -> Option<[NodeId; N]> {
        let node = self.bare(node);
        let operands: Nodes = self.as_apply(node).filter(|found| found.0 == operator)?.1.into();
        operands.iter().map(|&operand| self.bare(operand)).collect::<Vec<_>>().try_into().ok()
    }

    /// Looks through conversions, and through the local tensors of exponentials.
    fn bare(&mut self, node: NodeId) -> NodeId {
        match self[node].expr.clone() {
            Expr::Apply(Operator::ExtF | Operator::TruncF, operands) => self.bare(operands[0]),
            Expr::Load(Source::Local(local), _)
                if matches!(self.as_apply(self[local].expr.operands()[0]), Some((Operator::Exp, _))) =>
            {
                self.unstaged(node).unwrap_or(node)
            }
            _ => node,
        }
    }

    /// What `node` reads, if it is a load from a local row.
    fn unstaged(&mut self, node: NodeId) -> Option<NodeId> {
        let Expr::Load(Source::Local(local), address) = self[node].expr.clone() else { return None };
        let (&[own], body) = (self[local].expr.binds(), self[local].expr.operands()[0]) else { return None };
        Some(self.substituted(body, own, &address.linear))
    }

    /// Whether `node` folds `value` by `operator` over the whole of `axis`.
    fn folds(&mut self, node: NodeId, operator: Operator, value: NodeId, axis: Axis) -> Option<bool> {
        let Expr::Reduce(reduction) = self[node].expr.clone() else { return None };
        let [own] = reduction.axes[..] else { return None };
        let is_alike =
            self.extent(own) == self.extent(axis) && self.combining_operator(&reduction.combined) == Some(operator);
        Some(is_alike && self.bare(reduction.bodies[0]) == self.substituted(value, axis, &Linear::variable(own)))
    }

    fn row(&mut self, length: i64, body: impl FnOnce(&mut Self, Axis) -> NodeId) -> NodeId {
        let axis = self.new_axis(length);
        let body = body(self, axis);
        self.local(Axes::from_slice(&[axis]), body)
    }

    fn element(&mut self, row: NodeId, axis: Axis) -> NodeId {
        let load = self.add(Expr::Load(Source::Local(row), Linear::variable(axis).into()), self[row].dtype);
        self.converted(load, F32)
    }

    fn fold(&mut self, operator: Operator, length: i64, body: impl FnOnce(&mut Self, Axis) -> NodeId) -> NodeId {
        let axis = self.new_axis(length);
        let body = body(self, axis);
        self.folded(operator, Axes::from_slice(&[axis]), body)
    }

    /// exp(`x` - `peak`).
    fn decay(&mut self, x: NodeId, peak: NodeId) -> NodeId {
        let below = self.apply(Operator::SubF, &[x, peak], F32);
        self.apply(Operator::Exp, &[below], F32)
    }

    fn rescaling_combiner(&mut self) -> Nodes {
        let [old, new] =
            [[0, 1, 2], [3, 4, 5]].map(|triple| triple.map(|position| self.add(Expr::Argument(position), F32)));
        let peak = self.apply(Operator::MaximumF, &[old[0], new[0]], F32);
        let sides = [old, new].map(|triple| (triple, self.decay(triple[0], peak)));
        let [sum, product] = [1, 2].map(|part| {
            let terms = sides.map(|(triple, scale)| self.apply(Operator::MulF, &[triple[part], scale], F32));
            self.apply(Operator::AddF, &terms, F32)
        });
        Nodes::from([peak, sum, product])
    }
}
