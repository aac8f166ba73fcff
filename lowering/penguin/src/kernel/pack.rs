//! Copies the factors of a matmul so that its summed axes become one.
//!
//! Only one summed axis lies along the rows of Tensor. Three channels, or the sixteen pixels of a patch, leave most of
//! those idle, and the other axes each cost a pass. Together they would fill the rows.

use itertools::Itertools;

use super::{Address, Axes, AxisSet, Expr, Kernel, Linear, NodeId, Source, TensorId};

/// A kernel whose only matmul multiplies two plain loads, and sums over several axes.
pub struct Packing<'k> {
    kernel: &'k Kernel,
    /// In the order in which the smaller factor has them.
    summed: Axes,
    /// The loads whose summed axes do not follow one another in memory.
    pub scattered: Vec<NodeId>,
}

/// Where a copy has the summed axes.
#[derive(Clone, Copy)]
pub enum Layout {
    Outermost,
    Innermost,
}

impl<'k> Packing<'k> {
    pub fn of(kernel: &'k Kernel) -> Option<Self> {
        let graph = &kernel.graph;
        let (matmul, factors) = kernel.matmuls().exactly_one().ok()?;
        let axes = graph[matmul].expr.binds();
        let plain = |load: NodeId| match &graph[load].expr {
            Expr::Load(Source::Tensor(_), Address { linear, data }) if data.is_empty() => Some((load, linear)),
            _ => None,
        };
        let mut loads = [plain(graph.unwidened(factors[0]))?, plain(graph.unwidened(factors[1]))?];
        if axes.len() < 2 || loads.iter().any(|(_, address)| !AxisSet::of(axes).within(address.axes())) {
            return None;
        }
        loads.sort_by_key(|&(load, _)| graph.points(graph[load].axes));
        let summed: Axes = axes.iter().copied().sorted_by_key(|&axis| -loads[0].1.coefficient(axis).abs()).collect();
        let is_dense = |address: &Linear| {
            let step = |axis| address.coefficient(axis);
            summed.iter().tuple_windows().all(|(&outer, &inner)| step(outer) == step(inner) * graph.extent(inner))
        };
        let scattered = loads.iter().filter(|(_, address)| !is_dense(address)).map(|&(load, _)| load).collect();
        Some(Self { kernel, summed, scattered })
    }

    /// The longest summed axis, and all of them together.
    pub fn depths(&self) -> (i64, i64) {
        let extents = self.summed.iter().map(|&axis| self.kernel.graph.extent(axis));
        (extents.clone().max().unwrap_or(1), extents.product())
    }

    /// The elements of the copy of `load`.
    pub fn size(&self, load: NodeId) -> i64 {
        self.kernel.graph.points(self.kernel.graph[load].axes)
    }

    pub fn copy(&self, load: NodeId, layout: Layout) -> Kernel {
        Kernel::nest(self.kernel.graph.clone(), &self.axes_of(load, layout), &[load])
    }

    /// The kernel that reads these copies of the scattered loads.
    pub fn reading(&self, copies: &[(TensorId, Layout)]) -> Kernel {
        let mut kernel = self.kernel.clone();
        let mut redirect = |(&load, &(copy, layout))| {
            let position = Linear::row_major(&self.axes_of(load, layout), &kernel.graph.extents);
            (load, kernel.graph.load(copy, position, self.kernel.graph[load].dtype))
        };
        let redirects = self.scattered.iter().zip(copies).map(&mut redirect).collect_vec();
        kernel.redirected(&redirects)
    }

    fn axes_of(&self, load: NodeId, layout: Layout) -> Axes {
        let node = &self.kernel.graph[load];
        let address = node.expr.linear().expect("it is a load");
        let others =
            (node.axes - AxisSet::of(&self.summed)).iter().sorted_by_key(|&axis| -address.coefficient(axis).abs());
        match layout {
            Layout::Outermost => self.summed.iter().copied().chain(others).collect(),
            Layout::Innermost => others.chain(self.summed.iter().copied()).collect(),
        }
    }
}
