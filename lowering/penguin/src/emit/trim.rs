//! Finds the loops that can stop early because a mask removes the rest of each row.
//!
//! Past a causal mask a row of scores is hugely negative, its exponentials are zero, and neither changes a maximum,
//! a sum or a product with another matrix.

use floe_isa::{ActivationFunction, AluOp};

use crate::kernel::{Axis, AxisSet, Expr, Kernel, Linear, Node, NodeId, Source};
use crate::legalize::Native;

/// A mask's value from which on the exponential of a score is taken to be zero.
const HUGELY_NEGATIVE: f64 = -1e9;

/// Each of `axes` matters only up to and including `last`.
pub struct Trim {
    pub axes: AxisSet,
    /// A parallel axis along which the kernel's result is zero after `last`.
    pub zeroed: Option<Axis>,
    /// Grows along one axis, and is never negative.
    pub last: Linear,
}

/// What a value is past the mask.
#[derive(Clone, Copy, PartialEq)]
enum Tail {
    Negligible,
    Zero,
}

pub fn find(kernel: &Kernel<Native>, uses: &[u32]) -> Vec<Trim> {
    kernel
        .graph
        .nodes()
        .filter(|(id, _)| uses[id.index()] > 0)
        .filter_map(|(id, _)| from_mask(kernel, uses, id))
        .collect()
}

fn from_mask(kernel: &Kernel<Native>, uses: &[u32], local: NodeId) -> Option<Trim> {
    let graph = &kernel.graph;
    let Expr::Local { axes, body } = &graph[local].expr else { return None };
    let (&[along], (Native::Mask, &[test, _, fill])) = (&axes[..], graph.as_apply(*body)?) else { return None };
    let test = graph[test].expr.linear()?;
    let last = test.clone().without(along);
    let is_causal = test.coefficient(along) == -1 && last.constant >= 0 && matches!(last.terms(), [(_, 1..)]);
    if !is_causal || graph.as_constant(fill)? > HUGELY_NEGATIVE {
        return None;
    }

    let mut tails: Vec<Option<(Tail, Axis)>> = vec![None; graph.size()];
    tails[body.index()] = Some((Tail::Negligible, along));
    let (mut trimmed, mut walked) = (AxisSet::EMPTY, AxisSet::EMPTY);
    for (id, node) in graph.nodes().filter(|&(id, _)| id > *body && uses[id.index()] > 0) {
        let tail = |node: NodeId| tails[node.index()];
        tails[id.index()] = match &node.expr {
            Expr::Local { axes, body } => {
                tail(*body).filter(|tail| axes[..] == [tail.1]).inspect(|tail| trimmed = trimmed.with(tail.1))
            }
            Expr::Load(Source::Local(local), _) if tail(*local).is_some() => {
                let (_, axis) = kernel.whole_row(id)?;
                walked = walked.with(axis);
                tail(*local).map(|tail| (tail.0, axis))
            }
            Expr::Reduce(reduction) => {
                if let (Some((Tail::Negligible, axis)), Some(AluOp::Maximum))
                | (Some((Tail::Zero, axis)), Some(AluOp::Add)) =
                    (tail(reduction.bodies[0]), kernel.folding_operator(reduction))
                    && reduction.axes.contains(&axis)
                {
                    trimmed = trimmed.with(axis);
                }
                None
            }
            Expr::Apply(operator, operands) => operands.iter().find_map(|&operand| {
                let (tail, axis) = tail(operand)?;
                let others_are_columns =
                    operands.iter().all(|&other| other == operand || !graph[other].axes.contains(axis));
                match (operator, tail) {
                    (Native::Cast, _) if node.dtype.is_float() => Some((tail, axis)),
                    (Native::Alu(AluOp::Add), Tail::Negligible) if others_are_columns => Some((tail, axis)),
                    (Native::Activation(ActivationFunction::Exp), Tail::Negligible) => Some((Tail::Zero, axis)),
                    (Native::Alu(AluOp::Multiply), Tail::Zero) => Some((tail, axis)),
                    (Native::Mask, Tail::Zero) if graph.as_constant(operands[2]) == Some(0.0) => Some((tail, axis)),
                    _ => None,
                }
            }),
            _ => None,
        };
    }
    let zeroed = match kernel.results[..] {
        [result] => tails[result.index()].filter(|tail| tail.0 == Tail::Zero).map(|tail| tail.1),
        _ => None,
    };
    let zeroed = zeroed.filter(|axis| kernel.axes.contains(axis));
    // A loop that goes on to the end would read what a trimmed one left out.
    if !walked.within(trimmed | zeroed.into_iter().collect()) || !last.axes().within(AxisSet::of(&kernel.axes)) {
        return None;
    }

    // Nor is the rest of a row needed if only trimmed loops read it.
    for (id, node) in graph.nodes().rev() {
        let Expr::Local { axes, .. } = &node.expr else { continue };
        let reads_it = |(_, other): &(NodeId, &Node<Native>)| matches!(other.expr, Expr::Load(Source::Local(local), _) if local == id);
        let stops_early = |axis| trimmed.contains(axis) || Some(axis) == zeroed;
        if graph.nodes().filter(reads_it).all(|(load, _)| kernel.whole_row(load).is_some_and(|row| stops_early(row.1)))
        {
            trimmed = trimmed | AxisSet::of(axes);
        }
    }
    Some(Trim { axes: trimmed, zeroed, last })
}
