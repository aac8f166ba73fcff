//! `hlo-number-devices`: makes every group list devices, and checks each collective against its groups.
//!
//! A program counts replicas, partitions or both, as each op's channel says. Device `replica * partitions + partition`
//! runs one of each. Afterwards the module has a replica for each device and one partition, no op has a channel, and
//! `replica_id` is the device's number. It runs right after `hlo-check`, so that its errors point at the user's ops, and
//! so that layers which differed only in their channels are alike for `hlo-outline-layers`.

use floe_hlo::{has_channel, is_complex, stablehlo::AnyOp, written_groups};
use floe_mlir::{Attribute, Builder, Op, Options, Pass, Result, Type, Value, bail, ensure};
use floe_module::{REPLICAS_AND_PARTITIONS, declared_grid, devices_of, highest_named};
use itertools::{Itertools, iproduct, izip};

use super::{Party, is_collective};
use crate::{check::report, regions::in_scalar_region, tensor::Tensor};

pub static PASS: Pass = Pass::on_module("hlo-number-devices", "Make groups list devices, and check collectives", run);

/// What the numbers in the groups of an op count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counted {
    /// A group is repeated in each partition.
    Replicas,
    /// A group spans all partitions.
    ReplicasOfAll,
    /// A group is repeated in each replica.
    Partitions,
    Devices,
}

#[derive(Clone, Copy)]
struct Grid {
    replicas: i64,
    partitions: i64,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let ops = module.walk().filter(|&op| is_collective(op) || is_id(op)).collect_vec();
    let Some(&first) = ops.first() else { return Ok(()) };
    let grid = Grid::of(first, &ops)?;
    let collectives = ops.iter().filter(|&&op| is_collective(op));
    let (parties, faults): (Vec<_>, _) = collectives.map(|&op| Ok((op, grid.party(op)?))).partition_result();
    report(module, faults)?;

    for (op, party) in parties {
        op.set_attribute(
            if is_permute(op) { "source_target_pairs" } else { "replica_groups" },
            party.attribute(op.context()),
        );
        op.remove_attribute("channel_handle");
        op.remove_attribute("use_global_device_ids");
    }
    ops.into_iter().filter(|&op| is_id(op)).for_each(|op| op.replace_with([grid.id(op).value]));
    for (name, count) in izip!(REPLICAS_AND_PARTITIONS, [grid.replicas * grid.partitions, 1]) {
        if count > 1 || module.attribute(name).is_some() {
            module.set_attribute(name, Attribute::int(Type::integer(module.context(), 32), count));
        }
    }
    Ok(())
}

fn is_id(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::PartitionId(_) | AnyOp::ReplicaId(_)))
}

fn is_permute(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::CollectivePermute(_)))
}

fn counted(op: Op<'_>) -> Counted {
    match AnyOp::cast(op) {
        _ if op.attribute("use_global_device_ids").is_some() => Counted::Devices,
        _ if !has_channel(op) => Counted::Replicas,
        Some(AnyOp::AllToAll(_) | AnyOp::CollectiveBroadcast(_) | AnyOp::CollectivePermute(_)) => Counted::Partitions,
        _ => Counted::ReplicasOfAll,
    }
}

impl Grid {
    /// `ops` are those that involve devices.
    fn of(first: Op<'_>, ops: &[Op<'_>]) -> Result<Self> {
        let (devices, [replicas, partitions]) = (devices_of(first)?.get() as i64, declared_grid(first.module()));
        match replicas.saturating_mul(partitions) {
            declared if declared == devices => return Ok(Self { replicas, partitions }),
            1 => {}
            declared => {
                let fault = format!("is in a program for {declared} devices, but {devices} are asked for");
                return Err(first.error(fault).help("leave --devices out"));
            }
        }
        // An HLO proto declares neither number, so the ops must tell which it is that there are several of.
        let lists_replicas =
            |&op: &Op| matches!(counted(op), Counted::Replicas | Counted::ReplicasOfAll) && highest_named(op) > Some(0);
        let is_of_partitions = |&op: &Op| has_channel(op) || matches!(AnyOp::cast(op), Some(AnyOp::PartitionId(_)));
        let are_partitions = !ops.iter().any(lists_replicas) && ops.iter().any(is_of_partitions);
        Ok(if are_partitions {
            Self { replicas: 1, partitions: devices }
        } else {
            Self { replicas: devices, partitions: 1 }
        })
    }

    fn id(self, op: Op<'_>) -> Tensor<'_> {
        let (b, ty) = (Builder::before(op), op.result(0).ty());
        let is_replica = matches!(AnyOp::cast(op), Some(AnyOp::ReplicaId(_)));
        let (own, other) = if is_replica { (self.replicas, self.partitions) } else { (self.partitions, self.replicas) };
        if own == 1 {
            return Tensor::full(b, ty, 0.0);
        }
        // A combiner may use the number, but cannot find it out.
        let outermost = op.ancestors().find(|&outer| !in_scalar_region(outer));
        let b = outermost.map_or(b, Builder::before);
        let device = Tensor::new(b, b.op("stablehlo.replica_id").result(ty).value());
        match is_replica {
            _ if other == 1 => device,
            true => device / self.partitions,
            false => device % self.partitions,
        }
    }

    fn party(self, op: Op<'_>) -> Result<Party> {
        ensure!(!in_scalar_region(op), op, "is in a combiner or a comparator, which the devices do not run in step");
        let (Self { replicas, partitions }, counted) = (self, counted(op));
        let (count, noun) = match counted {
            Counted::Replicas | Counted::ReplicasOfAll => (replicas, "replica"),
            Counted::Partitions => (partitions, "partition"),
            Counted::Devices => (replicas * partitions, "device"),
        };
        let mut written = written_groups(op)?;
        written.retain(|group| !group.is_empty());
        if written.is_empty() && !is_permute(op) {
            written.push((0..count).collect());
        }
        if let Some(stranger) = written.iter().flatten().find(|number| !(0..count).contains(number)) {
            let error =
                op.error(format_args!("names {noun} {stranger}, but the {noun}s count from 0 to {}", count - 1));
            return Err(error.help(
                "give the number of devices with --devices, or as `mhlo.num_replicas` and `mhlo.num_partitions`",
            ));
        }
        let repeated = if is_permute(op) {
            ensure!(written.iter().all(|pair| pair.len() == 2), op, "needs pairs of a source and a target");
            [0, 1].into_iter().find_map(|side| written.iter().map(|pair| &pair[side]).duplicates().next())
        } else {
            written.iter().flatten().duplicates().next()
        };
        repeated.map_or(Ok(()), |number| Err(op.error(format_args!("names {noun} {number} twice"))))?;

        let device = |replica: i64, partition: i64| replica * partitions + partition;
        let groups = match counted {
            Counted::Devices => written,
            Counted::Replicas => {
                let within =
                    |(group, partition): (&Vec<i64>, i64)| group.iter().map(|&it| device(it, partition)).collect();
                iproduct!(&written, 0..partitions).map(within).collect()
            }
            Counted::Partitions => {
                let within = |(group, replica): (&Vec<i64>, i64)| group.iter().map(|&it| device(replica, it)).collect();
                iproduct!(&written, 0..replicas).map(within).collect()
            }
            Counted::ReplicasOfAll => {
                let across = |group| {
                    iproduct!(0..partitions, group).map(|(partition, &it): (_, &i64)| device(it, partition)).collect()
                };
                written.iter().map(across).collect()
            }
        };
        check_types(op, &groups).map(|()| Party { groups })
    }
}

fn check_types(op: Op<'_>, groups: &[Vec<i64>]) -> Result<()> {
    let (count, has_roots) = (op.result_count(), op.attribute("has_dynamic_root").is_some());
    ensure!(
        op.operand_count() == count + usize::from(has_roots),
        op,
        "needs a result for each tensor that it is given"
    );
    if has_roots {
        let roots = op.operand(count).ty();
        let fits = roots.element().is_integer() && roots.element_count() == count as i64;
        ensure!(fits, op, "needs an integer for each of {count} tensors as its roots, but has {roots}");
    }
    let combined = op.regions().next().map(|region| combined_type(op, region.block())).transpose()?;
    for (operand, result) in izip!(op.operands().map(Value::ty), op.results().map(Value::ty)) {
        let wanted = result_shape(op, operand, groups)?;
        if result.shape() != wanted {
            let error =
                op.error(format_args!("gives {result} for {operand}, but its groups make the shape {wanted:?}"));
            return Err(if devices_of(op)?.is_several() {
                error
            } else {
                error.help("give the number of devices with --devices")
            });
        }
        let kind = |ty: Type| (is_complex(ty), ty.element().is_float());
        let fits = match combined {
            Some(combined) => {
                kind(operand) == kind(result) && (kind(result) == kind(combined) || op.result_count() > 1)
            }
            None => operand.element() == result.element(),
        };
        ensure!(fits, op, "cannot make {result} of {operand}");
    }
    Ok(())
}

fn combined_type<'c>(op: Op<'c>, block: floe_mlir::Block<'c>) -> Result<Type<'c>> {
    let end = block.last_op().filter(|end| end.name() == "stablehlo.return" && end.operand_count() == 1);
    match end.map(|end| end.operand(0).ty()) {
        Some(ty) if ty.is_tensor() && ty.rank() == 0 && block.arguments().map(Value::ty).eq([ty; 2]) => Ok(ty),
        _ => bail!(op, "needs a region that takes two scalars of one type, and returns one"),
    }
}

fn result_shape(op: Op<'_>, operand: Type<'_>, groups: &[Vec<i64>]) -> Result<Vec<i64>> {
    let mut shape = operand.shape();
    let (split, joined) = match AnyOp::cast(op) {
        // AWS's passes put a scalar among the tensors, which only orders the collectives.
        Some(AnyOp::AllGather(_) | AnyOp::ReduceScatter(_)) if shape.is_empty() && op.result_count() > 1 => {
            return Ok(shape);
        }
        Some(AnyOp::AllGather(gather)) => (None, Some(gather.all_gather_dim())),
        Some(AnyOp::ReduceScatter(scatter)) => (Some(scatter.scatter_dimension()), None),
        Some(AnyOp::AllToAll(exchange)) => (Some(exchange.split_dimension()), Some(exchange.concat_dimension())),
        _ => return Ok(shape),
    };
    let Ok(size) = groups.iter().map(|group| group.len() as i64).all_equal_value() else {
        bail!(op, "needs groups of one size")
    };
    // An HLO proto does not give the count.
    if let Some(count) = op.attribute("split_count").and_then(Attribute::as_int).filter(|&count| count != 0) {
        ensure!(count == size, op, "has the split count {count}, but its groups have {size} devices");
    }
    for dim in split.iter().chain(&joined) {
        ensure!(
            (0..shape.len() as i64).contains(dim),
            op,
            "has the dimension {dim}, but {operand} has rank {}",
            shape.len()
        );
    }
    if let Some(dim) = split.map(|dim| dim as usize) {
        ensure!(shape[dim] % size == 0, op, "cannot divide dimension {dim} of {operand} among {size} devices");
        shape[dim] /= size;
    }
    joined.into_iter().for_each(|dim| shape[dim as usize] *= size);
    Ok(shape)
}
