//! `penguin-shard-reductions`: gives each of two cores half of a reduction's axis, where that beats dividing its results.
//!
//! The kernel becomes two. The first has a new outermost axis of two steps, which `penguin-block` can shard like any
//! other, and the second combines the partial results and does all that came after. It runs last in the middle end,
//! since fusion would join the two again. On one core it does nothing.

use floe_mlir::{Op, Options, Pass, Result};

use super::decompose::replace_by_parts;
use crate::ir::{self, Names};
use crate::kernel::TensorId;
use crate::plan::neighbours::MEETING_NS;
use crate::plan::{ALWAYS_SHARD, Effort, Machine, Planner};

pub static PASS: Pass = Pass::on_function("penguin-shard-reductions", "Divide long reductions between two cores", run)
    .options(&[ALWAYS_SHARD.spec]);

/// A change must gain more than the cost model is likely to be out by.
const TOLERANCE: f64 = 0.92;

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let (mut names, machine) = (Names::new(function.context()), Machine::with_options(function, options)?);
    let mut planner = Planner::new(machine, Effort::Quick);
    // Consumers go first, so that no tensor is replaced after it was named.
    for op in ir::tensor_ops(function).into_iter().rev().filter(|&op| machine.cores > 1 && ir::computes(op)) {
        let Some((split, whole)) = names.rewritable(op).and_then(|whole| Some((whole.halved_reduction()?, whole)))
        else {
            continue;
        };
        let unnamed = TensorId(names.tensors().count() as u32);
        if let [whole, first, second] =
            planner.times([&whole, &split.first.canonical(), &split.second(unnamed).canonical()])[..]
            && first + MEETING_NS + second < TOLERANCE * whole
        {
            replace_by_parts(op, &split, &mut names);
        }
    }
    Ok(())
}
