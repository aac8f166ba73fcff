//! A `penguin.nest` or `penguin.update` as plain data. Passes decide on this form, and need no MLIR to do so.

mod copy;
mod decompose;
mod graph;
mod inline;
mod join;
mod linear;
mod masks;
mod merge;
mod operator;
mod pack;
mod parts;
pub mod range;
mod recompute;
mod relayout;
mod scatter;
mod simplify;
mod sort;
pub mod sort_keys;
mod summary;

use std::hash::Hash;

use floe_isa::DType;
use floe_penguin::FastMath;
use itertools::Itertools;

use crate::heuristics::LONGEST_ROW_PRODUCT;

pub use copy::AxisChange;
pub use decompose::{SplitReduction, best_row_length};
pub use graph::{Address, BOOL, Expr, Graph, Node, NodeId, Nodes, Reduction, Source, TensorId};
pub use join::Joining;
pub use linear::{Axes, Axis, AxisSet, Linear, Obstacle};
pub use operator::{FloatPredicate, IntPredicate, Operator, Relation};
pub use pack::{Layout, Packing};
pub use parts::Parts;
pub use scatter::{Groups, Listed, Scatter};
pub use sort::Sort;
pub use summary::Saving;

#[derive(Clone, Debug)]
pub struct Kernel<O = Operator> {
    pub graph: Graph<O>,
    /// The parallel axes, outermost first.
    pub axes: Axes,
    pub results: Nodes,
    /// The axes of the last results, if those have only some.
    pub summaries: Vec<AxisSet>,
    /// Where an update puts its one result. A nest has none: it fills new tensors in the order of `axes`.
    pub store: Option<Store>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub address: Address,
    pub mask: Option<NodeId>,
    /// What is stored, in terms of two [`Expr::Argument`]s: the old value and the new one.
    pub combined: Option<NodeId>,
    /// No two points store to one element.
    pub unique: bool,
    /// Nor do any two within a run of this many, when the points are cut into such runs in their order.
    pub unique_run: i64,
    /// The elements of the tensor.
    pub size: i64,
    /// The bits of the `f64` that every element holds beforehand, if that is known.
    pub background: Option<u64>,
    /// The offset that data gives is natural and below this, or else masked. Only legalisation knows.
    pub offset_limit: Option<i64>,
}

impl Store {
    /// One that replaces elements at different, known places of a tensor of `size`.
    pub fn plain(address: Linear, size: i64) -> Self {
        Self {
            address: address.into(),
            mask: None,
            combined: None,
            unique: true,
            unique_run: 1,
            size,
            background: None,
            offset_limit: None,
        }
    }
}

impl<O: Clone + Eq + Hash> Kernel<O> {
    /// One whose results have all its axes.
    pub fn new(graph: Graph<O>, axes: Axes, results: Nodes, store: Option<Store>) -> Self {
        Self { graph, axes, results, summaries: Vec::new(), store }
    }

    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|&axis| self.graph.extent(axis)).collect()
    }

    pub fn points(&self) -> i64 {
        self.graph.points(AxisSet::of(&self.axes))
    }

    /// The size of its first result.
    pub fn result_bytes(&self) -> i64 {
        self.points().saturating_mul(self.graph[self.results[0]].dtype.bytes() as i64)
    }

    /// The address that each point writes.
    pub fn written(&self) -> Address {
        match &self.store {
            Some(store) => store.address.clone(),
            None => Linear::row_major(&self.axes, &self.graph.extents).into(),
        }
    }

    pub fn roots(&self) -> Nodes {
        let stored = self
            .store
            .iter()
            .flat_map(|store| store.address.data.iter().map(|term| term.0).chain(store.mask).chain(store.combined));
        self.results.iter().copied().chain(stored).collect()
    }

    pub fn loads(&self) -> impl Iterator<Item = (NodeId, TensorId, &Address)> {
        self.graph.nodes().filter_map(|(id, node)| match &node.expr {
            Expr::Load(Source::Tensor(tensor), address) => Some((id, *tensor, address)),
            _ => None,
        })
    }

    /// The tensors that it reads, in the order of first use.
    pub fn operands(&self) -> Vec<TensorId> {
        self.loads().map(|(_, tensor, _)| tensor).unique().collect()
    }

    pub fn reductions(&self) -> impl Iterator<Item = (NodeId, &Reduction)> {
        self.graph.nodes().filter_map(|(id, node)| match &node.expr {
            Expr::Reduce(reduction) => Some((id, &**reduction)),
            _ => None,
        })
    }

    /// Whether each point is computed without an inner loop.
    pub fn is_elementwise(&self) -> bool {
        self.graph.nodes().all(|(_, node)| node.expr.binds().is_empty())
    }

    /// The axes along which the points of an update must be stored one at a time, since they may overlap.
    pub fn serial_axes(&self) -> AxisSet {
        let may_meet = self.store.as_ref().filter(|store| !store.unique);
        may_meet.map_or(AxisSet::EMPTY, |store| self.graph.indexed_axes(&store.address) - self.run_axes())
    }

    /// The innermost axes, which stay within one of the store's unique runs.
    pub fn run_axes(&self) -> AxisSet {
        let mut room = self.store.as_ref().map_or(1, |store| store.unique_run);
        let fits = |&axis: &Axis| {
            let extent = self.graph.extent(axis);
            (room % extent == 0).then(|| room /= extent).is_some()
        };
        self.axes.iter().rev().copied().take_while(fits).collect()
    }

    pub fn gathers(&self) -> bool {
        self.loads().any(|(_, _, address)| !address.data.is_empty())
    }

    /// What decides the code: equal for canonical kernels that differ only in their tensors and source locations.
    pub fn signature(&self) -> Signature<O> {
        let operands = self.operands();
        let anonymous = |node: &Node<O>| match &node.expr {
            Expr::Load(Source::Tensor(tensor), address) => {
                let position = operands.iter().position(|operand| operand == tensor).unwrap_or_default();
                Expr::Load(Source::Tensor(TensorId(position as u32)), address.clone())
            }
            other => other.clone(),
        };
        Signature {
            nodes: self.graph.nodes().map(|(_, node)| (anonymous(node), node.dtype)).collect(),
            fast_math: self.graph.nodes().map(|(_, node)| node.fast_math).collect(),
            extents: self.graph.extents.clone(),
            axes: self.axes.clone(),
            results: self.results.clone(),
            summaries: self.summaries.clone(),
            store: self.store.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature<O = Operator> {
    nodes: Vec<(Expr<O>, DType)>,
    fast_math: Vec<FastMath>,
    extents: Vec<i64>,
    axes: Axes,
    results: Nodes,
    summaries: Vec<AxisSet>,
    store: Option<Store>,
}

impl Signature {
    /// Equal for kernels that compute the same, however exactly each must.
    pub fn without_fast_math(self) -> Self {
        Self { fast_math: Vec::new(), ..self }
    }
}

impl Kernel {
    /// The canonical nest that gives `results` at each point of `axes`.
    pub fn nest(graph: Graph<Operator>, axes: &[Axis], results: &[NodeId]) -> Self {
        Self::new(graph, axes.into(), results.into(), None).canonical()
    }

    /// The matrix products, each with its factors.
    pub fn matmuls(&self) -> impl Iterator<Item = (NodeId, [NodeId; 2])> {
        self.reductions().filter_map(|(id, reduction)| Some((id, self.graph.matmul_factors(reduction)?)))
    }

    pub fn has_matmul(&self) -> bool {
        self.matmuls().next().is_some()
    }
}

impl Graph<Operator> {
    /// The two sides of a sum of products of floats or of bytes, if at least one is used for several results.
    pub fn matmul_factors(&self, reduction: &Reduction) -> Option<[NodeId; 2]> {
        let (product, &[left, right]) = self.as_apply(reduction.bodies[0])? else { return None };
        let is_byte = |factor: NodeId| match self.as_apply(factor) {
            Some((Operator::ExtSI | Operator::ExtUI, &[narrow])) => self[narrow].dtype.bytes() == 1,
            _ => false,
        };
        let suits_tensor = match (self.combining_operator(&reduction.combined)?, product) {
            (Operator::AddF, Operator::MulF) => true,
            (Operator::AddI, Operator::MulI) => self[left].dtype == DType::I32 && is_byte(left) && is_byte(right),
            _ => false,
        };
        (suits_tensor && self.reuses_a_factor(reduction, [left, right])).then_some([left, right])
    }
}

impl<O: Clone + Eq + Hash> Graph<O> {
    /// Whether a sum of products has the shape of a matmul.
    pub fn reuses_a_factor(&self, reduction: &Reduction, factors: [NodeId; 2]) -> bool {
        let summed = AxisSet::of(&reduction.axes);
        let [left, right] = factors.map(|factor| self[factor].axes);
        let is_row_product = (left.within(right) || right.within(left)) && self.points(summed) <= LONGEST_ROW_PRODUCT;
        left.meets(summed) && right.meets(summed) && left != right && !is_row_product
    }
}
