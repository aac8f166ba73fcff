//! Plane 4: kept loops, then `--smt-allocation`, then the refusal of several cores, then the allocator.

use super::journal::{Journal, RemarkKind, pick};
use crate::{Allocator, Backend, BackendLevel, flags::Setting};

pub fn resolve(journal: &Journal, cores: u32) -> Result<Backend, String> {
    let level = level(journal);
    let asked = journal.last(pick!(Setting::Allocator(allocator) => allocator));

    let single_core = match level {
        _ if asked.is_some_and(|asked| asked.value == Allocator::LinearScan) => Some("the lsa allocator".to_owned()),
        BackendLevel::InOrder | BackendLevel::PlainLoops => Some(format!("walrus's level {level}")),
        _ => None,
    };
    if let Some(culprit) = single_core.filter(|_| cores > 1) {
        return Err(format!("{culprit} compiles for one core, but the program is to run on {cores} cores"));
    }

    let allocator = match (level.only_allocator(), asked) {
        (Some(only), Some(asked)) if asked.value != only => {
            journal.remark(RemarkKind::Warning, asked.flag, &format!("level {level} has only the {only} allocator"));
            only
        }
        (Some(only), _) => only,
        (None, _) => journal.decide("walrus.allocator", asked).unwrap_or(Allocator::Coloring),
    };
    let limit = journal.last(pick!(Setting::InstructionLimit(limit) => limit));
    let keep = journal.last(pick!(Setting::KeepTransfers => ()));
    let keeps_anyway = matches!(level, BackendLevel::InOrder | BackendLevel::PlainLoops);
    journal.ignore(keep.filter(|_| keeps_anyway), &format!("level {level} leaves every transfer as it is"));
    let keeps_transfers = journal.decide("walrus.keep_transfers", keep).is_some();
    Ok(Backend {
        level,
        allocator,
        keeps_transfers,
        instruction_limit: journal.decide("walrus.instruction_limit", limit),
    })
}

fn level(journal: &Journal) -> BackendLevel {
    const KEY: &str = "walrus.opt_level";
    let smt = journal.decide(KEY, journal.last(pick!(Setting::SmtAllocation => ())));
    let forced = smt.map(|()| "--smt-allocation forces level 7");
    let asked = journal.decide(KEY, journal.unless(forced, journal.last(pick!(Setting::BackendLevel(level) => level))));
    let loops = journal.decide(KEY, journal.unless(forced, journal.last(pick!(Setting::LoopsInBackend => ()))));
    match (smt, loops, asked.unwrap_or(BackendLevel::DEFAULT)) {
        (Some(()), ..) => BackendLevel::PerSpace,
        (None, Some(()), BackendLevel::Primary2) => BackendLevel::Loops,
        (None, Some(()), _) => BackendLevel::PlainLoops,
        (None, None, level) => level,
    }
}
