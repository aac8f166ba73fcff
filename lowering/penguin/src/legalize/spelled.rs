//! Finds the activation or the mask that an expression spells. StableHLO has no op for most of them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use floe_isa::{ActivationFunction, DType};
use rustc_hash::FxHashMap;

use super::Native;
use crate::heuristics::MOST_CHOSEN_STEPS;
use crate::kernel::{Graph, Linear, NodeId, Operator};

const GELU_CUBIC: f64 = 0.044715;
const GELU_STEEPNESS: f64 = 1.702;

/// The function and its argument, if `node` spells one and nothing else sees the steps in between.
pub fn activation(graph: &Graph<Operator>, uses: &[u32], node: NodeId) -> Option<(ActivationFunction, NodeId)> {
    let (function, x) = function(graph, node)?;
    if has_private_steps(graph, uses, node, x) { Some((function, x)) } else { None }
}

/// The x and the ε of sqrt(x) + ε in fp32, as optimisers divide by, if ε would absorb an error of 2^-52 in the root.
pub fn root_plus_epsilon(graph: &Graph<Operator>, uses: &[u32], node: NodeId) -> Option<(NodeId, f64)> {
    let reader = Reader { graph, dtype: graph[node].dtype };
    let (root, epsilon) = reader.both_ways(node, Operator::AddF).find_map(|(a, b)| Some((a, graph.as_constant(b)?)))?;
    let is_private = uses[root.index()] == 1 && graph[root].fast_math.contract && graph[root].dtype == DType::F32;
    reader.unary(root, Operator::Sqrt).filter(|_| is_private && epsilon >= 2f64.powi(-28)).map(|x| (x, epsilon))
}

/// Whether each operator between `x` and `root` may be contracted, and serves only `root`.
fn has_private_steps(graph: &Graph<Operator>, uses: &[u32], root: NodeId, x: NodeId) -> bool {
    let mut uses_inside = FxHashMap::<NodeId, u32>::default();
    let mut pending = graph[root].expr.operands();
    while let Some(node) = pending.pop() {
        if graph.unwidened(node) == x || graph.as_constant(node).is_some() {
            continue;
        }
        let count = uses_inside.entry(node).or_default();
        *count += 1;
        if *count == 1 {
            pending.extend(graph[node].expr.operands());
        }
    }
    let may_vanish = |node: NodeId| graph[node].fast_math.contract || graph.unwidened(node) != node;
    uses_inside.into_iter().all(|(node, count)| may_vanish(node) && count == uses[node.index()])
}

fn function(graph: &Graph<Operator>, node: NodeId) -> Option<(ActivationFunction, NodeId)> {
    let reader = Reader { graph, dtype: graph[node].dtype };
    if let Some(x) = reader.sigmoid(node) {
        return Some((ActivationFunction::Sigmoid, x));
    }
    if let Some(x) = reader.softplus(node) {
        return Some((ActivationFunction::Softplus, x));
    }
    if let Some(x) = reader.gelu_slope(node) {
        return Some((ActivationFunction::GeluDx, x));
    }
    let (scale, factors) = reader.product(node);
    let &[a, b] = &factors[..] else { return None };
    [(a, b), (b, a)].into_iter().find_map(|(other, gate)| {
        let slope = reader.silu_slope(gate, other).filter(|_| scale == 1.0);
        slope.map(|x| reader.slope_at(x)).or_else(|| Some((reader.gated(scale, other, gate)?, other)))
    })
}

/// If `node` is a mask or a choice by position: which, then its index, and then its other two operands.
pub fn by_position(graph: &Graph<Operator>, node: NodeId) -> Option<(Native, Linear, [NodeId; 2])> {
    let (Operator::Select, &[predicate, chosen, other]) = graph.as_apply(node)? else { return None };
    let holds = graph.as_position_test(predicate)?;
    let (low, high) = holds.bounds(&graph.extents);
    let is_fill = |side: NodeId| graph[node].dtype.is_float() && graph.as_constant(side).is_some();
    match holds.terms() {
        _ if low <= i32::MIN.into() || high >= i32::MAX.into() => None,
        [_, ..] if is_fill(other) => Some((Native::Mask, holds, [chosen, other])),
        [_, ..] if is_fill(chosen) => Some((Native::Mask, holds.scaled(-1).plus(-1), [other, chosen])),
        &[(axis, 1)] if graph.extent(axis) <= MOST_CHOSEN_STEPS => Some((Native::Choice, holds, [chosen, other])),
        _ => None,
    }
}

struct Reader<'a> {
    graph: &'a Graph<Operator>,
    /// The type that the expression's constants were rounded to.
    dtype: DType,
}

impl Reader<'_> {
    fn bare(&self, node: NodeId) -> NodeId {
        self.graph.unwidened(node)
    }

    fn unary(&self, node: NodeId, operator: Operator) -> Option<NodeId> {
        let (found, operands) = self.graph.as_apply(self.bare(node))?;
        if found == operator { Some(self.bare(operands[0])) } else { None }
    }

    fn both_ways(&self, node: NodeId, operator: Operator) -> impl Iterator<Item = (NodeId, NodeId)> {
        let operands = self.graph.as_apply(self.bare(node)).filter(|found| found.0 == operator);
        let sides = operands.map(|found| (self.bare(found.1[0]), self.bare(found.1[1])));
        sides.into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
    }

    fn one_plus(&self, node: NodeId) -> Option<NodeId> {
        self.both_ways(node, Operator::AddF)
            .find(|&(one, _)| self.graph.as_constant(one) == Some(1.0))
            .map(|(_, other)| other)
    }

    /// A constant and the factors that it multiplies.
    fn product(&self, node: NodeId) -> (f64, Vec<NodeId>) {
        // No activation has more, and a chain of squarings would otherwise unfold exponentially.
        const MOST_STEPS: usize = 8;
        let mut scale = 1.0;
        let mut factors = Vec::new();
        let mut pending = vec![node];
        let mut steps = 0..MOST_STEPS;
        while let Some(node) = pending.pop().map(|node| self.bare(node)) {
            match (self.graph.as_constant(node), self.graph.as_apply(node)) {
                (Some(value), _) => scale *= value,
                (_, Some((Operator::MulF, sides))) if steps.next().is_some() => pending.extend(sides),
                (_, Some((Operator::NegF, &[inner]))) => {
                    scale = -scale;
                    pending.push(inner);
                }
                _ => factors.push(node),
            }
        }
        (scale, factors)
    }

    /// Whether `node` is the product of `factors` and of `scale`, as nearly as the type can write that.
    fn is_product(&self, node: NodeId, scale: f64, factors: &[NodeId]) -> bool {
        let (found_scale, found) = self.product(node);
        found == factors && self.dtype.encode(found_scale as f32) == self.dtype.encode(scale as f32)
    }

    /// The x of 1 / (1 + exp(-x)).
    fn sigmoid(&self, node: NodeId) -> Option<NodeId> {
        let (one, divisor) = self.both_ways(node, Operator::DivF).next()?;
        let exponent = self.unary(self.one_plus(divisor)?, Operator::Exp)?;
        if self.graph.as_constant(one) == Some(1.0) { self.unary(exponent, Operator::NegF) } else { None }
    }

    /// The x of log(1 + exp(x)), if it is a negated magnitude as in `logaddexp`. Any other could overflow on the way.
    fn softplus(&self, node: NodeId) -> Option<NodeId> {
        let x = self.unary(self.unary(node, Operator::Log1p)?, Operator::Exp)?;
        self.unary(self.unary(x, Operator::NegF)?, Operator::AbsF).and(Some(x))
    }

    /// The x of `gate` = sigmoid(x) and `other` = 1 + x sigmoid(-x).
    fn silu_slope(&self, gate: NodeId, other: NodeId) -> Option<NodeId> {
        let x = self.sigmoid(gate)?;
        let mut products = self.both_ways(self.one_plus(other)?, Operator::MulF);
        let is_mirrored = |rest| self.sigmoid(rest).is_some_and(|it| self.unary(it, Operator::NegF) == Some(x));
        products.any(|(factor, rest)| factor == x && is_mirrored(rest)).then_some(x)
    }

    /// The function and the argument for the slope of SiLU at `x`. A steeper one could overflow as it is scaled.
    fn slope_at(&self, x: NodeId) -> (ActivationFunction, NodeId) {
        match self.product(x).1[..] {
            [inner] if self.is_product(x, GELU_STEEPNESS, &[inner]) => (ActivationFunction::GeluApprxSigmoidDx, inner),
            _ => (ActivationFunction::SiluDx, x),
        }
    }

    /// The x of erfc(-x / √2) / 2 + x exp(-x² / 2) / √(2π).
    fn gelu_slope(&self, node: NodeId) -> Option<NodeId> {
        self.both_ways(node, Operator::AddF).find_map(|(below, at)| {
            let ((half, below), factors) = (self.product(below), self.product(at).1);
            let (&[tail], &[bell, x]) = (&below[..], &factors[..]) else { return None };
            let is_slope = half == 0.5
                && self.is_product(self.unary(tail, Operator::Erfc)?, -FRAC_1_SQRT_2, &[x])
                && self.is_product(self.unary(bell, Operator::Exp)?, -0.5, &[x, x])
                && self.is_product(at, 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2, &factors);
            is_slope.then_some(x)
        })
    }

    /// The function that is `scale` × `x` × `gate`.
    fn gated(&self, scale: f64, x: NodeId, gate: NodeId) -> Option<ActivationFunction> {
        if scale == 1.0 {
            return match self.sigmoid(gate)? {
                argument if argument == x => Some(ActivationFunction::Silu),
                argument => {
                    self.is_product(argument, GELU_STEEPNESS, &[x]).then_some(ActivationFunction::GeluApprxSigmoid)
                }
            };
        }
        let is_scaled = |argument: Option<NodeId>, by: f64| argument.is_some_and(|a| self.is_product(a, by, &[x]));
        let above_one = |operator| self.unary(self.one_plus(gate)?, operator);
        if scale != 0.5 {
            None
        } else if is_scaled(self.unary(gate, Operator::Erfc), -FRAC_1_SQRT_2)
            || is_scaled(above_one(Operator::Erf), FRAC_1_SQRT_2)
        {
            Some(ActivationFunction::Gelu)
        } else {
            let argument = above_one(Operator::Tanh)?;
            let &[sum] = &self.product(argument).1[..] else { return None };
            let has_cubic = |(linear, cubic)| linear == x && self.is_product(cubic, GELU_CUBIC, &[x; 3]);
            let is_gelu = self.is_product(argument, FRAC_2_SQRT_PI * FRAC_1_SQRT_2, &[sum])
                && self.both_ways(sum, Operator::AddF).any(has_cubic);
            if is_gelu { Some(ActivationFunction::GeluApprxTanh) } else { None }
        }
    }
}
