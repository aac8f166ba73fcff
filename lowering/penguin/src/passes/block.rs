//! `penguin-block`: chooses each kernel's lanes, block sizes, loop order and shard axis, and records them on its ops.
//!
//! Blocks decide what is reused and what is hoisted, and leave room for the second copies with which the back end
//! pipelines the loops. It runs after fusion. A kernel that has a plan already keeps it.

use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::plan::{BLOCKS, has_any_part};
use itertools::{Itertools, izip};

use crate::ir::{self, Names};
use crate::plan::neighbours::{self, Candidate};
use crate::plan::{ALWAYS_SHARD, Effort, Machine, Planner};

pub static PASS: Pass =
    Pass::on_function("penguin-block", "Block loop nests for reuse", run).options(&[ALWAYS_SHARD.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    plan_kernels(function, Machine::with_options(function, options)?, Effort::Thorough).map(drop)
}

/// Plans every kernel that has no plan, and returns the nests and updates that are left without one.
pub fn plan_kernels(function: Op<'_>, machine: Machine, effort: Effort) -> Result<Vec<Op<'_>>> {
    let mut names = Names::new(function.context());
    let (mut kernels, mut refused) = (Vec::new(), Vec::new());
    for op in ir::tensor_ops(function).into_iter().filter(|&op| ir::computes(op)) {
        match names.read(op) {
            Some(reading) if reading.plan()?.is_some() => {}
            Some(reading) => kernels.push((op, reading.kernel.canonical())),
            None => refused.push(op),
        }
    }

    let ways = Planner::new(machine, effort).ways(kernels.iter().map(|entry| &entry.1));
    let candidates = kernels.iter().zip(&ways).map(|((op, kernel), ways)| Candidate {
        kernel,
        results: op.results().map(|result| names.tensor(result)).collect(),
        is_in_control: op.parent() != Some(function),
        ways,
    });
    let picks = neighbours::agree(&candidates.collect_vec(), machine.target);
    // Consumers go first, while the tensors that they name are still there.
    for ((op, kernel), ways, pick) in izip!(kernels, &ways, picks).rev() {
        match ways.get(pick) {
            Some(choice) => {
                if has_any_part(op) {
                    let warning = op.error("has only part of a plan, which is ignored");
                    warning.help(format!("a plan needs `{BLOCKS}` on its outermost op")).warn(op.context());
                }
                names.replace(op, &kernel.with_axes(choice.change), Some(&choice.plan));
            }
            None => refused.push(op),
        }
    }
    Ok(refused)
}
