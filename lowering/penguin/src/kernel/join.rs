//! Copies the small operands of a kernel so that two of its parallel axes become one.

use itertools::Itertools;
use num_integer::Integer;

use super::{Axes, Axis, AxisSet, Expr, Kernel, Linear, NodeId, Source, TensorId};
use crate::heuristics::{FEWEST_JOINED_POINTS, MINOR_OPERAND_RATIO, WELL_FILLED};

/// Two neighbouring axes, which only some small loads keep apart.
pub struct Joining<'k> {
    kernel: &'k Kernel,
    /// The outer comes first.
    pair: [Axis; 2],
    loads: Vec<NodeId>,
}

impl<'k> Joining<'k> {
    /// The pairs that fill the `partitions` better than either of their axes, which leaves many idle.
    pub fn all(kernel: &'k Kernel, partitions: i64) -> Vec<Self> {
        let filled = |extent: i64| extent as f64 / Integer::next_multiple_of(&extent.max(1), &partitions) as f64;
        let gains = |pair: &[Axis; 2]| {
            let [outer, inner] = pair.map(|axis| kernel.graph.extent(axis));
            filled(outer).max(filled(inner)) < WELL_FILLED.min(filled(outer * inner))
        };
        let pairs = kernel.axes.iter().tuple_windows().map(|(&outer, &inner)| [outer, inner]);
        pairs.filter(gains).filter_map(|pair| Self::of(kernel, pair)).collect()
    }

    fn of(kernel: &'k Kernel, pair @ [outer, inner]: [Axis; 2]) -> Option<Self> {
        let graph = &kernel.graph;
        let parts = |form: &Linear| form.coefficient(outer) != form.coefficient(inner) * graph.extent(inner);
        let largest = graph.nodes().map(|(_, node)| graph.points(node.axes)).max()?;
        if largest < FEWEST_JOINED_POINTS || parts(&kernel.written().linear) || !kernel.summaries.is_empty() {
            return None;
        }
        let is_small_load = |node: NodeId| {
            matches!(&graph[node].expr, Expr::Load(Source::Tensor(_), address) if address.data.is_empty())
                && graph.points(graph[node].axes | AxisSet::of(&pair)) <= largest / MINOR_OPERAND_RATIO
        };
        let in_the_way = graph.nodes().filter(|(_, node)| node.expr.linear().is_some_and(parts));
        let loads = in_the_way.map(|(node, _)| is_small_load(node).then_some(node)).collect::<Option<_>>()?;
        Some(Self { kernel, pair, loads })
    }

    pub fn copies(&self) -> impl Iterator<Item = Kernel> {
        self.loads.iter().map(|&load| Kernel::nest(self.kernel.graph.clone(), &self.axes_of(load), &[load]))
    }

    /// The kernel that reads the results of [`Self::copies`], which are `tensors`.
    pub fn reading(&self, tensors: impl IntoIterator<Item = TensorId>) -> Kernel {
        let mut kernel = self.kernel.clone();
        let mut redirect = |(&load, copy)| {
            let address = Linear::row_major(&self.axes_of(load), &kernel.graph.extents);
            (load, kernel.graph.load(copy, address, self.kernel.graph[load].dtype))
        };
        let redirects = self.loads.iter().zip(tensors).map(&mut redirect).collect_vec();
        kernel.redirected(&redirects)
    }

    /// The pair is outermost in a copy, so that each partition gets a run of it.
    fn axes_of(&self, load: NodeId) -> Axes {
        let node = &self.kernel.graph[load];
        let address = node.expr.linear().expect("it is a load");
        let others = (node.axes - AxisSet::of(&self.pair)).iter();
        self.pair.into_iter().chain(others.sorted_by_key(|&axis| -address.coefficient(axis).abs())).collect()
    }
}
