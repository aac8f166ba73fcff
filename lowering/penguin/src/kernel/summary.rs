//! Results with fewer axes than their nest: the statistics of a row, stored by the kernel that computes them for itself.

use std::cmp::Reverse;
use std::hash::Hash;

use itertools::Itertools;

use super::{Axes, AxisSet, Expr, Kernel, Linear, Source, TensorId};

/// A kernel that has a tensor which it loads as its last result too.
pub struct Saving {
    pub kernel: Kernel,
    /// That result has the order of the kernel's axes. If the tensor had another, this reads it as it was.
    pub view: Option<Kernel>,
}

impl<O: Clone + Eq + Hash> Kernel<O> {
    /// The position of the first summary among the results. Those before it have every axis.
    pub fn first_summary(&self) -> usize {
        self.results.len() - self.summaries.len()
    }

    /// The axes that one of the results has, outermost first.
    pub fn axes_of_result(&self, result: usize) -> Axes {
        let summary = result.checked_sub(self.first_summary()).map(|at| self.summaries[at]);
        self.axes.iter().copied().filter(|&axis| summary.is_none_or(|own| own.contains(axis))).collect()
    }

    /// The shape of that result, which has an extent of 1 along the other axes.
    pub fn shape_of_result(&self, result: usize) -> Vec<i64> {
        let own = self.axes_of_result(result);
        self.axes.iter().map(|axis| if own.contains(axis) { self.graph.extent(*axis) } else { 1 }).collect()
    }

    /// Where each point writes that result of a nest.
    pub fn place_in_result(&self, result: usize) -> Linear {
        Linear::row_major(&self.axes_of_result(result), &self.graph.extents)
    }
}

impl Kernel {
    /// `None` unless this is a nest, and each of its rows loads its own one of the `size` elements of `tensor`.
    pub fn saving(&self, tensor: TensorId, size: i64) -> Option<Saving> {
        let (load, _, address) = self.loads().filter(|load| load.1 == tensor).exactly_one().ok()?;
        let (own, all) = (address.linear.axes(), AxisSet::of(&self.axes));
        let as_stored: Axes = own.iter().sorted_by_key(|&axis| Reverse(address.linear.coefficient(axis))).collect();
        let is_whole =
            *address == Linear::row_major(&as_stored, &self.graph.extents).into() && self.graph.points(own) == size;
        if self.store.is_some() || !is_whole || !own.within(all) || own == all || own.is_empty() {
            return None;
        }
        let mut kernel = self.clone();
        kernel.results.push(load);
        kernel.summaries.push(own);

        let place = kernel.place_in_result(self.results.len());
        let view = (place != address.linear).then(|| {
            let mut graph = self.graph.clone();
            let moved = graph.add(Expr::Load(Source::Tensor(tensor), place.into()), graph[load].dtype);
            Kernel::nest(graph, &as_stored, &[moved])
        });
        Some(Saving { kernel, view })
    }
}
