//! Finds the loops that can stop early because a mask fills the rest of each row.
//!
//! Past a causal mask every score of a row is the same, and so is whatever is computed from it and from columns. That
//! part of the row is its *tail*. A loop need visit only the tail's first element: a maximum is then complete, a sum
//! adds that element once for each that it left out, and a matmul adds it times the sum of the other factor's tail.
//! This holds whatever the scores are, so a row whose kept scores are as low as the mask's is right too.
//!
//! A tail of zeros, such as the exponentials of minus infinity, adds nothing and needs none of that.

use floe_isa::{ActivationFunction, AluOp};
use rustc_hash::FxHashMap;

use crate::kernel::{Axis, AxisSet, Expr, Graph, Kernel, Linear, NodeId, Reduction, Source};
use crate::legalize::Native;

/// What one mask lets a kernel leave out.
#[derive(Default)]
pub struct Trim {
    /// The last position that the mask keeps. It grows along one parallel axis, and may fall from chunk to chunk.
    pub last: Linear,
    /// The axes that stop at the tail, or after its first element if anything `reads_tail`.
    pub rows: AxisSet,
    reads_tail: bool,
    /// The axes of matmuls, which stop before it.
    pub contracted: AxisSet,
    /// By reduction.
    pub remainders: FxHashMap<NodeId, Remainder>,
    /// Along one of its parallel axes, the kernel's result may have a tail too.
    pub result: Option<Tail>,
}

/// What a sum has yet to add when it has stopped early.
#[derive(Clone, Copy)]
pub enum Remainder {
    /// Its last term, once for each that it left out.
    Repeats,
    /// The sum of what it left out of `other`, times the tail of the factor `weight`.
    Weighted { weight: NodeId, other: NodeId },
}

/// What is known of a value past the mask.
#[derive(Clone, Copy)]
pub struct Tail {
    pub axis: Axis,
    /// Whether it is the same all along a row. If not, it is zero.
    pub is_uniform: bool,
    /// Its value, unless the row's other results are not finite either.
    value: Option<f64>,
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
    let (by_row, by_chunk): (Vec<_>, Vec<_>) = last.terms().iter().partition(|term| kernel.axes.contains(&term.0));
    let is_causal = test.coefficient(along) == -1 && matches!(by_row[..], [&(_, 1..)]);
    if !is_causal || by_chunk.iter().any(|term: &&(Axis, i64)| term.1 > 0) {
        return None;
    }

    // Follow the tail through all that is computed from the masked row.
    let mut trim = Trim { last, ..Trim::default() };
    let mut tails: Vec<Option<Tail>> = vec![None; graph.size()];
    tails[body.index()] = Some(Tail { axis: along, is_uniform: true, value: graph.as_constant(fill) });
    let mut walked = AxisSet::EMPTY;
    for (id, node) in graph.nodes().filter(|&(id, _)| id > *body && uses[id.index()] > 0) {
        tails[id.index()] = match &node.expr {
            Expr::Local { axes, body } => match tails[body.index()] {
                Some(tail) if axes[..] == [tail.axis] => {
                    trim.rows = trim.rows.with(tail.axis);
                    Some(tail)
                }
                _ => None,
            },
            Expr::Load(Source::Local(local), _) if tails[local.index()].is_some() => {
                let (_, axis) = kernel.whole_row(id)?;
                walked = walked.with(axis);
                tails[local.index()].map(|tail| Tail { axis, ..tail })
            }
            Expr::Reduce(reduction) => {
                trim.stop_early(kernel, &tails, id, reduction);
                None
            }
            Expr::Apply(..) => tail_of_operator(graph, &tails, id),
            _ => None,
        };
    }
    if let [result] = kernel.results[..] {
        trim.result = tails[result.index()].filter(|tail| kernel.axes.contains(&tail.axis));
    }

    // A loop that goes on to the end would read what a trimmed one left out.
    let mut stops_early = trim.rows | trim.contracted | trim.result.iter().map(|tail| tail.axis).collect();
    if !walked.within(stops_early) {
        return None;
    }

    // Nor is the rest of a row needed if only trimmed loops read it. A remainder reads the rest of `other`.
    let others: Vec<_> = trim.weighted().map(|(_, other)| other).collect();
    let read_whole = graph.use_counts(&others);
    for (id, node) in graph.nodes().rev() {
        let Expr::Local { axes, .. } = &node.expr else { continue };
        let reads_it = |expr: &Expr<Native>| matches!(*expr, Expr::Load(Source::Local(local), _) if local == id);
        let mut loads = graph.nodes().filter(|(_, other)| reads_it(&other.expr));
        let is_cut_short = |load| kernel.whole_row(load).is_some_and(|(_, axis)| stops_early.contains(axis));
        if read_whole[id.index()] == 0 && loads.all(|(load, _)| is_cut_short(load)) {
            trim.rows = trim.rows | AxisSet::of(axes);
            stops_early = stops_early | trim.rows;
        }
    }
    Some(trim)
}

impl Trim {
    /// How many elements of the tail a row needs.
    pub fn tail_elements(&self) -> i64 {
        let is_stored = self.result.is_some_and(|tail| tail.is_uniform);
        i64::from(self.reads_tail || is_stored || !self.remainders.is_empty())
    }

    /// Each matmul that has a remainder, and the factor of it that has no tail.
    pub fn weighted(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        self.remainders.iter().filter_map(|(&matmul, remainder)| match *remainder {
            Remainder::Weighted { other, .. } => Some((matmul, other)),
            Remainder::Repeats => None,
        })
    }

    /// Records how the reduction `id` can stop at the tail, if it can.
    fn stop_early(&mut self, kernel: &Kernel<Native>, tails: &[Option<Tail>], id: NodeId, reduction: &Reduction) {
        let summed = AxisSet::of(&reduction.axes);
        let tail_of = |node: NodeId| tails[node.index()].filter(|tail| summed.contains(tail.axis));
        let has_one_axis = reduction.axes.len() == 1;
        let is_zero = tail_of(reduction.bodies[0]).is_some_and(|tail| tail.value == Some(0.0));
        match (tail_of(reduction.bodies[0]), kernel.folding_operator(reduction), kernel.factors(reduction)) {
            (_, None, _) => {}
            (Some(tail), _, Some(_)) if is_zero => self.contracted = self.contracted.with(tail.axis),
            (None, _, Some([a, b])) if has_one_axis => {
                let has_no_tail = |node| {
                    let uses = kernel.graph.use_counts(&[node]);
                    uses.iter().zip(tails).all(|(&uses, tail)| uses == 0 || tail.is_none())
                };
                let mut sides = [(a, b), (b, a)].into_iter();
                if let Some((weight, other)) =
                    sides.find(|&(weight, other)| tail_of(weight).is_some() && has_no_tail(other))
                {
                    self.contracted = self.contracted | summed;
                    self.remainders.insert(id, Remainder::Weighted { weight, other });
                }
            }
            (Some(tail), Some(op @ (AluOp::Maximum | AluOp::Minimum)), None) if tail.is_uniform => {
                self.rows = self.rows.with(tail.axis);
                self.reads_tail |= tail.value != op.identity().map(f64::from);
            }
            (Some(tail), Some(AluOp::Add), None) if is_zero => self.rows = self.rows.with(tail.axis),
            (Some(tail), Some(AluOp::Add), None) if has_one_axis => {
                self.rows = self.rows.with(tail.axis);
                self.remainders.insert(id, Remainder::Repeats);
            }
            _ => {}
        }
    }
}

fn tail_of_operator(graph: &Graph<Native>, tails: &[Option<Tail>], node: NodeId) -> Option<Tail> {
    let (operator, operands) = graph.as_apply(node)?;
    let axis = operands.iter().find_map(|operand| tails[operand.index()])?.axis;
    let tail_of = |operand: &NodeId| tails[operand.index()].filter(|tail| tail.axis == axis);
    let is_column = |operand: &NodeId| !graph[*operand].axes.contains(axis);
    let is_uniform = operands.iter().all(|it| is_column(it) || tail_of(it).is_some_and(|tail| tail.is_uniform));

    let has = |value: f64| operands.iter().filter_map(tail_of).any(|tail| tail.value == Some(value));
    let is_float = graph[node].dtype.is_float();
    let value = match operator {
        Native::Cast | Native::Alu(AluOp::Multiply) if has(0.0) => Some(0.0),
        Native::Mask if has(0.0) && graph.as_constant(operands[2]) == Some(0.0) => Some(0.0),
        Native::Activation(ActivationFunction::Exp) if has(f64::NEG_INFINITY) => Some(0.0),
        Native::Cast if has(f64::NEG_INFINITY) && is_float => Some(f64::NEG_INFINITY),
        Native::Alu(AluOp::Add) if has(f64::NEG_INFINITY) && operands.iter().any(is_column) => Some(f64::NEG_INFINITY),
        _ => None,
    };
    if is_uniform || value == Some(0.0) { Some(Tail { axis, is_uniform, value }) } else { None }
}
