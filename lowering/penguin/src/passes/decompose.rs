//! `penguin-decompose`: rewrites what would leave the engines idle as kernels that keep them busy.
//!
//! - A scatter whose windows may meet is computed slice by slice, or stored in groups of updates that do not.
//! - A long reduction with few results is split in two, so that the first part has work for every partition.
//! - A scan that no instruction can carry takes log₂ n steps, each combining elements twice as far apart.
//!
//! It runs before fusion, which then treats these kernels as any others.

use floe_isa::{DType, DgeLevel};
use floe_mlir::{Builder, Mapping, Op, Options, Pass, Result, Value};
use floe_penguin::{Build, Index, ScanOp, Store, UpdateOp};
use itertools::Itertools;
use num_integer::Integer;

use crate::heuristics::{FEWEST_GROUPED_UPDATES, LONGEST_GROUP, MOST_COMPARED_SLICES, MOST_COMPARISONS, NARROW_GROUPS};
use crate::ir::{self, ValueTable};
use crate::kernel::{Groups, Kernel, Listed, Scatter, SplitReduction};
use crate::plan::Machine;

pub static PASS: Pass = Pass::on_function("penguin-decompose", "Rewrite scatters, long reductions and scans", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let machine = Machine::of(function)?;
    let mut table = ValueTable::new(function.context());
    // Consumers go first, so that no tensor is replaced after it was numbered.
    for op in ir::tensor_ops(function).into_iter().rev().filter(|&op| ir::computes(op)) {
        if let Some(scan) = ScanOp::cast(op) {
            if table.read_scan(op).is_none() && table.has_engine_combiner(scan) {
                scan_by_doubling(scan);
            }
        } else if let Some(kernel) = table.rewritable(op) {
            if let Some(update) = UpdateOp::cast(op) {
                replace_scatter(update, &kernel, machine, &mut table);
            } else if let Some(split) = kernel.split_reduction(machine.partitions()) {
                replace_by_parts(op, &split, &mut table);
            }
        }
    }
    Ok(())
}

fn replace_scatter<'c>(update: UpdateOp<'c>, kernel: &Kernel, machine: Machine, table: &mut ValueTable<'c>) {
    let Some(scatter) = Scatter::of(kernel).filter(|scatter| !update.unique() || scatter.is_one_hot()) else { return };
    let dest = table.tensor(update.dest());
    let listed = scatter.in_groups().filter(|_| machine.dge_levels.contains(DgeLevel::VectorDynamicOffsets));
    let is_dense = scatter.updates_and_slices().is_some_and(|(updates, slices)| match listed {
        Some(_) => slices <= updates.min(MOST_COMPARED_SLICES),
        None => slices.saturating_mul(updates) <= MOST_COMPARISONS,
    });
    if (is_dense || update.unique())
        && let Some(whole) = scatter.by_slice(dest)
    {
        table.replace(*update, &whole, None);
    } else if let Some(listed) =
        listed.filter(|listed| !update.unique() && listed.offsets.points() >= FEWEST_GROUPED_UPDATES)
    {
        let is_narrow_float =
            scatter.dtype().is_float() && scatter.dtype() != DType::F32 && update.combiner().first_block().is_some();
        store_in_groups(update, &listed, group_size(listed.offsets.points(), is_narrow_float, machine), table);
    }
}

/// One transfer stores a strip. A narrow float has longer groups, where that saves it from being widened.
fn group_size(updates: i64, is_narrow_float: bool, machine: Machine) -> i64 {
    let share = Integer::next_multiple_of(&Integer::div_ceil(&updates, &NARROW_GROUPS), &machine.partitions());
    if is_narrow_float && share <= LONGEST_GROUP { share } else { machine.partitions() }
}

fn store_in_groups<'c>(update: UpdateOp<'c>, listed: &Listed, size: i64, table: &mut ValueTable<'c>) {
    let [offsets, windows] =
        [&listed.offsets, &listed.windows.canonical()].map(|list| table.insert_before(*update, list)[0]);
    let (count, rest) = listed.offsets.points().div_rem(&size);
    let parts = [Groups { first: 0, count, size }, Groups { first: count * size, count: 1, size: rest }];
    let mut updated = table.tensor(update.dest());
    for groups in parts.into_iter().filter(|groups| groups.count * groups.size > 0) {
        let last_offsets = table.insert_before(*update, &listed.last_offsets(offsets, groups))[0];
        let totals = table.insert_before(*update, &listed.totals(offsets, windows, groups))[0];
        updated = table.update_before(*update, updated, &listed.storing(last_offsets, totals, groups));
    }
    table.stand_for(*update, updated);
}

pub fn replace_by_parts<'c>(op: Op<'c>, split: &SplitReduction, table: &mut ValueTable<'c>) {
    let partials = table.insert_before(op, &split.first)[0];
    table.replace(op, &split.second(partials), None);
}

fn scan_by_doubling(scan: ScanOp<'_>) {
    let length = scan.operand(0).ty().shape()[scan.dimension() as usize];
    let mut tensors = scan.inputs();
    let mut distance = 1;
    while distance < length {
        tensors = (0..tensors.len()).map(|position| doubling_step(scan, &tensors, position, distance)).collect();
        distance *= 2;
    }
    scan.replace_with(tensors);
}

/// The tensor at `position`, with each element combined with the one that is `distance` before it in the scan.
fn doubling_step<'c>(scan: ScanOp<'c>, tensors: &[Value<'c>], position: usize, distance: i64) -> Value<'c> {
    let dimension = scan.dimension() as usize;
    let combiner = scan.combiner().block();
    let mut extents = scan.operand(0).ty().shape();
    extents[dimension] -= distance;
    let update = Builder::before(*scan).update(tensors[position], &extents, |b, axes| {
        let near = axes.iter().map(|&axis| Index::from(axis)).collect_vec();
        let mut far = near.clone();
        far[dimension] = far[dimension].clone() + distance;
        let [earlier, later] = if scan.reverse() { [far, near] } else { [near, far] };
        let operands = [&earlier, &later].into_iter().flat_map(|at| tensors.iter().map(|&tensor| b.load(tensor, at)));
        let mut mapping: Mapping = combiner.arguments().zip(operands.collect_vec()).collect();
        Store { value: b.clone_body(combiner, &mut mapping)[position], indices: later, mask: None }
    });
    update.with_unique(true).result()
}
