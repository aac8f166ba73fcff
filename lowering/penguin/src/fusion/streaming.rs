//! Streams a softmax whose rows are too long for SBUF through the matmul that uses it.
//!
//! Each chunk of a row gives its own maximum m, its sum l of exp(x - m), and its product o with the matrix. Two such
//! triples combine by rescaling both to the greater maximum. The result is o / l.

use floe_isa::DType::F32;
use floe_penguin::FastMath;
use itertools::Itertools;

use crate::heuristics::{MINOR_MATMUL_RATIO, SHORTEST_STREAMED_ROW, STREAMED_CHUNKS};
use crate::kernel::{Axes, Axis, Expr, Graph, Kernel, Linear, NodeId, Nodes, Operator, Reduction, Source};

/// The terms that one matmul instruction adds.
const STRIP: usize = 128;

impl Kernel {
    /// This kernel with a long softmax streamed through its matmul, if it has one that can be.
    pub(super) fn with_softmax_streamed(&self) -> Option<Self> {
        self.matmuls().find_map(|(matmul, [a, b])| self.streamed(matmul, a, b).or_else(|| self.streamed(matmul, b, a)))
    }

    fn streamed(&self, matmul: NodeId, factor: NodeId, other: NodeId) -> Option<Self> {
        // Match a softmax over a long row.
        let &[along] = self.graph[matmul].expr.binds() else { return None };
        let length = self.graph.extent(along);
        if length < SHORTEST_STREAMED_ROW || self.graph[matmul].dtype != F32 {
            return None;
        }
        let mut kernel = self.clone();
        let graph = &mut kernel.graph;
        let scores = graph.scores_of(factor, along)?;
        if !self.has_private_rows(factor) || !self.summaries.is_empty() {
            return None;
        }
        let row = Row { along, scores, weight: graph.beneath(factor, Operator::ExtF), other, matmul };

        // Combine the chunks, starting from what they leave over, and divide.
        let width = chunk_width(length);
        let chunk = graph.new_axis(length / width);
        let bodies = graph.triple(&row, Linear::default().plus_term(chunk, width), width);
        let inits = match length % width {
            0 => [f32::MIN.into(), 0.0, 0.0].map(|value| graph.constant(value, F32)).into(),
            rest => graph.triple(&row, Linear::constant(length - rest), rest),
        };
        let combined = graph.rescaling_combiner();
        let totals = graph.reduce(Reduction { axes: Axes::from_slice(&[chunk]), inits, bodies, combined });
        let sum = graph.bounded_like(totals[1], factor);
        let result = graph.over_sum(totals[2], sum);
        Some(kernel.redirected(&[(matmul, result)]))
    }
}

/// A softmax of `scores` along an axis, which gives each `weight` that `matmul` multiplies `other` by.
struct Row {
    along: Axis,
    scores: NodeId,
    weight: NodeId,
    other: NodeId,
    matmul: NodeId,
}

/// The longest chunks of whole strips that leave little over. A single element would be no row.
fn chunk_width(length: i64) -> i64 {
    let widths = STREAMED_CHUNKS.step_by(STRIP).collect_vec();
    let leaves_little = |width: &&i64| length % **width != 1 && length % **width <= length / MINOR_MATMUL_RATIO / 2;
    *widths.iter().rev().find(leaves_little).unwrap_or(&widths[0])
}

impl Graph<Operator> {
    /// The m, l and o of `width` elements of `row` from `start` on.
    fn triple(&mut self, row: &Row, start: Linear, width: i64) -> Nodes {
        let narrow = self[row.weight].dtype;
        let in_chunk = |axis| start.clone().plus_term(axis, 1);
        self.here = self[row.weight].location;
        let scores = self.row(width, |graph, axis| {
            let score = graph.substituted(row.scores, row.along, &in_chunk(axis));
            let score = graph.unstaged(score).unwrap_or(score);
            graph.converted(score, F32)
        });
        let peak = self.fold(Operator::MaximumF, width, |graph, axis| graph.element(scores, axis));
        // A chunk that is masked throughout by -inf would otherwise subtract it from itself.
        let peak = self.with_float(Operator::MaximumF, peak, f32::MIN);
        let weights = self.row(width, |graph, axis| {
            let score = graph.element(scores, axis);
            let weight = graph.decay(score, peak);
            graph.narrowed_weight(weight, narrow)
        });
        let sum = self.fold(Operator::AddF, width, |graph, axis| graph.element(weights, axis));
        self.here = self[row.matmul].location;
        let product = self.fold(Operator::AddF, width, |graph, axis| {
            let factors = [graph.element(weights, axis), graph.substituted(row.other, row.along, &in_chunk(axis))];
            graph.apply_with(Operator::MulF, &factors, F32, FastMath::CONTRACT)
        });
        Nodes::from([peak, sum, product])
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

    /// Combines two triples of m, l and o.
    fn rescaling_combiner(&mut self) -> Nodes {
        let [old, new] =
            [[0, 1, 2], [3, 4, 5]].map(|triple| triple.map(|position| self.add(Expr::Argument(position), F32)));
        let peak = self.apply(Operator::MaximumF, &[old[0], new[0]], F32);
        let sides = [old, new].map(|triple| {
            let scale = self.decay(triple[0], peak);
            (triple, self.narrowed_weight(scale, F32))
        });
        let [sum, product] = [1, 2].map(|part| {
            let terms = sides.map(|(triple, scale)| self.apply(Operator::MulF, &[triple[part], scale], F32));
            self.apply(Operator::AddF, &terms, F32)
        });
        Nodes::from([peak, sum, product])
    }
}
