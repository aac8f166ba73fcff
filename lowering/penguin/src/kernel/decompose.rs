//! The rewrites of `penguin-decompose` and `penguin-shard-reductions` that work on kernels.

use floe_isa::DType;
use itertools::Itertools;

use super::{
    Axes, Axis, AxisChange, AxisSet, BOOL, Expr, IntPredicate, Kernel, Linear, NodeId, Nodes, Operator, Reduction,
    Relation, Source, TensorId,
};
use crate::plan::best_row_length;

/// For each scattered row, a one-hot matmul passes over the whole tensor. With more elements than this, that takes
/// longer than to fetch the row, add to it and put it back.
const MOST_ONE_HOT_ELEMENTS: i64 = 1 << 26;
/// It also compares each index with every slice. That pays for up to this many slices for each element of one.
const MOST_SLICES_PER_ELEMENT: i64 = 8192;
/// A reduction is split if it is at least this long, and its results fill at most a quarter of the partitions.
const LONG_REDUCTION: i64 = 8192;
/// A reduction is not halved if it is shorter, or if its results outnumber its steps this many times. Storing and
/// combining the partial results would cost more than it saves.
const SHORTEST_HALVED: i64 = 512;
const MOST_RESULTS_PER_STEP: i64 = 1024;

/// A reduction in two kernels. The first has one more parallel axis, which the second reduces.
pub struct SplitReduction {
    pub first: Kernel,
    /// The whole, with its reduction's axis split.
    whole: Kernel,
    reduction: NodeId,
    /// The axis that only the first has as a parallel one.
    parts: Axis,
}

impl SplitReduction {
    pub fn dtype(&self) -> DType {
        self.first.graph[self.first.results[0]].dtype
    }

    pub fn second(&self, partials: TensorId) -> Kernel {
        let mut kernel = self.whole.clone();
        let Expr::Reduce(reduction) = kernel.graph[self.reduction].expr.clone() else { unreachable!("it was split") };
        let address = Linear::row_major(&self.first.axes, &kernel.graph.extents);
        let partial = kernel.graph.add(Expr::Load(Source::Tensor(partials), address.into()), self.dtype());
        let axes = Axes::from_slice(&[self.parts]);
        let total = kernel.graph.reduce(Reduction { axes, bodies: Nodes::from_slice(&[partial]), ..*reduction })[0];
        kernel.redirected(&[(self.reduction, total)])
    }
}

impl Kernel {
    /// For a canonical nest with few results and one long reduction: parts enough for every partition.
    pub fn split_reduction(&self, partitions: i64) -> Option<SplitReduction> {
        let axes = self.splittable_axes().filter(|_| !self.has_matmul())?;
        if self.graph.points(AxisSet::of(axes)) < LONG_REDUCTION || 4 * self.points() > partitions {
            return None;
        }
        let position = axes.iter().position_max_by_key(|&&axis| self.graph.extent(axis))?;
        self.split(position, best_row_length(self.graph.extent(axes[position]), partitions)?, self.axes.len())
    }

    /// For a canonical nest with one reduction: two parts, each with its results together.
    pub fn halved_reduction(&self) -> Option<SplitReduction> {
        let axes = self.splittable_axes()?;
        let length = self.graph.points(AxisSet::of(axes));
        if length < SHORTEST_HALVED || self.points() / MOST_RESULTS_PER_STEP > length {
            return None;
        }
        let position = axes.iter().position(|&axis| self.graph.extent(axis) > 2 && self.graph.extent(axis) % 2 == 0)?;
        self.split(position, self.graph.extent(axes[position]) / 2, 0)
    }

    /// The axes of its only reduction, if that is by one operator and is not inside another loop.
    fn splittable_axes(&self) -> Option<&[Axis]> {
        let (node, reduction) = self.reductions().exactly_one().ok().filter(|_| self.store.is_none())?;
        self.graph.combining_operator(&reduction.combined)?.identity(self.graph[reduction.inits[0]].dtype)?;
        self.graph[node].axes.within(AxisSet::of(&self.axes)).then_some(&reduction.axes)
    }

    /// Splits the reduction's axis at `position`, and puts the outer part among the parallel axes at `place`.
    fn split(&self, position: usize, inner: i64, place: usize) -> Option<SplitReduction> {
        let whole = self.with_axes(AxisChange::Split { axis: self.splittable_axes()?[position], inner });
        let (node, reduction) = whole.reductions().next()?;
        let (mut first, mut rest) = (whole.clone(), reduction.clone());
        let parts = rest.axes.remove(position);
        first.axes.insert(place, parts);
        first.results = first.graph.reduce(rest);
        Some(SplitReduction { first, reduction: node, whole, parts })
    }

    /// For an update that adds floats to whole slices of `dest`: a nest of the same result.
    pub fn as_one_hot_matmul(&self, dest: TensorId) -> Option<Self> {
        let store = self.store.as_ref().filter(|store| !store.unique && store.size <= MOST_ONE_HOT_ELEMENTS)?;
        let size = store.size;
        let (value, linear, mut graph) = (self.results[0], &store.address.linear, self.graph.clone());
        let dtype = graph[value].dtype;
        (graph.combining_operator(store.combined.as_slice())? == Operator::AddF).then_some(())?;
        let (offset, stride) = graph.masked_offset(&store.address, store.mask, -1)?;

        let above = linear.terms().iter().map(|term| term.1).filter(|&step| step > stride).min().unwrap_or(size);
        if above / stride > MOST_SLICES_PER_ELEMENT * stride {
            return None;
        }
        let slices = graph.new_axis((above / stride).max(1));
        let address = linear.clone().plus_term(slices, stride);
        let axes: Axes = address.terms().iter().sorted_by_key(|term| -term.1).map(|term| term.0).collect();
        if address != Linear::row_major(&axes, &graph.extents) || graph.points(AxisSet::of(&axes)) != size {
            return None;
        }

        let slice = graph.index(Linear::variable(slices));
        let hits = graph.apply(
            Operator::CmpI(IntPredicate { relation: Relation::Equal, unsigned: false }),
            &[slice, offset],
            BOOL,
        );
        let one_hot = graph.apply(Operator::UIToFP, &[hits], dtype);
        let old = graph.add(Expr::Load(Source::Tensor(dest), address.into()), dtype);
        let [one_hot, value, old] = [one_hot, value, old].map(|node| graph.converted(node, DType::F32));
        let term = graph.apply(Operator::MulF, &[one_hot, value], DType::F32);
        let added =
            graph.folded(Operator::AddF, self.axes.iter().copied().filter(|axis| !axes.contains(axis)).collect(), term);
        let sum = graph.apply(Operator::AddF, &[old, added], DType::F32);
        let results = Nodes::from_slice(&[graph.converted(sum, dtype)]);
        Some(Self { graph, axes, results, store: None }.canonical())
    }
}
