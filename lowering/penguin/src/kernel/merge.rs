//! Makes one nest with several results of two that visit the same points.

use super::copy::Copier;
use super::inline::AXIS_LIMIT;
use super::{AxisChange, Kernel, Nodes, TensorId};

impl Kernel {
    /// The nest that has the results of `earlier`, which are `tensors`, and then those of this one. `None` unless both
    /// have as many points, and this reads of those tensors only the element that has its own position.
    pub fn merged_with(&self, earlier: &Self, tensors: &[TensorId]) -> Option<Self> {
        if self.points() != earlier.points() || self.graph.extents.len() + earlier.graph.extents.len() > AXIS_LIMIT {
            return None;
        }
        let shape = earlier.shape();
        let later = self.aligned(&shape, |kernel| vec![kernel.written()])?;
        let written = later.written();
        if tensors.iter().flat_map(|&tensor| later.addresses_of(tensor)).any(|address| *address != written) {
            return None;
        }

        // Compute the earlier results at each point, and put them in the place of their loads.
        let mut both = later.clone();
        let mut copier = Copier::new(&earlier.graph, AxisChange::None);
        let indices = written.linear.delinearize(&shape, &both.graph.extents).ok()?;
        earlier.axes.iter().zip(indices).for_each(|(&axis, index)| copier.substitute(axis, index));
        let copy = |&result| copier.node(&mut both.graph, result, &mut |_, _, _, _, _| None);
        let values: Nodes = earlier.results.iter().map(copy).collect();
        let value_of = |tensor| tensors.iter().position(|&other| other == tensor).map(|position| values[position]);
        let redirects: Vec<_> = later.loads().filter_map(|(load, tensor, _)| Some((load, value_of(tensor)?))).collect();
        both.results.insert_from_slice(0, &values);
        both.graph.local_obstacle().is_none().then(|| both.redirected(&redirects))
    }
}
