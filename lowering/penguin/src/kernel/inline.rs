//! Fusion's one mechanism: replace the loads of a tensor by the expression that produces it.
//!
//! An elementwise producer, a matmul under its epilogue and a row maximum under a softmax are all the same
//! substitution. [`Kernel::staged`] first gathers several loads of a row into one, so that the row is computed once.

use itertools::Itertools;
use num_integer::Integer;

use super::copy::Copier;
use super::range::Ranges;
use super::{Address, Axes, Axis, AxisChange, Expr, Graph, Kernel, Linear, Obstacle, Operator, Source, TensorId};
use crate::heuristics::MOST_FUSED_NODES;
use crate::reason::NotFused;

/// Leaves room for the axes that selection adds.
pub(super) const AXIS_LIMIT: usize = Axis::LIMIT / 2;

impl Graph<Operator> {
    /// If `expr` loads from a local tensor, its index in each dimension. A local tensor has no other shapes.
    pub(super) fn local_indices(&self, expr: &Expr<Operator>) -> Option<Result<Vec<Linear>, Obstacle>> {
        let Expr::Load(Source::Local(local), address) = expr else { return None };
        let shape = self[*local].expr.binds().iter().map(|&axis| self.extent(axis)).collect_vec();
        Some(if address.data.is_empty() {
            address.linear.delinearize(&shape, &self.extents)
        } else {
            Err(Obstacle::Carries)
        })
    }

    pub fn local_obstacle(&self) -> Option<Obstacle> {
        self.nodes().find_map(|(_, node)| self.local_indices(&node.expr)?.err())
    }
    /// `address` in a tensor of `shape`, as an index for each dimension. A term that depends on data must be known to
    /// stay in one.
    fn indices(&self, address: &Address, shape: &[i64]) -> Result<Vec<Address>, Obstacle> {
        let mut linear = address.linear.clone();
        let mut extents = self.extents.clone();
        let stand_ins = (extents.len() as u8..).map(Axis).zip(&address.data).collect_vec();
        for &(axis, &(node, stride)) in &stand_ins {
            let range = Some(Ranges::of(self).at(node)).filter(|range| range.is_natural()).ok_or(Obstacle::Carries)?;
            extents.push(range.high as i64 + 1);
            linear = linear.plus_term(axis, stride);
        }
        let with_data = |index: Linear| {
            let data = stand_ins
                .iter()
                .map(|(axis, term)| (term.0, index.coefficient(*axis)))
                .filter(|term| term.1 != 0)
                .collect();
            Address { data, linear: stand_ins.iter().fold(index, |index, (axis, _)| index.without(*axis)) }
        };
        match linear.delinearize(shape, &extents) {
            Err(Obstacle::Spans { axis, .. }) if axis.index() >= self.extents.len() => Err(Obstacle::Carries),
            indices => Ok(indices?.into_iter().map(with_data).collect()),
        }
    }
}

impl Kernel {
    pub fn addresses_of(&self, tensor: TensorId) -> Vec<&Address> {
        self.loads().filter(|&(_, read, _)| read == tensor).map(|(_, _, address)| address).collect()
    }

    /// This kernel with `producer` computed at each place that loads its result, `tensor`.
    pub fn inlining(&self, tensor: TensorId, producer: &Self) -> Result<Self, NotFused> {
        let shape = producer.shape();
        let consumer = self.aligned_with(tensor, &shape).ok_or(NotFused::IndexNotLinear)?;
        let copies = consumer.addresses_of(tensor).len();
        let nodes = consumer.graph.size() + copies * producer.graph.size();
        let axes = consumer.graph.extents.len() + copies * (producer.graph.extents.len() - shape.len());
        if nodes > MOST_FUSED_NODES {
            return Err(NotFused::TooManyNodes { nodes, most: MOST_FUSED_NODES });
        }
        if axes > AXIS_LIMIT {
            return Err(NotFused::TooManyAxes);
        }
        let producer = if copies > 1 { &producer.repeatable().ok_or(NotFused::SumComputedTwice)? } else { producer };
        let fused = consumer.copied(AxisChange::None, &mut |_, graph, source, address, _| {
            (source == Source::Tensor(tensor)).then(|| {
                let indices = graph.indices(address, &shape).expect("the consumer was aligned");
                let mut copier = Copier::new(&producer.graph, AxisChange::None);
                producer.axes.iter().zip(indices).for_each(|(&axis, index)| copier.substitute(axis, index));
                copier.node(graph, producer.results[0], &mut |_, _, _, _, _| None)
            })
        });
        if fused.graph.local_obstacle().is_some() {
            return Err(NotFused::IndexNotLinear);
        }
        let fused = fused.canonical();
        // A copy of a matmul that computes a single element is a plain sum, which adds in another order.
        if fused.sums_that_may_differ() > self.sums_that_may_differ() + copies * producer.sums_that_may_differ() {
            return Err(NotFused::SumComputedTwice);
        }
        Ok(fused)
    }

    /// A kernel that only reads the result of this one, which is `tensor`.
    pub fn copy_of(&self, tensor: TensorId) -> Self {
        let mut copy = self.clone();
        let load = Expr::Load(Source::Tensor(tensor), self.written());
        copy.results[0] = copy.graph.add(load, self.graph[self.results[0]].dtype);
        copy.canonical()
    }

    /// Splits axes until each load of `tensor` has a linear index in every dimension of `shape`.
    pub fn aligned_with(&self, tensor: TensorId, shape: &[i64]) -> Option<Self> {
        self.aligned(shape, |kernel| kernel.addresses_of(tensor).into_iter().cloned().collect())
    }

    pub(super) fn aligned(&self, shape: &[i64], addresses: impl Fn(&Self) -> Vec<Address>) -> Option<Self> {
        let mut kernel = self.clone();
        loop {
            let obstacle = addresses(&kernel).iter().find_map(|address| kernel.graph.indices(address, shape).err());
            match obstacle.or_else(|| kernel.graph.local_obstacle()) {
                None => return Some(kernel),
                Some(Obstacle::Spans { axis, inner }) if kernel.graph.extents.len() < AXIS_LIMIT => {
                    kernel = kernel.with_axes(AxisChange::Split { axis, inner });
                }
                Some(_) => return None,
            }
        }
    }

    /// This kernel with one load of `tensor`, into a local tensor that all the former loads read, but for gathers.
    ///
    /// The terms that every address has select a row. The local tensor is the part of that row which the other terms
    /// reach. `None` if that part is sparse, since it would be computed whole.
    pub fn staged(&self, tensor: TensorId) -> Option<Self> {
        let addresses = self.addresses_of(tensor).into_iter().filter(|address| address.data.is_empty()).collect_vec();
        if addresses.len() < 2 {
            return None;
        }
        let in_all = |&&(axis, factor): &&(Axis, i64)| addresses.iter().all(|a| a.linear.coefficient(axis) == factor);
        let shared = addresses[0].linear.terms().iter().filter(in_all);
        let row = shared.fold(Linear::default(), |row, &(axis, factor)| row.plus_term(axis, factor));
        let within = addresses.iter().map(|address| address.linear.clone().plus_scaled(&row, -1)).collect_vec();

        let ends = within.iter().flat_map(|position| <[i64; 2]>::from(position.bounds(&self.graph.extents)));
        let (first, last) = ends.minmax().into_option()?;
        let steps = within.iter().flat_map(|p| p.terms().iter().map(|term| term.1).chain([p.constant - first]));
        let step = steps.fold(0, |step: i64, other| step.gcd(&other));
        let length = (last - first) / step + 1;
        if length > within.iter().map(|position| self.graph.points(position.axes())).sum() {
            return None;
        }

        let mut local = None;
        Some(self.copied(AxisChange::None, &mut |copier, graph, source, address, dtype| {
            (source == Source::Tensor(tensor) && address.data.is_empty()).then(|| {
                let start = copier.image(&row).linear.plus(first);
                let local = *local.get_or_insert_with(|| {
                    let along = graph.new_axis(length);
                    let body = graph.add(Expr::Load(source, start.clone().plus_term(along, step).into()), dtype);
                    graph.add(Expr::Local { axes: Axes::from_slice(&[along]), body }, dtype)
                });
                let position = address.linear.clone().plus_scaled(&start, -1).divided(step);
                graph.add(Expr::Load(Source::Local(local), position.into()), dtype)
            })
        }))
    }

    /// This kernel with a local tensor for each row that it reads twice, if there is such a row.
    pub fn with_rows_staged(&self) -> Option<Self> {
        let mut staged: Option<Self> = None;
        // Tensor takes its factors in long blocks, which a row would forbid.
        let factors = self.matmuls().flat_map(|(_, factors)| factors).map(|it| self.graph.unwidened(it)).collect_vec();
        let rows = self.loads().filter(|(load, ..)| !factors.contains(load)).map(|(_, tensor, _)| tensor);
        for tensor in rows.unique() {
            if let Some(next) = staged.as_ref().unwrap_or(self).staged(tensor) {
                staged = Some(next);
            }
        }
        Some(staged?.canonical())
    }
}
