//! Merges the steps of a host and of its guests into one order.

use std::ops::Range;

use floe_isa::Space;
use itertools::Itertools;

use super::loads::work_of;
use crate::heuristics::{MOST_COMPARED_TRANSFERS, PRODUCER_LEAD};
use crate::program::Program;
use crate::scheduling::Time;

/// Both get through their work at the same pace. Neither may depend on the other.
pub fn evenly(program: &Program, host: Range<usize>, guests: Vec<usize>) -> Vec<usize> {
    dealt(program, host, guests, Vec::new())
}

/// As [`evenly`], but `producer` starts ahead by as much as the `host` that follows it needs. They share only HBM.
pub fn ahead(program: &Program, host: Range<usize>, producer: Range<usize>) -> Vec<usize> {
    let deadlines = deadlines(program, &producer, &host);
    dealt(program, host, producer.collect(), deadlines)
}

fn dealt(program: &Program, host: Range<usize>, guests: Vec<usize>, deadlines: Vec<usize>) -> Vec<usize> {
    let (own, theirs) = (progress(program, host.clone()), progress(program, guests.iter().copied()));
    let lateness = theirs.iter().zip(deadlines).map(|(at, deadline)| at - own[deadline] + PRODUCER_LEAD);
    let lead = lateness.fold(0.0, f64::max);
    let guests = theirs.into_iter().map(|at| at - lead).zip(guests);
    own.into_iter().zip(host).merge_by(guests, |a, b| a.0 <= b.0).map(|(_, position)| position).collect()
}

/// The share of all their work that comes before each of `positions`.
fn progress(program: &Program, positions: impl Iterator<Item = usize> + Clone) -> Vec<f64> {
    let work = positions.map(|position| work_of(program, program.steps[position]).1 + 1);
    let total = work.clone().sum::<Time>();
    work.scan(0, |done, work| Some(std::mem::replace(done, *done + work) as f64 / total as f64)).collect()
}

/// For each step of `earlier`, up to the last that `later` depends on: the step of `later` that it must precede.
fn deadlines(program: &Program, earlier: &Range<usize>, later: &Range<usize>) -> Vec<usize> {
    let transfers = |steps: &Range<usize>| {
        let steps = program.steps[steps.clone()].iter().enumerate();
        let uses = steps.flat_map(|(at, &step)| program.uses(step).map(move |used| (at, used)));
        uses.filter(|(_, used)| used.slot.space == Space::Hbm)
    };
    let by_buffer = transfers(earlier).map(|(at, used)| (used.buffer, (at, used.role, program.footprint(used))));
    let by_buffer = by_buffer.into_group_map();

    let mut deadlines = Vec::new();
    for (deadline, used) in transfers(later) {
        let Some(others) = by_buffer.get(&used.buffer) else { continue };
        let pending = &others[others.partition_point(|&(at, ..)| at < deadlines.len())..];
        let bytes = program.footprint(used);
        let last_conflict = pending.iter().rfind(|(_, role, theirs)| {
            pending.len() > MOST_COMPARED_TRANSFERS || (used.role.writes() || role.writes()) && theirs.overlaps(&bytes)
        });
        if let Some(&(at, ..)) = last_conflict {
            deadlines.resize(at + 1, deadline);
        }
    }
    deadlines
}
