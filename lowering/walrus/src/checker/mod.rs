//! Checks that the back end has kept the meaning of an unrolled program.
//!
//! Both programs, before and after, are run on symbols. A byte of memory holds *byte n of the write w*, where `w` names
//! a step and how many marks had been passed when it ran. Steps never cross a mark, so the names are the same in both
//! runs. Loads and stores have no names, and only carry symbols from place to place, so a pass may add, merge and drop
//! them. If every read of a named step sees the same symbols in both runs, then by induction it computes the same
//! values. The results are read at the end, like any operand. So a step may be lost only if nothing reads its writes.
//!
//! A sum in PSUM is named by the sum of the names of its matmuls, since a spilled one is added up in parts.
//!
//! Static loops run all their trips. Control that depends on data follows scripts, which take each loop twice round
//! and together enter every arm. A read that saw unwritten bytes before may see anything after.
//!
//! None of this uses liveness, dependences or any other analysis of the passes, so a fault there cannot hide here.

mod machine;
mod memory;
mod script;
mod transfer;

use std::hash::{DefaultHasher, Hash, Hasher};

use floe_isa::{Instruction, Pattern};
use rustc_hash::{FxHashMap, FxHashSet};

use self::machine::{Event, Machine, Seen};
use self::script::Scripts;
use crate::program::{Program, Step, Use};
use crate::stage::{Failure, Result};

/// Following a transfer takes memory for each of its runs.
const MOST_RUNS_IN_A_ROW: u64 = 64;
/// Each script is a run of both programs.
const MOST_SCRIPTS: u64 = 256;

/// `after` are the same functions as `before`, in the same order.
pub fn check(before: &[Program], after: &[Program]) -> Result<()> {
    for (original, changed) in before.iter().zip(after) {
        // Naming a transfer only makes the check stricter, so it is right for any that no pass has reshaped.
        let named = scattered_transfers(original)
            .intersection(&scattered_transfers(changed))
            .map(|&(serial, _)| serial)
            .collect();
        let scripts = Scripts::of(original);
        for script in 0..scripts.count.min(MOST_SCRIPTS) {
            let mut expected: FxHashMap<Event, (Step, Seen)> = FxHashMap::default();
            let results =
                Machine::new(original, before, original, &named).run(&scripts, script, |event, step, seen| {
                    expected.insert(event, (step, seen));
                    Ok(())
                })?;
            let new_results =
                Machine::new(changed, after, original, &named).run(&scripts, script, |event, step, seen| {
                    let Some((_, expected)) = expected.remove(&event) else {
                        return Err(fault(changed, Some(step), "runs twice, or in another region"));
                    };
                    match expected.iter().zip(&seen).position(|(expected, seen)| expected.is_some() && expected != seen)
                    {
                        Some(operand) => {
                            Err(fault(changed, Some(step), &format!("sees other data in operand {operand}")))
                        }
                        None => Ok(()),
                    }
                })?;
            let must_run = |step| original.instruction(step).is_none_or(Instruction::is_meeting);
            let lost = expected.into_iter().filter(|&(_, (step, _))| must_run(step));
            if let Some((_, (step, _))) = lost.min_by_key(|&(event, _)| event) {
                return Err(fault(original, Some(step), "no longer runs"));
            }
            if let Some(parameter) = results.iter().zip(&new_results).position(|(old, new)| !old.allows(new)) {
                return Err(fault(changed, None, &format!("sees other data in parameter {parameter}")));
            }
        }
    }
    Ok(())
}

/// The serial number and the patterns of each transfer that has too many runs to be worth following.
fn scattered_transfers(program: &Program) -> FxHashSet<(u32, [&Pattern; 2])> {
    let runs = |side: &Use| side.slot.pattern.elements() / side.slot.pattern.contiguous_run(side.slot.space);
    let scattered = |&step: &Step| {
        let [dst, src] = machine::sides(program, step)?;
        let rows = dst.slot.partitions().len().max(src.slot.partitions().len()) as u64;
        if runs(&dst).max(runs(&src)) <= MOST_RUNS_IN_A_ROW * rows {
            return None;
        }
        Some((step.serial, [&dst.slot.pattern, &src.slot.pattern]))
    };
    program.steps.iter().filter_map(scattered).collect()
}

fn name(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

/// Without a step, the fault is in the function's results.
fn fault(program: &Program, step: Option<Step>, what: &str) -> Failure {
    let subject = match step.map(|step| program.instruction(step)) {
        Some(Some(instruction)) => format!("this `{}`", instruction.mnemonic()),
        Some(None) => "this branch or call".to_owned(),
        None => format!("the caller of `@{}`", program.function.name),
    };
    let message = format!("internal error: after scheduling and allocation, {subject} {what}");
    let location = step.map_or(program.function.location, |step| step.location);
    Failure::new(location, message).internal().help("this is a fault in Floe, and not in the program")
}
