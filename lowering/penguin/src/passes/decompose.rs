//! `penguin-decompose`: rewrites what would leave the engines idle as kernels that keep them busy.
//!
//! - A scatter-add of floats, whose rows may meet, becomes matmuls with a one-hot matrix.
//! - A long reduction with few results is split in two, so that the first part has work for every partition.
//! - A scan that no instruction can carry takes log₂ n steps, each combining elements twice as far apart.
//!
//! It runs before fusion, which then treats these kernels as any others.

use floe_isa::{DType, DgeLevel};
use floe_mlir::{Builder, Mapping, Op, Options, Pass, Result, Value};
use floe_penguin::{Build, Index, ScanOp, Store, UpdateOp};
use itertools::Itertools;

use crate::ir::{self, ValueTable};
use crate::kernel::{BOOL, Kernel, ScatterAdd, SplitReduction, TensorId};
use crate::plan::Machine;

pub static PASS: Pass = Pass::on_function("penguin-decompose", "Rewrite scatter-adds, long reductions and scans", run);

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
                replace_scatter_add(update, &kernel, machine, &mut table);
            } else if let Some(split) = kernel.split_reduction(machine.partitions()) {
                replace_by_parts(op, &split, &mut table);
            }
        }
    }
    Ok(())
}

fn replace_scatter_add<'c>(update: UpdateOp<'c>, kernel: &Kernel, machine: Machine, table: &mut ValueTable<'c>) {
    let Some(scatter) = ScatterAdd::of(kernel) else { return };
    let dest = table.tensor(update.dest());
    if machine.dge_levels.contains(DgeLevel::VectorDynamicOffsets)
        && scatter.has_few_updates()
        && let Some(grouped) = scatter.by_update(dest)
    {
        let sums = insert_before(*update, &grouped.sums, scatter.dtype(), table);
        let repeats = insert_before(*update, &grouped.repeats, BOOL, table);
        table.replace(*update, &scatter.storing(sums, repeats), None);
    } else if let Some(whole) = scatter.by_slice(dest) {
        table.replace(*update, &whole, None);
    }
}

pub fn replace_by_parts<'c>(op: Op<'c>, split: &SplitReduction, table: &mut ValueTable<'c>) {
    let partials = insert_before(op, &split.first, split.dtype(), table);
    table.replace(op, &split.second(partials), None);
}

fn insert_before<'c>(op: Op<'c>, kernel: &Kernel, dtype: DType, table: &mut ValueTable<'c>) -> TensorId {
    let nest = table.nest(Builder::before(op), &[ir::scalar_type(op.context(), dtype)], kernel, None);
    table.tensor(nest.result(0))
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
