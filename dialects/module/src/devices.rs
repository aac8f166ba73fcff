//! How many devices run a module.

use floe_isa::DeviceCount;
use floe_mlir::{Attribute, Declared, Op, Result, Site};

pub static DEVICES: Declared<DeviceCount> =
    Declared::new("floe.devices", Site::MODULE, |_, value| DeviceCount::new(value.as_int().unwrap_or(0)));

/// Says that the HLO which the module was imported from has shardings that are not yet partitioned.
pub static SHARDED: Declared<()> = Declared::flag("floe.sharded", Site::MODULE);

/// The attributes by which a framework declares a module's replicas and its partitions.
pub const REPLICAS_AND_PARTITIONS: [&str; 2] = ["mhlo.num_replicas", "mhlo.num_partitions"];

/// The replicas and the partitions of `module`. What it does not declare is 1.
pub fn declared_grid(module: Op<'_>) -> [i64; 2] {
    REPLICAS_AND_PARTITIONS.map(|name| module.attribute(name).and_then(Attribute::as_int).unwrap_or(1).max(1))
}

/// The devices that run `op`: those of its module, or else as many as that declares, or else as many as it names.
pub fn devices_of(op: Op<'_>) -> Result<DeviceCount> {
    let module = op.module();
    if let Some(devices) = DEVICES.read(module)? {
        return Ok(devices);
    }
    let [replicas, partitions] = declared_grid(module);
    let count = match replicas.saturating_mul(partitions) {
        1 => module.walk().filter_map(highest_named).max().map_or(1, |highest| highest.saturating_add(1).max(1)),
        declared => declared,
    };
    DeviceCount::new(count)
        .map_err(|_| module.error(format!("is for {count} devices, but the limit is {}", DeviceCount::MOST)))
}

/// The highest number in the groups of `op`, if it is a collective of any level and lists them.
pub fn highest_named(op: Op<'_>) -> Option<i64> {
    let (_, name) = op.name().split_once('.')?;
    if !["all_", "collective", "reduce_scatter", "cross-replica"].iter().any(|start| name.starts_with(start)) {
        return None;
    }
    let groups =
        ["replica_groups", "source_target_pairs", "groups", "pairs"].into_iter().find_map(|it| op.attribute(it));
    groups?.as_ints()?.into_iter().max()
}
