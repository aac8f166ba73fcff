//! How many devices a module is meant for. A proto has no one field for that, so every sign counts.

use crate::{
    file::File,
    messages::{Instruction, Mesh, Sharding},
};

/// The kind of sharding under which each device runs the ops on its own part.
pub const MANUAL: i32 = 4;

impl File {
    /// At least this many.
    pub fn device_count(&self) -> i64 {
        let Self { module, config, .. } = self;
        let assignment = &module.device_assignment;
        let declared = product([config.replicas, config.partitions]);
        let assigned = product([assignment.replicas, assignment.partitions]);
        let instructions = module.computations.iter().flat_map(|computation| &computation.instructions);
        let shardings = instructions.filter_map(|instruction| instruction.sharding.as_deref());
        let shardings = shardings.chain(&module.parameter_shardings).chain([&module.output_sharding]);
        shardings.map(Sharding::device_count).fold(declared.max(assigned), i64::max)
    }
}

impl Instruction {
    /// How many devices there must be for a collective's groups to make sense.
    pub fn device_count(&self) -> i64 {
        let listed = self.replica_groups.iter().chain(&self.device_list.groups).flat_map(|group| &group.replicas);
        let listed = listed.map(|id| id.saturating_add(1));
        let grids = self.device_list.grid.iter().chain(&self.device_grid);
        let grids = grids.map(|grid| product([grid.groups, grid.group_size]));
        let meshes = self.device_mesh.iter().map(|groups| groups.mesh.device_count());
        listed.chain(grids).chain(meshes).fold(1, i64::max)
    }
}

impl Sharding {
    fn device_count(&self) -> i64 {
        // A manual sharding gives no count, but JAX writes none for one device.
        let least = if self.kind == MANUAL { 2 } else { 1 };
        let own = product(self.tiles.iter().copied()).max(self.named.mesh.device_count()).max(least);
        self.members.iter().map(Self::device_count).fold(own, i64::max)
    }
}

impl Mesh {
    fn device_count(&self) -> i64 {
        product(self.axes.iter().map(|axis| axis.size))
    }
}

/// A count that was never set reads as 0.
fn product(counts: impl IntoIterator<Item = i64>) -> i64 {
    counts.into_iter().map(|count| count.max(1)).fold(1, i64::saturating_mul)
}
