//! `penguin-block`: chooses each kernel's lanes, block sizes and loop order, and records them on its ops.
//!
//! Blocks decide what is reused and what is hoisted, and leave room for the second copies with which the back end
//! pipelines the loops. It runs after fusion. A kernel that has a plan already keeps it.

use floe_mlir::{Op, Options, Pass, Result};

use crate::ir::{self, Names};
use crate::plan::{Effort, Machine, Planner};

pub static PASS: Pass = Pass::on_function("penguin-block", "Block loop nests for reuse", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    plan_kernels(function, Effort::Thorough).map(drop)
}

/// Plans every kernel that has no plan, and returns the nests and updates that are left without one.
pub fn plan_kernels(function: Op<'_>, effort: Effort) -> Result<Vec<Op<'_>>> {
    let mut names = Names::new(function.context());
    let (mut kernels, mut refused) = (Vec::new(), Vec::new());
    for op in ir::tensor_ops(function).into_iter().filter(|&op| ir::computes(op)) {
        match names.read(op) {
            Some(reading) if reading.plan()?.is_some() => {}
            Some(reading) => kernels.push((op, reading.kernel.canonical())),
            None => refused.push(op),
        }
    }
    let choices = Planner::new(Machine::of(function)?, effort).choose(kernels.iter().map(|entry| &entry.1));
    // Consumers go first, while the tensors that they name are still there.
    for ((op, kernel), choice) in kernels.into_iter().zip(choices).rev() {
        match choice {
            Some(choice) => names.replace(op, &kernel.with_axes(choice.change), Some(&choice.plan)),
            None => refused.push(op),
        }
    }
    Ok(refused)
}
