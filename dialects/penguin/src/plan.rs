//! The attributes that make up a plan: how a nest or an update is laid on the machine.
//!
//! They name an axis by its position among the axes of the op that they are on.

use floe_mlir::{Attribute, Declared, Op, Result, Site, bail, ensure};

use crate::{NestOp, ReduceOp, UpdateOp, axes};

const OUTERMOST: Site = Site::Ops(&[NestOp::NAME, UpdateOp::NAME]);
const WITH_AXES: Site = Site::Ops(&[NestOp::NAME, UpdateOp::NAME, ReduceOp::NAME]);

/// How many steps of each axis are on the chip together. An op has a plan if it has this.
pub static BLOCKS: Declared<Vec<i64>> = Declared::new("penguin.blocks", WITH_AXES, parse_blocks);
/// The axis that lies along the partitions, if one does.
pub static LANES: Declared<usize> = Declared::new("penguin.lanes", OUTERMOST, parse_lanes);
/// The axes in the order of their block loops, outermost first.
pub static ORDER: Declared<Vec<usize>> = Declared::new("penguin.order", OUTERMOST, parse_order);
pub static SHARD: Declared<Shard> = Declared::new("penguin.shard", OUTERMOST, parse_shard);
/// Says that transfers transpose the operands of the op's matmuls.
pub static DMA_TRANSPOSES: Declared<()> = Declared::flag("penguin.dma_transposes", OUTERMOST);
/// That Vector and plain transfers transpose the stationary operands of matmuls.
pub static VECTOR_TRANSPOSES: Declared<()> = Declared::flag("penguin.vector_transposes", OUTERMOST);
/// What percentage of a matmul's operand transfers transpose, if it is computed from rows that stay on the chip.
pub static DMA_SHARE: Declared<i64> = Declared::new("penguin.dma_share", OUTERMOST, parse_dma_share);
/// How many elements of each row of a block are added by the transfer that stores them.
pub static DMA_SUMS: Declared<i64> = Declared::new("penguin.dma_sums", OUTERMOST, parse_dma_sums);

/// The axis that two cores divide, and the first step that the second has.
pub struct Shard {
    pub axis: usize,
    pub cut: i64,
}

/// Whether `op`, or an op inside it, has any part of a plan.
pub fn has_any_part(op: Op<'_>) -> bool {
    outermost_part(op).is_some() || op.walk().any(|inner| BLOCKS.is_on(inner))
}

/// Whether `op` has a plan. Part of one, without blocks on its outermost op, is taken off with a warning.
pub fn keep_if_whole(op: Op<'_>) -> bool {
    if !BLOCKS.is_on(op) && has_any_part(op) {
        let warning = op.error("has only part of a plan, which is ignored");
        warning.help(format!("a plan needs `{BLOCKS}` on its outermost op")).warn(op.context());
        outermost_names().into_iter().for_each(|name| op.remove_attribute(name));
        op.walk().for_each(|inner| inner.remove_attribute(BLOCKS.name));
    }
    BLOCKS.is_on(op)
}

/// The attributes that only the outermost op may have.
fn outermost_names() -> [&'static str; 7] {
    [LANES.name, ORDER.name, SHARD.name, DMA_TRANSPOSES.name, VECTOR_TRANSPOSES.name, DMA_SHARE.name, DMA_SUMS.name]
}

fn outermost_part(op: Op<'_>) -> Option<&'static str> {
    outermost_names().into_iter().find(|name| op.attribute(name).is_some())
}

/// Checks the plan of `op` against its axes, which must have been verified.
pub(crate) fn verify(op: Op<'_>, is_outermost: bool) -> Result<()> {
    let axes = axes(op);
    let count = axes.len();
    if !is_outermost && let Some(name) = outermost_part(op) {
        bail!(op, "has `{name}`, which belongs on the outermost op");
    }
    if let Some(sizes) = BLOCKS.read(op)? {
        ensure!(
            sizes.len() == count,
            op,
            "has `{BLOCKS}` = {sizes:?}, but needs a size above 0 for each of {count} axes"
        );
    }
    if let Some(lanes) = LANES.read(op)? {
        ensure!(lanes < count, op, "has `{LANES}` = {lanes}, which is not the position of one of its {count} axes");
    }
    if let Some(order) = ORDER.read(op)? {
        let is_permutation = order.len() == count && (0..count).all(|axis| order.contains(&axis));
        ensure!(is_permutation, op, "has `{ORDER}` = {order:?}, which does not list each of its {count} axes once");
    }
    if let Some(Shard { axis, cut }) = SHARD.read(op)? {
        ensure!(axis < count, op, "has a `{SHARD}` along axis {axis}, which is not one of its {count} axes");
        let extent = axes[axis].extent;
        ensure!(
            (1..extent).contains(&cut),
            op,
            "has a `{SHARD}` at step {cut} of {extent}, which leaves a core no work"
        );
    }
    Ok(())
}

fn parse_blocks(_: Op<'_>, value: Attribute<'_>) -> Result<Vec<i64>, String> {
    match value.as_ints() {
        Some(sizes) if sizes.iter().all(|&size| size > 0) => Ok(sizes),
        _ => Err("it must give a size above 0 for each axis, as `array<i64: 128, 512>` does".to_owned()),
    }
}

fn parse_lanes(_: Op<'_>, value: Attribute<'_>) -> Result<usize, String> {
    match value.as_int().map(usize::try_from) {
        Some(Ok(axis)) => Ok(axis),
        _ => Err("it must be the position of an axis, counted from 0".to_owned()),
    }
}

fn parse_order(_: Op<'_>, value: Attribute<'_>) -> Result<Vec<usize>, String> {
    value.as_positions().ok_or_else(|| "it must list the positions of the axes, as `array<i64: 1, 0>` does".to_owned())
}

fn parse_shard(_: Op<'_>, value: Attribute<'_>) -> Result<Shard, String> {
    match value.as_ints().as_deref() {
        Some(&[axis, cut]) if axis >= 0 => Ok(Shard { axis: axis as usize, cut }),
        _ => Err("it must be the position of an axis and a step along it, as `array<i64: 0, 512>` is".to_owned()),
    }
}

fn parse_dma_share(_: Op<'_>, value: Attribute<'_>) -> Result<i64, String> {
    match value.as_int() {
        Some(percent @ 0..=100) => Ok(percent),
        _ => Err("it must be a percentage, from 0 to 100".to_owned()),
    }
}

fn parse_dma_sums(_: Op<'_>, value: Attribute<'_>) -> Result<i64, String> {
    match value.as_int() {
        Some(elements @ 0..) => Ok(elements),
        _ => Err("it must be a number of elements".to_owned()),
    }
}
