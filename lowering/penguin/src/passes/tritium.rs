//! `penguin-tritium`: fuses producers and consumers into the loops of a matmul, where the cost model says that it pays.
//!
//! Epilogues go first: an activation between two matmuls is computed once after the first, but once for each block of
//! columns before the second. Then anything may fuse, which joins the two matmuls and the softmax of an attention.
//! The largest tensors go first, since a kernel has room for only so much. It runs after `penguin-fuse-rows`.

use std::cmp::Reverse;

use floe_mlir::{Op, Options, Pass, PassOption, Result};
use itertools::Itertools;

use crate::fusion::{Consumer, CostModel, KernelGraph, KernelId};
use crate::heuristics::MATMUL_FUSION_TOLERANCES;
use crate::kernel::Kernel;
use crate::plan::Machine;

const PLAN: PassOption<usize> =
    PassOption::new("plan", "0", "0 follows the cost model; 1 and up lean to fusing more or less");

pub static PASS: Pass =
    Pass::on_function("penguin-tritium", "Fuse into the loops of matmuls", run).options(&[PLAN.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let plan = options.get(&PLAN)?.min(MATMUL_FUSION_TOLERANCES.len() - 1);
    let mut model = CostModel::new(Machine::of(function)?, MATMUL_FUSION_TOLERANCES[plan]);
    let mut kernels = KernelGraph::read(function);
    let largest_first = kernels.ids().sorted_by_key(|&id| Reverse((result_bytes(&kernels, id), id))).collect_vec();

    model.fuse(&mut kernels, largest_first.clone(), is_matmul_with_epilogues);
    model.fuse_between_matmuls(&mut kernels, largest_first.clone());
    // Twice, since one fusion can make another pay, as the streaming of a softmax does for its scores.
    model.fuse(&mut kernels, largest_first.repeat(2), has_any_matmul);
    model.stage_rows(&mut kernels);
    kernels.write();
    Ok(())
}

fn result_bytes(kernels: &KernelGraph, id: KernelId) -> Option<usize> {
    let ty = kernels.table[kernels.result(id)?].ty();
    Some(ty.element_count() as usize * ty.element().byte_width().unwrap_or(1))
}

pub fn is_matmul_with_epilogues(producer: &Kernel, consumers: &[Consumer]) -> bool {
    producer.has_matmul() && consumers.iter().all(|consumer| consumer.kernel.reductions().next().is_none())
}

fn has_any_matmul(producer: &Kernel, consumers: &[Consumer]) -> bool {
    producer.has_matmul() || consumers.iter().any(|consumer| consumer.kernel.has_matmul())
}
