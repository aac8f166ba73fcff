//! Refuses what involves a second device.

use floe_hlo::{mesh_sizes, sdy::ManualComputationOp, stablehlo::AnyOp};
use floe_mlir::{Attribute, Op, Result, Value, bail, ensure};
use itertools::Itertools;

use crate::expand_calls::is_collective;

pub fn check<'c>(op: Op<'c>) -> Result<()> {
    if let Some(manual) = ManualComputationOp::cast(op) {
        let (block, types) =
            (manual.body_block(), |values: Vec<Value<'c>>| values.into_iter().map(Value::ty).collect_vec());
        let whole = types(manual.inputs()) == types(block.arguments().collect())
            && types(manual.outputs()) == types(block.terminator().operands().collect());
        return if whole { Ok(()) } else { refuse(op, "gives each of several devices a part of its tensors") };
    }
    let is_id = matches!(AnyOp::cast(op), Some(AnyOp::PartitionId(_) | AnyOp::ReplicaId(_)));
    if !is_id && !AnyOp::cast(op).is_some_and(is_collective) {
        return Ok(());
    }
    // Whether a group lists replicas or partitions, and which others it spans, depends on the op and its channel. So
    // even a group of one proves nothing in a module that has several of either.
    let declared = |name| op.module().attribute(name).and_then(Attribute::as_int).unwrap_or(1);
    let count = match named_devices(op)? {
        count @ 2.. => count,
        _ => declared("mhlo.num_replicas").saturating_mul(declared("mhlo.num_partitions")),
    };
    if count > 1 {
        return refuse(op, &format!("involves {count} devices"));
    }
    // A dynamic root is one more operand, the last.
    let data = op.operand_count().saturating_sub(op.attribute("has_dynamic_root").iter().count());
    let shape = |value: Value<'c>| value.ty().shape();
    let same = is_id || op.operands().take(data).map(shape).eq(op.results().map(shape));
    ensure!(same, op, "changes the shape of its operands, which takes more than one device");
    Ok(())
}

/// How many devices there must be for the op's groups to make sense.
fn named_devices(op: Op<'_>) -> Result<i64> {
    let Some(groups) = op.attribute("replica_groups").or(op.attribute("source_target_pairs")) else { return Ok(0) };
    if let Some(listed) = groups.as_ints() {
        // -1 only pads a group.
        return Ok(listed.into_iter().max().unwrap_or(-1).saturating_add(1));
    }
    let Some(sizes) = mesh_sizes(op, groups) else { bail!(op, "names a mesh whose size the module does not give") };
    Ok(sizes.into_iter().fold(1, i64::saturating_mul))
}

fn refuse(op: Op<'_>, fault: &str) -> Result<()> {
    Err(op
        .error(fault)
        .note("Floe compiles a program for one device")
        .help("export the model with a mesh of one device, or a tensor-parallel degree of 1"))
}
