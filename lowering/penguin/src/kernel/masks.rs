//! Moves a mask to the outside of the terms of a sum that it makes zero.
//!
//! Selection then skips those terms, and the operators that the mask lay between can share an instruction.

use itertools::Itertools;

use super::{Axis, AxisSet, Expr, Graph, IntPredicate, Kernel, Linear, NodeId, Nodes, Operator, Reduction, Relation};

impl Kernel {
    /// Whether its result is a constant wherever a test of positions fails.
    pub fn ends_in_mask(&self) -> bool {
        let Some((Operator::Select, &[test, _, fill])) = self.graph.as_apply(self.results[0]) else { return false };
        self.graph.as_position_test(test).is_some() && self.graph.as_constant(fill).is_some()
    }

    pub fn with_masks_outermost(mut self) -> Self {
        let mut redirects = Vec::new();
        for (id, sum) in self.clone().reductions() {
            let graph = &mut self.graph;
            if graph.combining_operator(&sum.combined) != Some(Operator::AddF) {
                continue;
            }
            let term = sum.bodies[0];
            let moved = match graph.matmul_factors(sum) {
                Some(factors) => {
                    let factors = factors.map(|factor| graph.masked_outside(factor));
                    graph.applied_like(term, &factors)
                }
                None => graph.masked_outside(term),
            };
            if moved != term {
                graph.here = graph[id].location;
                redirects.push((id, graph.reduce(Reduction { bodies: Nodes::from_slice(&[moved]), ..sum.clone() })[0]));
            }
        }
        self.redirected(&redirects)
    }
}

/// For each node, up to some: its value wherever one test of positions fails, if that is known.
type Fills = Vec<Option<f64>>;

impl Graph<Operator> {
    /// If `predicate` compares positions: an index that is negative just where it fails.
    pub fn as_position_test(&self, predicate: NodeId) -> Option<Linear> {
        let (Operator::CmpI(IntPredicate { relation, unsigned: false }), &[a, b]) = self.as_apply(predicate)? else {
            return None;
        };
        let excess = self.as_linear(a)?.plus_scaled(&self.as_linear(b)?, -1);
        Some(match relation {
            Relation::GreaterEqual => excess,
            Relation::Greater => excess.plus(-1),
            Relation::LessEqual => excess.scaled(-1),
            Relation::Less => excess.scaled(-1).plus(-1),
            Relation::Equal | Relation::NotEqual => return None,
        })
    }

    /// Whether `test` holds somewhere in each row, where a row has one place along each of `axes`.
    fn keeps_each_row(&self, test: NodeId, axes: AxisSet) -> bool {
        self.as_position_test(test).is_some_and(|holds| {
            let reach = |&(axis, step): &(Axis, i64)| {
                let step = if axes.contains(axis) { step.min(0) } else { step.max(0) };
                step * (self.extent(axis) - 1)
            };
            holds.constant + holds.terms().iter().map(reach).sum::<i64>() >= 0
        })
    }

    /// `node`, with each test of positions that makes it zero as its last step.
    fn masked_outside(&mut self, node: NodeId) -> NodeId {
        if let Some((Operator::ExtF, &[narrow])) = self.as_apply(node) {
            let masked = self.masked_outside(narrow);
            return self.applied_like(node, &[masked]);
        }
        let tests = self.nodes().map(|(id, _)| id).filter(|&id| self.as_position_test(id).is_some());
        let tests = tests.filter(|&test| self.fills(test)[node.index()] == Some(0.0)).collect_vec();
        let dtype = self[node].dtype;
        let kept = self.unmasked(node, &tests);
        tests.into_iter().fold(kept, |kept, test| {
            self.here = self[test].location;
            let zero = self.constant(0.0, dtype);
            self.apply(Operator::Select, &[test, kept, zero], dtype)
        })
    }

    /// A weight of zero need not carry an infinity or a NaN, and the sign of a zero is lost in the sum.
    fn fills(&self, test: NodeId) -> Fills {
        use Operator::*;
        let mut fills = Fills::with_capacity(self.size());
        for (id, node) in self.nodes() {
            let of = |operand: NodeId| fills[operand.index()];
            let is_zero = |operand| of(operand) == Some(0.0);
            let is_least = |operand| of(operand) == Some(f64::NEG_INFINITY);
            // The maximum of a row that keeps nothing is minus infinity too, and their difference is a NaN.
            let is_by_row = |operand: NodeId| self.keeps_each_row(test, self[operand].axes);
            fills.push(match self.as_apply(id) {
                _ if !node.dtype.is_float() => None,
                None => self.as_constant(id),
                Some((Select, &[condition, _, other])) if condition == test => of(other),
                Some((Select, &[_, chosen, other])) => of(chosen).filter(|_| of(chosen) == of(other)),
                Some((ExtF | TruncF, &[x])) if is_zero(x) || is_least(x) => of(x),
                Some((AddF | SubF, &[x, shift])) if is_least(x) && is_by_row(shift) => of(x),
                Some((AddF | SubF, &[a, b])) if is_zero(a) && is_zero(b) => Some(0.0),
                Some((Exp, &[x])) if is_least(x) => Some(0.0),
                Some((MulF, &[a, b])) if is_zero(a) || is_zero(b) => Some(0.0),
                Some((DivF | NegF, &[x, ..])) if is_zero(x) => Some(0.0),
                _ => None,
            });
        }
        fills
    }

    /// `root` where all of `tests` hold.
    fn unmasked(&mut self, root: NodeId, tests: &[NodeId]) -> NodeId {
        let uses = self.use_counts(&[root]);
        let mut copies = self.nodes().map(|(id, _)| id).collect_vec();
        for id in copies.clone().into_iter().filter(|id| uses[id.index()] > 0) {
            let Expr::Apply(operator, operands) = self[id].expr.clone() else { continue };
            let operands: Nodes = operands.iter().map(|operand| copies[operand.index()]).collect();
            let is_decided = operator == Operator::Select && tests.contains(&operands[0]);
            copies[id.index()] = if is_decided { operands[1] } else { self.applied_like(id, &operands) };
        }
        copies[root.index()]
    }

    /// The operator of `node`, on other operands.
    fn applied_like(&mut self, node: NodeId, operands: &[NodeId]) -> NodeId {
        let (operator, _) = self.as_apply(node).expect("it is an operator");
        self.here = self[node].location;
        self.apply_with(operator, operands, self[node].dtype, self[node].fast_math)
    }
}
