//! Refuses a program that is not yet that of one device, and a future that no `async_done` takes at once.

use floe_hlo::{
    sdy::{ManualComputationOp, MeshOp},
    stablehlo::{AsyncDoneOp, AsyncStartOp},
};
use floe_isa::DeviceCount;
use floe_mlir::{Attribute, Error, FuncOp, Op, Result, Type, Value, bail, ensure};
use floe_module::{SHARDED, declared_grid, devices_of};
use itertools::Itertools;

const SHARDINGS: [&str; 2] = ["sdy.sharding", "mhlo.sharding"];
/// XLA's partitioner leaves shardings behind, and says by these that they have been dealt with.
const PARTITIONED: [&str; 2] = ["mhlo.spmd_output_sharding", "mhlo.spmd_parameters_shardings"];

/// The first op that says how tensors are cut over the partitions of `devices`, unless `module` has been partitioned.
pub fn first_sharding(module: Op<'_>, devices: DeviceCount) -> Option<Op<'_>> {
    let [replicas, _] = declared_grid(module);
    if devices.get() as i64 <= replicas || PARTITIONED.iter().any(|name| module.attribute(name).is_some()) {
        return None;
    }
    let in_signature = |op: Op| {
        let lists = ["arg_attrs", "res_attrs"].into_iter().filter_map(|name| op.attribute(name)?.as_array());
        lists.flatten().any(|attributes: Attribute| SHARDINGS.iter().any(|name| attributes.get(name).is_some()))
    };
    module.walk().find(|&op| {
        SHARDED.is_on(op)
            || op.dialect() == "sdy" && MeshOp::cast(op).is_none()
            || SHARDINGS.iter().any(|name| op.attribute(name).is_some())
            || FuncOp::cast(op).is_some() && in_signature(op)
    })
}

/// On one device a sharding says nothing, unless it changes a shape.
pub fn check_partitioned(module: Op<'_>) -> Result<()> {
    let devices = devices_of(module)?;
    let manual = module.walk().filter_map(ManualComputationOp::cast).find(|&manual| !is_whole(manual));
    if let Some(sharding) = first_sharding(module, devices) {
        let count =
            Some(declared_grid(module).iter().product()).filter(|&count| count > 1).unwrap_or(devices.get() as i64);
        let message = format!("the program is sharded over {count} devices, and has not been partitioned");
        let error = how_to_partition(Error::new(sharding.location(), message));
        let ignoring = "with --devices 1, its shardings are ignored and one device does all the work";
        return Err(if manual.is_none() { error.note(ignoring) } else { error });
    }
    match manual {
        Some(manual) => Err(how_to_partition(manual.error("gives each of several devices a part of its tensors"))),
        None => Ok(()),
    }
}

fn how_to_partition(error: Error) -> Error {
    error.note("`floe compile` takes the program of one device, with its collectives, and partitioning needs jaxlib").help(
        "in Python, `floe.compile(MODEL)` partitions and compiles it, and `floe.partition(MODEL)` gives the bytes of a \
         model for this command",
    )
}

fn is_whole(manual: ManualComputationOp<'_>) -> bool {
    let block = manual.body_block();
    types(manual.operands()) == types(block.arguments())
        && types(manual.results()) == types(block.terminator().operands())
}

fn types<'c>(values: impl IntoIterator<Item = Value<'c>>) -> Vec<Type<'c>> {
    values.into_iter().map(Value::ty).collect()
}

pub fn check_start(start: AsyncStartOp<'_>) -> Result<()> {
    let done = start.result(0).users().exactly_one().ok().and_then(AsyncDoneOp::cast);
    let Some(done) = done.filter(|done| done.block() == start.block()) else {
        bail!(start, "must give its future to one `stablehlo.async_done` in the same block, and to nothing else")
    };
    let block = start.body_block();
    let end = block.last_op().filter(|end| end.name() == "stablehlo.return");
    let fits = end.is_some_and(|end| types(end.operands()) == types(done.results()))
        && (block.argument_count() == 0 || types(block.arguments()) == types(start.operands()));
    ensure!(fits, start, "needs a region that takes its operands, and returns what its `stablehlo.async_done` gives");
    Ok(())
}
