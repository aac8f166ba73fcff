//! Refuses what involves a second device.

use floe_hlo::{sdy::ManualComputationOp, stablehlo::AnyOp};
use floe_mlir::{Attribute, Op, Result, Value, ensure};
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
    let declared = |name| op.module().attribute(name).and_then(Attribute::as_int).unwrap_or(1);
    let count = match AnyOp::cast(op) {
        Some(AnyOp::PartitionId(_)) => declared("mhlo.num_partitions"),
        Some(AnyOp::ReplicaId(_)) => declared("mhlo.num_replicas"),
        Some(any) if is_collective(any) => {
            let listed =
                ["replica_groups", "source_target_pairs"].into_iter().find_map(|name| op.attribute(name)?.as_ints());
            // No groups means one group of all replicas, and -1 only pads a group.
            match listed.unwrap_or_default().into_iter().max() {
                None => declared("mhlo.num_replicas"),
                Some(last) => last.saturating_add(1),
            }
        }
        _ => return Ok(()),
    };
    if count > 1 {
        return refuse(op, &format!("involves {count} devices"));
    }
    let shapes = |values: Vec<Value<'c>>| values.into_iter().map(|value| value.ty().shape()).collect_vec();
    let same = op.operand_count() == 0 && op.result_count() == 1
        || shapes(op.operands().collect()) == shapes(op.results().collect());
    ensure!(same, op, "changes the shape of its operands, which takes more than one device");
    Ok(())
}

fn refuse(op: Op<'_>, fault: &str) -> Result<()> {
    Err(op
        .error(fault)
        .note("Floe compiles a program for one device")
        .help("export the model with a mesh of one device, or a tensor-parallel degree of 1"))
}
