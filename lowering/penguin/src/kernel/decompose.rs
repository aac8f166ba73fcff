//! Splits a reduction in two kernels, for `penguin-decompose` and `penguin-shard-reductions`.

use floe_isa::DType;
use itertools::Itertools;
use num_integer::Integer;

use super::{Axes, Axis, AxisChange, AxisSet, Expr, Kernel, Linear, NodeId, Nodes, Reduction, Source, TensorId};
use crate::heuristics::{
    IDLE_PARTITIONS_FACTOR, LONG_REDUCTION, MOST_RESULTS_PER_STEP, SHORTEST_HALVED_REDUCTION, STRIP_OVERHEAD,
};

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
    fn dtype(&self) -> DType {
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
        if self.has_matmul() {
            return None;
        }
        let axes = self.splittable_axes()?;
        if self.graph.points(AxisSet::of(axes)) < LONG_REDUCTION || self.points() > partitions / IDLE_PARTITIONS_FACTOR
        {
            return None;
        }
        let position = axes.iter().position_max_by_key(|&&axis| self.graph.extent(axis))?;
        self.split(
            position,
            best_row_length(self.graph.extent(axes[position]), partitions, STRIP_OVERHEAD)?,
            self.axes.len(),
        )
    }

    /// For a canonical nest with one reduction: two parts, each with its results together.
    pub fn halved_reduction(&self) -> Option<SplitReduction> {
        let axes = self.splittable_axes()?;
        let length = self.graph.points(AxisSet::of(axes));
        if length < SHORTEST_HALVED_REDUCTION || self.points() / MOST_RESULTS_PER_STEP > length {
            return None;
        }
        let position = axes.iter().position(|&axis| self.graph.extent(axis) > 2 && self.graph.extent(axis) % 2 == 0)?;
        self.split(position, self.graph.extent(axes[position]) / 2, 0)
    }

    /// The axes of its only reduction, if that is by one operator and is not inside another loop.
    fn splittable_axes(&self) -> Option<&[Axis]> {
        if self.store.is_some() || !self.summaries.is_empty() {
            return None;
        }
        let (node, reduction) = self.reductions().exactly_one().ok()?;
        self.graph.combining_operator(&reduction.combined)?.identity(self.graph[reduction.inits[0]].dtype)?;
        if self.graph[node].axes.within(AxisSet::of(&self.axes)) { Some(&reduction.axes) } else { None }
    }

    /// Splits the reduction's axis at `position`, and puts the outer part among the parallel axes at `place`.
    fn split(&self, position: usize, inner: i64, place: usize) -> Option<SplitReduction> {
        let mut whole = self.with_axes(AxisChange::Split { axis: self.splittable_axes()?[position], inner });
        let (node, mut rest) = whole.reductions().next().map(|(node, reduction)| (node, reduction.clone()))?;
        whole.make_repeatable(&whole.used_inside_and_after(node))?;
        let mut first = whole.clone();
        let parts = rest.axes.remove(position);
        first.axes.insert(place, parts);
        first.results = first.graph.reduce(rest);
        Some(SplitReduction { first, reduction: node, whole, parts })
    }

    /// The nodes that both parts compute if `reduction` is split.
    pub(super) fn used_inside_and_after(&self, reduction: NodeId) -> Vec<NodeId> {
        let inside = self.graph.use_counts(&[reduction]);
        let everywhere = self.graph.use_counts(&self.roots());
        let nodes = self.graph.nodes().map(|(id, _)| id);
        nodes.filter(|&id| id != reduction && (1..everywhere[id.index()]).contains(&inside[id.index()])).collect()
    }
}

/// The length of the rows into which to split an axis of `extent`, so that strips of `partitions` rows cover it at the
/// least cost, if each costs `overhead` elements more than its length. A prime has none.
pub fn best_row_length(extent: i64, partitions: i64, overhead: i64) -> Option<i64> {
    let small_divisors = (2..=extent.isqrt()).filter(|divisor| extent % divisor == 0);
    let divisors = small_divisors.flat_map(|small| [small, extent / small]);
    divisors.min_by_key(|&inner| Integer::div_ceil(&(extent / inner), &partitions) * (inner + overhead))
}
