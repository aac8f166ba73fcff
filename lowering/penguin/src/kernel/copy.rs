//! Copies a graph with its axes substituted. Every transformation of a kernel is such a copy, so each also
//! simplifies, drops dead nodes and unit axes, and numbers what is left in a canonical order.

use floe_isa::DType;

use super::{
    Address, Axes, Axis, AxisSet, Expr, Graph, Kernel, Linear, NodeId, Nodes, Operator, Reduction, Source, Store,
    TensorId,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AxisChange {
    #[default]
    None,
    /// `axis` becomes two, of which the second has `inner` steps.
    Split { axis: Axis, inner: i64 },
    /// The same for each of `axes`.
    SplitEach { axes: AxisSet, inner: i64 },
    /// Two neighbours become one. Every linear form must step through `inner` whole for one step of `outer`.
    Merge { outer: Axis, inner: Axis },
}

/// Offered each load, with its address already in the new graph. A node that it returns takes the load's place.
pub type LoadHook<'a> = dyn FnMut(&mut Copier, &mut Graph<Operator>, Source, &Address, DType) -> Option<NodeId> + 'a;

pub struct Copier<'a> {
    source: &'a Graph<Operator>,
    change: AxisChange,
    /// By source axis, once its loop has been entered.
    images: Vec<Address>,
    copies: Vec<Option<Nodes>>,
    /// Each node that is not copied, and the one that is in its place.
    redirects: &'a [(NodeId, NodeId)],
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Graph<Operator>, change: AxisChange) -> Self {
        Self {
            source,
            change,
            images: vec![Address::default(); source.extents.len()],
            copies: vec![None; source.size()],
            redirects: &[],
        }
    }

    /// Any terms of `image` that depend on data are nodes of the target.
    pub fn substitute(&mut self, axis: Axis, image: impl Into<Address>) {
        self.images[axis.index()] = image.into();
    }

    pub fn image(&self, linear: &Linear) -> Address {
        linear.terms().iter().fold(Linear::constant(linear.constant).into(), |mut sum: Address, &(axis, factor)| {
            let image = &self.images[axis.index()];
            sum.data.extend(image.data.iter().map(|&(node, stride)| (node, stride * factor)));
            Address { linear: sum.linear.plus_scaled(&image.linear, factor), ..sum }
        })
    }

    /// Gives the axes of one loop new axes in `target`.
    fn bind(&mut self, target: &mut Graph<Operator>, axes: &[Axis]) -> Axes {
        let mut bound = Axes::new();
        for &axis in axes {
            let extent = self.source.extent(axis);
            let extents = match self.change {
                AxisChange::Split { axis: split, inner } if split == axis => vec![extent / inner, inner],
                AxisChange::SplitEach { axes, inner } if axes.contains(axis) => vec![extent / inner, inner],
                AxisChange::Merge { outer, .. } if outer == axis => vec![],
                AxisChange::Merge { outer, inner } if inner == axis => vec![self.source.extent(outer) * extent],
                _ => vec![extent],
            };
            let parts: Axes = extents.into_iter().filter(|&size| size != 1).map(|size| target.new_axis(size)).collect();
            self.substitute(axis, Linear::row_major(&parts, &target.extents));
            bound.extend(parts);
        }
        bound
    }

    fn all(&mut self, target: &mut Graph<Operator>, nodes: &[NodeId], hook: &mut LoadHook) -> Nodes {
        nodes.iter().map(|&node| self.node(target, node, hook)).collect()
    }

    fn address(&mut self, target: &mut Graph<Operator>, address: &Address, hook: &mut LoadHook) -> Address {
        let data: Vec<_> = address.data.iter().map(|&(node, stride)| (self.node(target, node, hook), stride)).collect();
        let image = self.image(&address.linear);
        target.address(image.linear, data.into_iter().chain(image.data))
    }

    pub fn node(&mut self, target: &mut Graph<Operator>, id: NodeId, hook: &mut LoadHook) -> NodeId {
        self.results(target, id, hook)[0]
    }

    fn results(&mut self, target: &mut Graph<Operator>, id: NodeId, hook: &mut LoadHook) -> Nodes {
        let id = self.redirects.iter().find(|redirect| redirect.0 == id).map_or(id, |redirect| redirect.1);
        if let Some(copy) = &self.copies[id.index()] {
            return copy.clone();
        }
        let node = &self.source[id];
        let outer_location = std::mem::replace(&mut target.here, node.location);
        let one = |node| Nodes::from_slice(&[node]);
        let copy = match &node.expr {
            Expr::Constant(_) | Expr::Argument(_) => one(target.add(node.expr.clone(), node.dtype)),
            Expr::Index(linear) => {
                let Address { linear, data } = self.image(linear);
                let index = target.index(linear);
                one(data.into_iter().fold(index, |sum, (node, factor)| target.plus_multiple(sum, node, factor)))
            }
            Expr::Load(source, address) => {
                let source = match *source {
                    Source::Local(local) => Source::Local(self.node(target, local, hook)),
                    tensor => tensor,
                };
                let address = self.address(target, address, hook);
                let replacement = hook(self, target, source, &address, node.dtype);
                one(replacement.unwrap_or_else(|| target.add(Expr::Load(source, address), node.dtype)))
            }
            Expr::Apply(operator, operands) => {
                let operands = crate::deep(|| self.all(target, operands, hook));
                one(target.apply_with(*operator, &operands, node.dtype, node.fast_math))
            }
            Expr::Local { axes, body } => {
                let axes = self.bind(target, axes);
                let body = self.node(target, *body, hook);
                one(target.local(axes, body))
            }
            Expr::Reduce(reduction) => {
                let reduction = Reduction {
                    axes: self.bind(target, &reduction.axes),
                    inits: self.all(target, &reduction.inits, hook),
                    bodies: self.all(target, &reduction.bodies, hook),
                    combined: self.all(target, &reduction.combined, hook),
                };
                target.reduce(reduction)
            }
            Expr::Extract(reduction, position) => one(self.results(target, *reduction, hook)[*position]),
        };
        target.here = outer_location;
        self.copies[id.index()] = Some(copy.clone());
        copy
    }
}

impl Graph<Operator> {
    /// `node` with `image` in the place of `axis`. A loop under it that varies along that axis is copied.
    pub fn substituted(&mut self, node: NodeId, axis: Axis, image: &Linear) -> NodeId {
        let source = self.clone();
        let mut copier = Copier::new(&source, AxisChange::None);
        source.axes().for_each(|other| copier.substitute(other, Linear::variable(other)));
        copier.substitute(axis, image.clone());
        let varying_loops =
            source.nodes().filter(|(_, other)| other.axes.contains(axis)).flat_map(|(_, other)| other.expr.binds());
        let changed: AxisSet = varying_loops.copied().chain([axis]).collect();
        for (id, _) in source.nodes().filter(|(_, kept)| !kept.axes.meets(changed)) {
            copier.copies[id.index()] = Some(Nodes::from_slice(&[id]));
        }
        copier.node(self, node, &mut |_, _, _, _, _| None)
    }
}

impl Kernel {
    pub fn copied(&self, change: AxisChange, hook: &mut LoadHook) -> Self {
        self.copied_by(Copier::new(&self.graph, change), hook)
    }

    /// This kernel with the second node of each pair in the place of the first, on which it must not depend.
    pub fn redirected(&self, redirects: &[(NodeId, NodeId)]) -> Self {
        let copier = Copier { redirects, ..Copier::new(&self.graph, AxisChange::None) };
        self.copied_by(copier, &mut |_, _, _, _, _| None).canonical()
    }

    fn copied_by(&self, mut copier: Copier, hook: &mut LoadHook) -> Self {
        let mut graph = Graph::new(self.graph.here);
        let axes = copier.bind(&mut graph, &self.axes);
        let results = copier.all(&mut graph, &self.results, hook);
        let store = self.store.as_ref().map(|store| Store {
            address: copier.address(&mut graph, &store.address, hook),
            mask: store.mask.map(|mask| copier.node(&mut graph, mask, hook)),
            combined: store.combined.map(|combined| copier.node(&mut graph, combined, hook)),
            ..*store
        });
        let image =
            |own: &AxisSet| own.iter().flat_map(|axis| copier.images[axis.index()].linear.axes().iter()).collect();
        Self { graph, axes, results, summaries: self.summaries.iter().map(image).collect(), store }
    }

    /// This kernel reading the second tensor of each pair in the place of the first.
    pub fn renamed(&self, tensors: &[(TensorId, TensorId)]) -> Self {
        self.copied(AxisChange::None, &mut |_, graph, source, address, dtype| {
            let (_, new) = tensors.iter().find(|(old, _)| source == Source::Tensor(*old))?;
            Some(graph.add(Expr::Load(Source::Tensor(*new), address.clone()), dtype))
        })
    }

    pub fn with_axes(&self, change: AxisChange) -> Self {
        self.copied(change, &mut |_, _, _, _, _| None)
    }

    /// The form with the fewest axes. Kernels that differ only in how their tensors are shaped have the same one.
    pub fn canonical(&self) -> Self {
        let mut kernel = self.with_axes(AxisChange::None);
        // A copy leaves behind the nodes that it simplified away, and those would stand in the way of a merge.
        while kernel.has_dead_nodes() {
            kernel = kernel.with_axes(AxisChange::None);
        }
        while let Some(merge) = kernel.mergeable_axes() {
            kernel = kernel.with_axes(merge);
        }
        kernel
    }

    fn has_dead_nodes(&self) -> bool {
        self.graph.use_counts(&self.roots()).contains(&0)
    }

    fn mergeable_axes(&self) -> Option<AxisChange> {
        let written = self.written();
        let forms = self.graph.nodes().flat_map(|(_, node)| match self.graph.local_indices(&node.expr) {
            Some(Ok(indices)) => indices,
            _ => node.expr.linear().into_iter().cloned().collect(),
        });
        let summaries = (self.first_summary()..self.results.len()).map(|at| self.place_in_result(at));
        let forms: Vec<Linear> = forms.chain([written.linear]).chain(summaries).collect();
        // Only neighbours merge where the order of the points matters: to a layout, or to a combiner.
        let has_order = |expr: &Expr<_>| match expr {
            Expr::Reduce(reduction) => self
                .graph
                .combining_operator(&reduction.combined)
                .and_then(|operator| operator.identity(DType::I32))
                .is_none(),
            _ => true,
        };
        let run = self.run_axes();
        let loops = self.graph.nodes().map(|(_, node)| (node.expr.binds(), has_order(&node.expr)));
        loops.chain([(&self.axes[..], self.store.as_ref().is_none_or(|store| !store.unique))]).find_map(
            |(axes, is_ordered)| {
                let pairs = itertools::iproduct!(axes.iter().enumerate(), axes.iter().enumerate());
                pairs
                    .filter(|((i, _), (j, _))| if is_ordered { i + 1 == *j } else { i != j })
                    .map(|((_, &outer), (_, &inner))| (outer, inner))
                    .find(|&(outer, inner)| {
                        let steps = self.graph.extent(inner);
                        run.contains(outer) == run.contains(inner)
                            && forms.iter().all(|form| form.coefficient(outer) == form.coefficient(inner) * steps)
                    })
                    .map(|(outer, inner)| AxisChange::Merge { outer, inner })
            },
        )
    }
}
