//! Checks that scheduling, allocation and spilling have kept the meaning of a program.
//!
//! Both programs, before and after, are run on symbols. A byte of memory holds *byte n of the write w*, where `w` names
//! a step and how many marks had been passed when it ran. Steps never cross a mark, so the names are the same in both
//! runs. The steps that allocation adds only carry symbols from place to place. If every step runs in both, and every
//! read sees the same symbols in both, then by induction every step computes the same values. The results are read at
//! the end, like any operand.
//!
//! A sum in PSUM is named by the sum of the names of its matmuls, since a spilled one is added up in parts.
//!
//! Static loops run all their trips. Control that depends on data follows two scripts, which take each loop twice round
//! and each choice both ways. A read that saw unwritten bytes before may see anything after.
//!
//! None of this uses liveness, dependences or any other analysis of the passes, so a fault there cannot hide here.

mod machine;
mod memory;

use rustc_hash::FxHashMap;

use self::machine::{Event, Machine, Seen};
use crate::program::{Action, Program, Step};
use crate::stage::{Failure, Result};

/// `after` are the same functions as `before`, in the same order.
pub fn check(before: &[Program], after: &[Program]) -> Result<()> {
    for (original, changed) in before.iter().zip(after) {
        let depends_on_data = original.steps.iter().any(|&step| matches!(original.form(step).action, Action::If(_)));
        for script in [false, true].into_iter().take(1 + usize::from(depends_on_data)) {
            let mut expected: FxHashMap<Event, (Option<Step>, Seen)> = FxHashMap::default();
            Machine::new(original, before, original).run(script, |event, step, seen| {
                expected.insert(event, (step, seen));
                Ok(())
            })?;
            Machine::new(changed, after, original).run(script, |event, step, seen| {
                let Some((_, expected)) = expected.remove(&event) else {
                    return Err(fault(changed, step, "runs twice, or in another region"));
                };
                match expected.iter().zip(&seen).position(|(expected, seen)| expected.is_some() && expected != seen) {
                    Some(operand) => Err(fault(changed, step, &format!("sees other data in operand {operand}"))),
                    None => Ok(()),
                }
            })?;
            if let Some((_, (step, _))) = expected.into_iter().min_by_key(|&(event, _)| event) {
                return Err(fault(original, step, "no longer runs"));
            }
        }
    }
    Ok(())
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
    Failure::new(location, message).help("this is a fault in Floe, and not in the program")
}
