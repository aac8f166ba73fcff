//! `penguin-tritium`: fuses producers and consumers into the loops of a matmul, where the cost model says that it pays.
//!
//! Epilogues go first: an activation between two matmuls is computed once after the first, but once for each block of
//! columns before the second. Then anything may fuse, which joins the two matmuls and the softmax of an attention.
//! The largest tensors go first, since a kernel has room for only so much. It runs after `penguin-fuse-rows`.

use std::cmp::Reverse;

use floe_mlir::{Op, Options, Pass, PassOption, Result};
use itertools::Itertools;

use crate::fusion::{Flow, Judge};
use crate::kernel::Kernel;
use crate::plan::Machine;

const PLAN: PassOption<usize> =
    PassOption::new("plan", "0", "0 follows the cost model; 1 and up lean to fusing more or less");

pub static PASS: Pass =
    Pass::on_function("penguin-tritium", "Fuse into the loops of matmuls", run).options(&[PLAN.spec]);

/// For each plan, how many times the cost of two kernels their fusion may be estimated at. The autotuner tries the
/// later ones, since the estimate cannot see how neighbouring kernels overlap.
const TOLERANCES: [f64; 8] = [1.0, 1.15, 0.85, 1.5, 0.7, 2.5, 0.5, 0.0];

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let tolerance = TOLERANCES[options.get(&PLAN)?.min(TOLERANCES.len() - 1)];
    let (mut flow, mut judge) = (Flow::read(function), Judge::new(Machine::of(function)?, tolerance));
    let bytes = |id| {
        flow.result(id)
            .map(|tensor| flow.names[tensor].ty())
            .map(|ty| ty.element_count() as usize * ty.element().byte_width().unwrap_or(1))
    };
    let largest_first = flow.ids().sorted_by_key(|&id| Reverse((bytes(id), id))).collect_vec();
    judge.fuse(&mut flow, largest_first.clone(), |producer, consumers| {
        producer.has_matmul() && consumers.iter().all(|consumer| consumer.is_elementwise())
    });
    let has_matmul = |producer: &Kernel, consumers: &[&Kernel]| {
        producer.has_matmul() || consumers.iter().any(|consumer| consumer.has_matmul())
    };
    // A fusion can make another pay that did not before, as the streaming of a softmax does for its scores.
    judge.fuse(&mut flow, largest_first.repeat(2), has_matmul);
    flow.write();
    Ok(())
}
