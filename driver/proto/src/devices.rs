//! The devices of a module and the groups of a collective. A proto has no one field for either, so every sign counts.

use anyhow::{Result, ensure};
use floe_isa::{MeshAxis, mesh_groups};
use itertools::Itertools;

use crate::{
    file::File,
    messages::{AxisReference, Computation, DeviceGrid, Instruction, Mesh, MeshGroups, Sharding},
};

const REPLICATED: i32 = 0;
/// The kind of sharding under which each device runs the ops on its own part.
pub const MANUAL: i32 = 4;

impl File {
    /// The attributes of the module that tell its replicas and partitions, and whether it is still to be partitioned.
    pub fn device_attributes(&self) -> Vec<String> {
        let Self { module, config, .. } = self;
        let instructions = || module.computations.iter().flat_map(|computation| &computation.instructions);
        let shardings = instructions().filter_map(|instruction| instruction.sharding.as_deref());
        let shardings = Vec::from_iter(shardings.chain(&module.parameter_shardings).chain(&module.output_sharding));
        let is_manual = shardings.iter().any(|sharding| sharding.is_manual());
        let sharded_over = shardings.iter().map(|sharding| sharding.device_count()).fold(1, i64::max);

        // Text has none of the partitioner's fields, but keeps the name that it gives. Only a manual part of a program that
        // has not been through it can have collectives.
        let is_partitioned = module.output_sharding.is_some()
            || !module.parameter_shardings.is_empty()
            || module.entry().is_ok_and(|entry| entry.name.contains("_spmd"))
            || !is_manual && instructions().any(Instruction::is_collective);
        let is_sharded = !is_partitioned && (is_manual || sharded_over > 1);
        // PyTorch/XLA assigns its replicas even to a program that each of them runs by itself.
        let is_joint = instructions().any(|it| it.is_collective() || it.opcode == "replica-id");
        let replicas = config.replicas.max(if is_joint { module.device_assignment.replicas } else { 1 }).max(1);
        // A manual sharding gives no count, but JAX writes none for one device.
        let partitions =
            [config.partitions, module.device_assignment.partitions, sharded_over, 1 + i64::from(is_sharded)];
        let counts =
            [("mhlo.num_replicas", replicas), ("mhlo.num_partitions", partitions.into_iter().fold(1, i64::max))];
        let counts =
            counts.into_iter().filter(|&(_, count)| count > 1).map(|(name, count)| format!("{name} = {count}"));
        let replicated = Some(self.replicated_inputs()).filter(|inputs| replicas == 1 && !inputs.is_empty());
        let replicated =
            replicated.map(|inputs| format!("floe.replicated_inputs = array<i64: {}>", inputs.iter().join(", ")));
        counts.chain(is_sharded.then(|| "floe.sharded".to_owned())).chain(replicated).collect()
    }

    /// The positions of those that the partitioner gives whole to each partition. Tuples and tokens would shift them.
    fn replicated_inputs(&self) -> Vec<usize> {
        let parameters = self.module.entry().and_then(Computation::parameters).unwrap_or_default();
        let arrays = parameters.iter().take_while(|parameter| parameter.shape.element().is_ok());
        arrays.zip(&self.module.parameter_shardings).positions(|(_, sharding)| sharding.is_replicated()).collect()
    }
}

impl Instruction {
    /// Its groups, in whichever of the three forms it has them. None means one of all.
    pub fn groups(&self) -> Result<Vec<Vec<i64>>> {
        if let Some(MeshGroups { mesh, axes }) = &self.device_mesh {
            let axis = |axis: &AxisReference| MeshAxis {
                position: axis.position as usize,
                factor: axis.factor.as_ref().map(|factor| (factor.slower, factor.size)),
            };
            let sizes = Vec::from_iter(mesh.axes.iter().map(|axis| axis.size));
            return mesh_groups(&sizes, &mesh.order, &Vec::from_iter(axes.iter().map(axis)));
        }
        let Some(grid) = self.device_grid.as_ref().or(self.device_list.grid.as_ref()) else {
            return Ok(self
                .replica_groups
                .iter()
                .chain(&self.device_list.groups)
                .map(|group| group.replicas.clone())
                .collect());
        };
        let (DeviceGrid { groups, group_size, .. }, devices) = (grid, grid.order()?);
        let fits = *group_size > 0 && groups.checked_mul(*group_size) == Some(devices.len() as i64);
        ensure!(fits, "{} devices do not make {groups} groups of {group_size}", devices.len());
        Ok(devices.chunks(*group_size as usize).map(<[i64]>::to_vec).collect())
    }
}

impl DeviceGrid {
    /// The devices, before they are cut into groups.
    pub fn order(&self) -> Result<Vec<i64>> {
        let whole = |position: usize| MeshAxis { position, factor: None };
        let axes = match &self.permutation[..] {
            [] => Vec::from_iter((0..self.sizes.len()).map(whole)),
            given => Vec::from_iter(given.iter().map(|&position| whole(position as usize))),
        };
        Ok(mesh_groups(&self.sizes, &[], &axes)?.concat())
    }
}

impl Sharding {
    /// One that names a mesh leaves its kind unset.
    fn is_replicated(&self) -> bool {
        self.kind == REPLICATED && self.device_count() == 1
    }

    fn is_manual(&self) -> bool {
        self.kind == MANUAL || self.members.iter().any(Self::is_manual)
    }

    fn device_count(&self) -> i64 {
        let own = product(self.tiles.iter().copied()).max(self.named.mesh.device_count());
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
