//! Copies the factors of a matmul so that its summed axes become one.
//!
//! Only one summed axis lies along the rows of Tensor. Three channels, or the sixteen pixels of a patch, leave most of
//! those idle, and the other axes each cost a pass. Together they would fill the rows.
//!
//! Where the other axes still make long runs, two can be stacked with no copy: each partition loads from its own offset.

use itertools::Itertools;
use num_integer::Integer;

use super::{Address, Axes, Axis, AxisSet, Expr, Kernel, Linear, NodeId, Operator, Reduction, Source, TensorId};
use crate::heuristics::WELL_FILLED;

/// A kernel whose only matmul multiplies two plain loads, and sums over several axes.
pub struct Packing<'k> {
    kernel: &'k Kernel,
    matmul: NodeId,
    loads: [NodeId; 2],
    /// In the order in which the smaller factor has them.
    summed: Axes,
    /// The loads whose summed axes do not follow one another in memory.
    pub scattered: Vec<NodeId>,
    slide: Option<Slide>,
}

/// Windows of a load that overlap along the first summed axis. Its copy has their rows only once.
#[derive(Clone, Copy)]
struct Slide {
    load: NodeId,
    /// The axis that moves the windows, and by how many rows.
    position: Axis,
    rows: i64,
}

/// Where a copy has the summed axes.
#[derive(Clone, Copy)]
pub enum Layout {
    Outermost,
    Innermost,
}

impl<'k> Packing<'k> {
    /// The ways to pack `kernel`: with each window written out, with the rows of windows shared, and with the outermost
    /// summed axis left where it is, if the others make whole strips of `partitions`.
    pub fn all(kernel: &'k Kernel, partitions: i64) -> Vec<Self> {
        let inner = Self::of(kernel, false).map(|all| Self { summed: all.summed[1..].into(), ..all });
        let inner = inner.filter(|inner| inner.summed.len() > 1 && inner.depths().1 % partitions == 0);
        [false, true].into_iter().filter_map(|shares_rows| Self::of(kernel, shares_rows)).chain(inner).collect()
    }

    /// The kernel with its first summed axis, and enough parts of the second to fill `lanes`, as one axis.
    pub fn stacked(&self, lanes: i64) -> Option<Kernel> {
        let mut kernel = self.kernel.clone();
        let graph = &mut kernel.graph;
        let &[outer, cut, ..] = &self.summed[..] else { return None };
        let (rows, extent) = (graph.extent(outer), graph.extent(cut));
        let fills = |depth: i64| depth as f64 >= WELL_FILLED * Integer::next_multiple_of(&depth, &lanes) as f64;
        let parts = (2..extent.min(lanes) + 1).find(|parts| extent % parts == 0 && fills(rows * parts))?;

        let [depth, rest] = [rows * parts, extent / parts].map(|extent| graph.new_axis(extent));
        let step = graph.index(Linear::variable(depth));
        let [row, part] = [Operator::DivUI, Operator::RemUI].map(|operator| graph.with_integer(operator, step, parts));
        let mut redirects = Vec::new();
        for load in self.loads {
            let Expr::Load(source, Address { linear, .. }) = graph[load].expr.clone() else { return None };
            let (by_row, by_step) = (linear.coefficient(outer), linear.coefficient(cut));
            let by_part = by_step * graph.extent(rest);
            let linear = linear.without(outer).without(cut).plus_term(rest, by_step);
            let address = match by_row == by_part * parts {
                true => linear.plus_term(depth, by_part).into(),
                false if by_row > 0 && by_part > 0 => Address { linear, data: vec![(row, by_row), (part, by_part)] },
                false => return None,
            };
            redirects.push((load, graph.add(Expr::Load(source, address), graph[load].dtype)));
        }

        let Expr::Reduce(sum) = graph[self.matmul].expr.clone() else { return None };
        let axes = [depth, rest].into_iter().chain(self.summed[2..].iter().copied()).collect();
        let sum = graph.add(Expr::Reduce(Box::new(Reduction { axes, ..*sum })), graph[self.matmul].dtype);
        redirects.push((self.matmul, sum));
        Some(kernel.redirected(&redirects))
    }

    pub fn of(kernel: &'k Kernel, shares_rows: bool) -> Option<Self> {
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
        let mut summed: Axes =
            axes.iter().copied().sorted_by_key(|&axis| -loads[0].1.coefficient(axis).abs()).collect();
        let mut slide = None;
        if shares_rows {
            let (load, address) = loads[1];
            let (windows, positions): (Vec<_>, Vec<_>) =
                address.terms().iter().partition(|term| axes.contains(&term.0));
            let overlaps = |&(&(window, step), &(_, stride)): &(&(Axis, i64), &(Axis, i64))| {
                step > 0 && stride % step == 0 && (1..graph.extent(window)).contains(&(stride / step))
            };
            let pairs = windows.into_iter().cartesian_product(positions).filter(overlaps);
            let (&(window, step), &(position, stride)) = pairs.max_by_key(|(window, _)| window.1)?;
            summed.sort_by_key(|&axis| axis != window);
            slide = Some(Slide { load, position, rows: stride / step });
        }
        let is_dense = |address: &Linear| {
            let step = |axis| address.coefficient(axis);
            summed.iter().tuple_windows().all(|(&outer, &inner)| step(outer) == step(inner) * graph.extent(inner))
        };
        let scattered = loads.iter().filter(|(_, address)| !is_dense(address)).map(|&(load, _)| load).collect();
        Some(Self { kernel, matmul, loads: loads.map(|(load, _)| load), summed, scattered, slide })
    }

    /// Whether the summed axes together fill twice as many of the `partitions` as any one does.
    pub fn is_shallow(&self, partitions: i64) -> bool {
        let (longest, all) = self.depths();
        2 * longest <= all.min(partitions)
    }

    /// The longest summed axis, and all of them together.
    fn depths(&self) -> (i64, i64) {
        let extents = self.summed.iter().map(|&axis| self.kernel.graph.extent(axis));
        (extents.clone().max().unwrap_or(1), extents.product())
    }

    pub fn copy(&self, load: NodeId, layout: Layout) -> Kernel {
        let (mut graph, mut axes) = (self.kernel.graph.clone(), self.axes_of(load, layout));
        if let Some(slide) = self.slide_of(load) {
            graph.extents = self.extents_of(load);
            graph.extents[slide.position.index()] = 1;
            axes.push(slide.position);
        }
        Kernel::nest(graph, &axes, &[load])
    }

    /// The kernel that reads these copies of the scattered loads.
    pub fn reading(&self, copies: &[(TensorId, Layout)]) -> Kernel {
        let mut kernel = self.kernel.clone();
        let mut redirect = |(&load, &(copy, layout))| {
            let mut address = Linear::row_major(&self.axes_of(load, layout), &self.extents_of(load));
            if let Some(Slide { position, rows, .. }) = self.slide_of(load) {
                let row = address.coefficient(self.summed[0]);
                address = address.plus_term(position, rows * row);
            }
            (load, kernel.graph.load(copy, address, self.kernel.graph[load].dtype))
        };
        let redirects = self.scattered.iter().zip(copies).map(&mut redirect).collect_vec();
        kernel.redirected(&redirects)
    }

    fn slide_of(&self, load: NodeId) -> Option<Slide> {
        self.slide.filter(|slide| slide.load == load)
    }

    /// By axis, for the copy of `load`. If its windows slide, the first summed axis goes through the rows of them all.
    fn extents_of(&self, load: NodeId) -> Vec<i64> {
        let mut extents = self.kernel.graph.extents.clone();
        if let Some(Slide { position, rows, .. }) = self.slide_of(load) {
            extents[self.summed[0].index()] += rows * (extents[position.index()] - 1);
        }
        extents
    }

    fn axes_of(&self, load: NodeId, layout: Layout) -> Axes {
        let node = &self.kernel.graph[load];
        let address = node.expr.linear().expect("it is a load");
        let others = node.axes - AxisSet::of(&self.summed) - self.slide_of(load).iter().map(|it| it.position).collect();
        let others = others.iter().sorted_by_key(|&axis| -address.coefficient(axis).abs());
        match layout {
            Layout::Outermost => self.summed.iter().copied().chain(others).collect(),
            Layout::Innermost => others.chain(self.summed.iter().copied()).collect(),
        }
    }
}
