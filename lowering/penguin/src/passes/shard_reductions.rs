//! `penguin-shard-reductions`: gives each of two cores half of a reduction's axis, where that beats dividing its results.
//!
//! The kernel becomes two. The first has a new outermost axis of two steps, which `penguin-block` can shard like any
//! other, and the second combines the partial results and does all that came after. It runs last in the middle end,
//! since fusion would join the two again. On one core it does nothing.

use floe_mlir::{Op, Options, Pass, Result};

use super::decompose::replace_by_parts;
use crate::heuristics::SPLIT_REDUCTION_TOLERANCE;
use crate::ir::{self, ValueTable};
use crate::kernel::TensorId;
use crate::plan::{ALWAYS_SHARD, Machine};
use crate::planner::{Effort, Planner};
use crate::reason::Scores;
use crate::remarks::{self, Subject};

pub static PASS: Pass = Pass::on_function("penguin-shard-reductions", "Divide long reductions between two cores", run)
    .options(&[ALWAYS_SHARD.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let machine = Machine::with_options(function, options)?;
    if machine.cores == 1 {
        return Ok(());
    }
    let context = function.context();
    let mut table = ValueTable::new(context);
    let mut planner = Planner::new(machine, Effort::Quick);
    // Consumers go first, so that no tensor is replaced after it was numbered.
    for op in ir::tensor_ops(function).into_iter().rev() {
        let Some(whole) = table.rewritable(op) else { continue };
        let Some(split) = whole.halved_reduction() else { continue };

        // The partial results have no op yet, so they take a number that no tensor has.
        let partials = TensorId(table.tensors().count() as u32);
        let times = planner.times([&whole, &split.first.canonical(), &split.second(partials).canonical()]);
        let [whole_ns, first_ns, second_ns] = times[..] else { unreachable!("each kernel has a time") };
        let scores = Scores {
            before_ns: whole_ns,
            after_ns: first_ns + machine.target.stalls.core_barrier_ns + second_ns,
            limit_ns: SPLIT_REDUCTION_TOLERANCE * whole_ns,
        };

        let pays = scores.after_ns < scores.limit_ns;
        if context.wants_remarks() {
            remarks::split_reduction(Subject::of_kernel(op, &whole, &table), pays, scores).remark(context);
        }
        if pays {
            replace_by_parts(op, &split, &mut table);
        }
    }
    Ok(())
}
