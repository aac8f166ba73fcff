//! What emission needs to know of a kernel, whatever the plan. It is worked out once, since a search emits many times.

use std::cmp::Reverse;

use floe_isa::AluOp;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::trim::{self, Trim};
use crate::heuristics::{MINOR_OPERAND_RATIO, MOST_CHOSEN_STEPS, MOST_REPEATED_OPERANDS};
use crate::kernel::{Axes, AxisSet, Expr, Kernel, Linear, NodeId, Reduction, Source, TensorId};
use crate::legalize::{Legalized, Native, legalize};
use crate::plan::Machine;
use crate::reason::Infeasible;

pub struct Facts {
    pub kernel: Kernel<Native>,
    pub operands: Vec<TensorId>,
    /// By node.
    pub(super) nodes: Vec<NodeFacts>,
    /// Every axis, with those that take short steps through memory last. Tiles are laid out in this order.
    pub order: Axes,
    /// The index that each mask tests, and the axes that any depends on.
    pub(super) masks: Vec<Linear>,
    pub masked: AxisSet,
    /// Those that a choice by position depends on.
    pub(super) chosen: AxisSet,
    pub(super) trims: Vec<Trim>,
    /// Whether a matmul's factor and the rest of the kernel use the same local tensor. They then go strip by strip.
    pub shares_rows: bool,
    /// See [`Legalized::reaches`].
    pub(super) reaches: FxHashMap<NodeId, i64>,
}

#[derive(Clone, Default)]
pub(super) struct NodeFacts {
    pub uses: u32,
    /// The axes along which the data that it reads is contiguous, which are poor choices for the partitions.
    pub contiguous: AxisSet,
    pub reads_local: bool,
    /// Whether it is plain arithmetic on operands that are far smaller than the kernel.
    pub is_minor: bool,
    /// Whether its only use is to be rounded to 16 bits.
    pub is_narrowed: bool,
    /// For each operator on a matmul's result that repeats its other operand: the axes along which it does. With one of
    /// those on the partitions, that operand is no column, and costs a slower instruction.
    pub repeats: Vec<AxisSet>,
    /// The length of the shortest contraction whose result it reads without a loop in between.
    pub contraction: Option<i64>,
    /// How many operators lie between it and loads or loops, along the longest path that keeps its axes.
    pub chain: u32,
    /// For a local tensor: the reductions of its rows, which can be computed while it is.
    pub fused_reductions: Vec<NodeId>,
}

impl Facts {
    /// Legalises `kernel` and analyses it. It fails if no plan could put it on the engines.
    pub fn of(kernel: &Kernel, machine: Machine) -> Result<Self, Infeasible> {
        let Legalized { kernel: native, reaches } = legalize(kernel, machine)?;
        Ok(Self { reaches, ..Self::of_native(native, kernel.operands()) })
    }

    /// Whether an address depends on data, and a choice by position may leave its transfer out of some trips.
    pub fn may_hide_offsets(&self) -> bool {
        !self.chosen.is_empty() && self.kernel.loads().any(|(.., address)| !address.data.is_empty())
    }

    /// Whether a mask or a choice by position makes the trips of a loop differ.
    pub fn has_unlike_trips(&self) -> bool {
        !(self.masked | self.chosen).is_empty()
    }

    /// Whether a matmul has a factor that another matmul gave, as in attention.
    pub fn chains_matmuls(&self) -> bool {
        let mut factors = self.kernel.reductions().filter_map(|(_, sum)| self.kernel.factors(sum)).flatten();
        self.shares_rows || factors.any(|factor| self.nodes[factor.index()].contraction.is_some())
    }

    pub(super) fn of_native(kernel: Kernel<Native>, operands: Vec<TensorId>) -> Self {
        let graph = &kernel.graph;
        let uses = graph.use_counts(&kernel.roots());
        let is_float = |node: NodeId| graph[node].dtype.is_float();
        let mut nodes: Vec<NodeFacts> = Vec::with_capacity(graph.size());
        let (mut masks, mut chosen) = (Vec::new(), AxisSet::EMPTY);
        for (id, node) in graph.nodes() {
            // First what a node inherits from its operands, and then what it adds itself.
            let mut facts = NodeFacts { uses: uses[id.index()], ..NodeFacts::default() };
            let inputs = if matches!(node.expr, Expr::Load(..)) { Default::default() } else { node.expr.operands() };
            for input in inputs.iter().map(|input| &nodes[input.index()]) {
                facts.contiguous = facts.contiguous | input.contiguous;
                facts.reads_local |= input.reads_local;
                facts.contraction = facts.contraction.into_iter().chain(input.contraction).min();
            }
            if let Expr::Apply(_, operands) = &node.expr {
                let alike = operands.iter().filter(|&&operand| graph[operand].axes == node.axes);
                if facts.contraction.is_some() {
                    let (whole, repeated): (Vec<NodeId>, Vec<NodeId>) =
                        operands.iter().partition(|&&operand| graph[operand].axes == node.axes);
                    let whole = whole.iter().map(|operand| &nodes[operand.index()]);
                    let repeated = repeated.into_iter().filter(|&it| !graph[it].axes.is_empty() && is_float(it));
                    facts.contiguous = whole.clone().fold(AxisSet::EMPTY, |axes, it| axes | it.contiguous);
                    facts.repeats = whole.flat_map(|it| it.repeats.clone()).take(MOST_REPEATED_OPERANDS).collect();
                    facts.repeats.extend(repeated.map(|operand| node.axes - graph[operand].axes));
                }
                facts.chain = 1 + alike.map(|operand| nodes[operand.index()].chain).max().unwrap_or(0);
            }
            facts.is_minor = match &node.expr {
                Expr::Load(Source::Tensor(_), address) => {
                    address.data.is_empty() && graph.points(node.axes) <= kernel.points() / MINOR_OPERAND_RATIO
                }
                Expr::Constant(_) | Expr::Apply(..) | Expr::Reduce(_) => {
                    inputs.iter().all(|it| nodes[it.index()].is_minor)
                }
                _ => false,
            };
            match &node.expr {
                Expr::Apply(Native::Cast, wide) if is_float(id) && node.dtype.bytes() == 2 => {
                    nodes[wide[0].index()].is_narrowed = uses[wide[0].index()] == 1;
                }
                Expr::Load(Source::Local(local), address) => {
                    // A local tensor that only stages a load is loaded as that would be.
                    let body = graph[*local].expr.operands()[0];
                    let is_staged = matches!(graph[body].expr, Expr::Load(Source::Tensor(_), _));
                    let loaded = if is_staged { nodes[body.index()].contiguous } else { AxisSet::EMPTY };
                    facts.contiguous = address.linear.axes() | loaded;
                    facts.reads_local = true;
                }
                Expr::Load(_, address) if node.axes.iter().count() > 1 => {
                    facts.contiguous = address.linear.innermost().into_iter().collect();
                }
                // A column that is compared with a row is small beside the result, so either may lie on the partitions.
                Expr::Apply(Native::Alu(op), operands)
                    if op.is_comparison()
                        && !facts.reads_local
                        && operands.iter().all(|&it| graph[it].axes != node.axes) =>
                {
                    facts.contiguous = AxisSet::EMPTY;
                }
                Expr::Apply(Native::Mask, operands) => masks.extend(graph[operands[0]].expr.linear().cloned()),
                Expr::Apply(Native::Choice, operands) => chosen = chosen | graph[operands[0]].axes,
                Expr::Reduce(reduction) => {
                    let length = graph.points(AxisSet::of(&reduction.axes));
                    facts.contraction = kernel.factors(reduction).map(|_| length);
                    // Tensor can put on the partitions any axis that only one factor has.
                    if let Some([a, b]) = kernel.factors(reduction) {
                        facts.contiguous = facts.contiguous & graph[a].axes & graph[b].axes;
                    }
                    if facts.uses > 0
                        && let Some(producer) = kernel.producer_of(reduction)
                    {
                        nodes[producer.index()].fused_reductions.push(id);
                    }
                }
                _ => {}
            }
            facts.contiguous = facts.contiguous & node.axes;
            nodes.push(facts);
        }

        // Whether a local tensor under `factor` has a fused reduction that something else uses.
        let has_reduction_outside = |factor: NodeId| {
            let under = graph.use_counts(&[factor]);
            nodes
                .iter()
                .zip(&under)
                .any(|(local, &uses)| uses > 0 && local.fused_reductions.iter().any(|fused| under[fused.index()] == 0))
        };
        let shares_rows = kernel
            .reductions()
            .filter_map(|(_, reduction)| kernel.factors(reduction))
            .flatten()
            .any(has_reduction_outside);
        Self {
            order: storage_order(&kernel),
            trims: trim::find(&kernel, &uses),
            nodes,
            masked: masks.iter().fold(AxisSet::EMPTY, |axes, test: &Linear| axes | test.axes()),
            masks,
            chosen,
            shares_rows,
            reaches: FxHashMap::default(),
            operands,
            kernel,
        }
    }
}

fn storage_order(kernel: &Kernel<Native>) -> Axes {
    let mut shortest = vec![i64::MAX; kernel.graph.extents.len()];
    let written = kernel.written();
    let forms = kernel.graph.nodes().filter_map(|(id, node)| match &node.expr {
        Expr::Load(Source::Local(local), _) if kernel.is_tuple(*local) => None,
        Expr::Load(_, address) => Some(address.linear.clone()),
        Expr::Local { axes, .. } if !kernel.is_tuple(id) => Some(Linear::row_major(axes, &kernel.graph.extents)),
        _ => None,
    });
    for form in forms.chain([written.linear.clone()]) {
        form.terms().iter().for_each(|&(axis, step)| shortest[axis.index()] = shortest[axis.index()].min(step.abs()));
    }
    kernel
        .graph
        .axes()
        .sorted_by_key(|&axis| Reverse((shortest[axis.index()], written.linear.coefficient(axis).abs())))
        .collect()
}

impl Kernel<Native> {
    /// The operator of a reduction that `tensor_reduce` can do.
    pub(super) fn folding_operator(&self, reduction: &Reduction) -> Option<AluOp> {
        let Native::Alu(op) = self.graph.combining_operator(&reduction.combined)? else { return None };
        let starts_afresh = self.graph.as_constant(reduction.inits[0]) == Some(op.identity()?.into());
        if starts_afresh && self.graph[reduction.combined[0]].dtype.is_float() && op != AluOp::Subtract {
            Some(op)
        } else {
            None
        }
    }

    /// For a matmul of integers: how many of its terms one sum in PSUM may have.
    pub(super) fn exact_terms(&self, reduction: &Reduction) -> Option<i64> {
        let Native::WholeSum { terms } = self.graph.combining_operator(&reduction.combined)? else { return None };
        Some(terms.into())
    }

    /// The two sides of a sum of products, if one of them is used for several results.
    pub fn factors(&self, reduction: &Reduction) -> Option<[NodeId; 2]> {
        let (Native::Alu(AluOp::Multiply), &[a, b]) = self.graph.as_apply(reduction.bodies[0])? else { return None };
        let has_floats = self.graph[a].dtype.is_float() && self.graph[b].dtype.is_float();
        // Tensor does not round the products.
        let adds_floats =
            self.folding_operator(reduction) == Some(AluOp::Add) && self.graph.may_stay_wide(reduction.bodies[0]);
        let is_sum = adds_floats || self.exact_terms(reduction).is_some();
        (is_sum && has_floats && self.graph.reuses_a_factor(reduction, [a, b])).then_some([a, b])
    }

    /// Whether `local` is a few values for each point, such as the halves of a split product, and so no row.
    pub(super) fn is_tuple(&self, local: NodeId) -> bool {
        let Expr::Local { axes, body } = &self.graph[local].expr else { return false };
        let is_recurrence = matches!(self.graph.as_apply(*body), Some((Native::Recurrence, _)));
        matches!(axes[..], [axis] if self.graph.extent(axis) <= MOST_CHOSEN_STEPS) && !is_recurrence
    }

    /// The local tensor whose whole rows `reduction` folds.
    pub(super) fn producer_of(&self, reduction: &Reduction) -> Option<NodeId> {
        self.folding_operator(reduction)?;
        let (local, axis) = self.whole_row(reduction.bodies[0])?;
        if reduction.axes[..] == [axis] { Some(local) } else { None }
    }

    /// If `node` reads a local tensor of one axis from end to end: that tensor, and the axis that walks it.
    pub(super) fn whole_row(&self, node: NodeId) -> Option<(NodeId, crate::kernel::Axis)> {
        let Expr::Load(Source::Local(local), address) = &self.graph[node].expr else { return None };
        let (&[own], &[(axis, 1)]) = (self.graph[*local].expr.binds(), address.linear.terms()) else { return None };
        if self.graph.extent(own) == self.graph.extent(axis) { Some((*local, axis)) } else { None }
    }
}
