//! `penguin-decompose`: rewrites what would leave the engines idle as kernels that keep them busy.
//!
//! - A scatter-add of floats, whose rows may meet, becomes matmuls with a one-hot matrix.
//! - A long reduction with few results is split in two, so that the first part has work for every partition.
//! - A scan that no instruction can carry takes log₂ n steps, each combining elements twice as far apart.
//!
//! It runs before fusion, which then treats these kernels as any others.

use floe_isa::DType;
use floe_mlir::{Builder, Mapping, Op, Options, Pass, Result, Value};
use floe_penguin::{Build, Index, ScanOp, Store, UpdateOp};
use itertools::Itertools;

use crate::ir::{self, Names};
use crate::kernel::{BOOL, Kernel, ScatterAdd, SplitReduction, TensorId};
use crate::plan::Machine;

pub static PASS: Pass = Pass::on_function("penguin-decompose", "Rewrite scatter-adds, long reductions and scans", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let (mut names, machine) = (Names::new(function.context()), Machine::of(function)?);
    // Consumers go first, so that no tensor is replaced after it was named.
    for op in ir::tensor_ops(function).into_iter().rev().filter(|&op| ir::computes(op)) {
        if let Some(scan) = ScanOp::cast(op) {
            if names.read_scan(op).is_none() && names.has_engine_combiner(scan) {
                scan_by_doubling(scan);
            }
        } else if let Some(kernel) = names.rewritable(op) {
            if let Some(update) = UpdateOp::cast(op) {
                replace_scatter_add(update, &kernel, machine, &mut names);
            } else if let Some(split) = kernel.split_reduction(machine.target.partitions.into()) {
                replace_by_parts(op, &split, &mut names);
            }
        }
    }
    Ok(())
}

fn replace_scatter_add<'c>(update: UpdateOp<'c>, kernel: &Kernel, machine: Machine, names: &mut Names<'c>) {
    let Some(scatter) = ScatterAdd::of(kernel) else { return };
    let dest = names.tensor(update.dest());
    if machine.vector_offsets
        && scatter.has_few_updates()
        && let Some(grouped) = scatter.by_update(dest)
    {
        let sums = insert_before(*update, &grouped.sums, scatter.dtype(), names);
        let repeats = insert_before(*update, &grouped.repeats, BOOL, names);
        names.replace(*update, &scatter.storing(sums, repeats), None);
    } else if let Some(table) = scatter.by_slice(dest) {
        names.replace(*update, &table, None);
    }
}

pub fn replace_by_parts<'c>(op: Op<'c>, split: &SplitReduction, names: &mut Names<'c>) {
    let partials = insert_before(op, &split.first, split.dtype(), names);
    names.replace(op, &split.second(partials), None);
}

fn insert_before<'c>(op: Op<'c>, kernel: &Kernel, dtype: DType, names: &mut Names<'c>) -> TensorId {
    let nest = names.nest(Builder::before(op), &[ir::scalar_type(op.context(), dtype)], kernel, None);
    names.tensor(nest.result(0))
}

fn scan_by_doubling<'c>(scan: ScanOp<'c>) {
    let (b, dimension, shape) = (Builder::before(*scan), scan.dimension() as usize, scan.operand(0).ty().shape());
    let distances = std::iter::successors(Some(1), |distance| Some(distance * 2))
        .take_while(|&distance| distance < shape[dimension]);
    let results = distances.fold(scan.inputs(), |tensors, distance| {
        let mut extents = shape.clone();
        extents[dimension] -= distance;
        let step = |(position, &tensor): (usize, &Value<'c>)| {
            let update = b.update(tensor, &extents, |b, axes| {
                let shifted = |by: i64| {
                    axes.iter()
                        .enumerate()
                        .map(|(n, &axis)| Index::from(axis) + if n == dimension { by } else { 0 })
                        .collect_vec()
                };
                let [earlier, later] = if scan.reverse() { [distance, 0] } else { [0, distance] }.map(shifted);
                let operands =
                    [&earlier, &later].into_iter().flat_map(|at| tensors.iter().map(|&tensor| b.load(tensor, at)));
                let mut mapping: Mapping = scan.combiner().block().arguments().zip(operands.collect_vec()).collect();
                Store {
                    value: b.clone_body(scan.combiner().block(), &mut mapping)[position],
                    indices: later,
                    mask: None,
                }
            });
            update.with_unique(true).result()
        };
        tensors.iter().enumerate().map(step).collect()
    });
    scan.replace_with(results);
}
