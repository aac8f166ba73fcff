//! `penguin-block`: chooses each kernel's lanes, block sizes, loop order and shard axis, and records them on its ops.
//!
//! Blocks decide what is reused and what is hoisted, and leave room for the second copies with which the back end
//! pipelines the loops. It runs after fusion. A kernel that has a plan already keeps it.

use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::plan::{BLOCKS, keep_if_whole};
use itertools::Itertools;

use crate::ir::{self, ValueTable};
use crate::kernel::Kernel;
use crate::plan::{ALWAYS_SHARD, FOR_NKI, Machine};
use crate::planner::affinity::{self, Candidate};
use crate::planner::residency::{Residents, Wishes};
use crate::planner::{Effort, Planner};
use crate::reason::Fallback;
use crate::remarks::{self, Subject};

pub static PASS: Pass =
    Pass::on_function("penguin-block", "Block loop nests for reuse", run).options(&[ALWAYS_SHARD.spec, FOR_NKI.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    if function.context().wants_remarks() {
        for op in ir::tensor_ops(function).into_iter().filter(|&op| BLOCKS.is_on(op)) {
            remarks::own_plan(Subject::of_op(op)).remark(op.context());
        }
    }
    let machine = Machine { is_for_nki: options.get(&FOR_NKI)?, ..Machine::with_options(function, options)? };
    // What is left without a plan is for `penguin-tile` to report.
    plan_kernels(function, machine, Effort::Thorough).map(drop)
}

/// An op that has no plan, and why.
pub struct Unplanned<'c> {
    pub op: Op<'c>,
    pub reason: Fallback,
}

/// Plans every kernel that has no plan, and returns the ops that are left without one.
pub fn plan_kernels<'c>(function: Op<'c>, machine: Machine, effort: Effort) -> Result<Vec<Unplanned<'c>>> {
    // Read the kernels.
    let mut table = ValueTable::new(function.context());
    let mut unplanned = Vec::new();
    let mut kernels: Vec<(Op, Kernel)> = Vec::new();
    for op in ir::tensor_ops(function).into_iter().filter(|&op| ir::computes(op)) {
        match table.read(op) {
            Ok(reading) if reading.plan()?.is_some() => {}
            Ok(reading) => kernels.push((op, reading.kernel.canonical())),
            Err(reason) => unplanned.push(Unplanned { op, reason }),
        }
    }

    // Search for each one's best plans.
    let mut planner = Planner::new(Machine { runs_one_kernel: kernels.len() == 1, ..machine }, effort);
    let mut all_findings = planner.search(kernels.iter().map(|(_, kernel)| kernel)).into_iter().cloned().collect_vec();
    if effort == Effort::Thorough {
        let results_of = |(op, _): &(Op<'c>, Kernel)| op.results().map(|result| table.tensor(result)).collect_vec();
        let results = kernels.iter().map(results_of).collect_vec();
        let (mut wishes, mut residents) = (Wishes::default(), Residents::default());
        for at in (0..kernels.len()).rev() {
            wishes.grant(&kernels[at].1, &results[at], &mut all_findings[at], &mut planner);
        }
        for at in 0..kernels.len() {
            residents.follow(&kernels[at].1, &results[at], &mut all_findings[at], &mut planner);
        }
    }
    let mut planned = Vec::new();
    let mut candidates = Vec::new();
    for (&(op, ref kernel), findings) in kernels.iter().zip(&all_findings) {
        match &findings.choices {
            Ok(choices) => {
                let results = op.results().map(|result| table.tensor(result)).collect();
                candidates.push(Candidate { kernel, results, is_in_control: op.parent() != Some(function), choices });
                planned.push((op, findings));
            }
            Err(reason) => unplanned.push(Unplanned { op, reason: Fallback::NoPlan(*reason) }),
        }
    }

    // Pick among those, so that neighbouring kernels divide their tensors alike.
    let picks = affinity::pick(&candidates, machine);
    let mut rewrites = Vec::new();
    let wants_remarks = function.context().wants_remarks();
    for ((op, findings), candidate, pick) in itertools::izip!(planned, &candidates, picks) {
        let choice = &candidate.choices[pick];
        keep_if_whole(op);
        if wants_remarks {
            let subject = Subject::of_kernel(op, candidate.kernel, &table);
            remarks::plan(subject, choice, &findings.trials).remark(op.context());
        }
        rewrites.push((op, candidate.kernel, choice));
    }

    // Consumers go first, while the tensors that they refer to are still there.
    for (op, kernel, choice) in rewrites.into_iter().rev() {
        table.replace(op, &kernel.with_axes(choice.change), Some(&choice.plan));
    }
    Ok(unplanned)
}
