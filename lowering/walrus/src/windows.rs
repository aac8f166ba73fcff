//! Cuts long regions into *windows*, which are worked on one by one or in parallel.
//!
//! Nothing overlaps across a cut, so cuts are few, and are made where the fewest buffers are live on the chip. Between
//! two kernels none is, and then allocation too falls into independent parts there. A place between a
//! collective and the work that hides it counts as worse than any other.

use std::ops::Range;

use floe_isa::Space;
use rustc_hash::FxHashMap;

use crate::heuristics::{LONGEST_WINDOW, SHORTEST_WINDOW};
use crate::liveness::Liveness;
use crate::program::Program;

/// More than the buffers that are ever live on the chip.
const IN_FLIGHT: i32 = 1 << 12;

pub fn windows(program: &Program, liveness: &Liveness) -> Vec<Range<usize>> {
    let mut windows = Vec::new();
    let mut crossing = None;
    for mut region in program.regions() {
        while region.len() > 2 * SHORTEST_WINDOW {
            let crossing = crossing.get_or_insert_with(|| count_crossing(program, liveness));
            let places =
                region.start + SHORTEST_WINDOW..(region.start + LONGEST_WINDOW).min(region.end - SHORTEST_WINDOW);
            let cut = places.min_by_key(|&place| crossing[place]).expect("there is a place to cut");
            windows.push(region.start..cut);
            region.start = cut;
        }
        windows.push(region);
    }
    windows
}

/// For each position, the on-chip buffers that are live both there and just before.
fn count_crossing(program: &Program, liveness: &Liveness) -> Vec<i32> {
    let mut crossing = vec![0; program.steps.len() + 1];
    for life in
        liveness.used().filter(|&buffer| program[buffer].space != Space::Hbm).map(|buffer| liveness.life(buffer))
    {
        crossing[life.start as usize + 1] += 1;
        crossing[life.end as usize] -= 1;
    }
    for flight in flights(program) {
        crossing[flight.start + 1] += IN_FLIGHT;
        crossing[flight.end] -= IN_FLIGHT;
    }
    for position in 1..crossing.len() {
        crossing[position] += crossing[position - 1];
    }
    crossing
}

/// For each operand of a collective, the steps from the first that writes it to the collective, or from there to the
/// last that reads it.
fn flights(program: &Program) -> Vec<Range<usize>> {
    let is_collective = |step| program.instruction(step).is_some_and(|instruction| instruction.is_collective());
    let collectives = program.steps.iter().filter(|&&step| is_collective(step));
    // For each of their buffers: its steps since it was last written after a read, and whether it has been read since.
    let mut lives =
        FxHashMap::from_iter(collectives.flat_map(|&step| program.uses(step)).map(|used| (used.buffer, None)));
    let mut flights = Vec::new();
    for (position, &step) in program.steps.iter().enumerate().take(if lives.is_empty() { 0 } else { usize::MAX }) {
        for used in program.uses(step) {
            let Some(life) = lives.get_mut(&used.buffer) else { continue };
            let is_write = !used.role.reads();
            flights.extend(life.take_if(|&mut (_, is_read)| is_read && is_write).map(|(steps, _)| steps));
            let (steps, is_read) = life.get_or_insert((position..position, false));
            (steps.end, *is_read) = (position + 1, !is_write);
        }
    }
    flights.extend(lives.into_values().flatten().map(|(steps, _)| steps));
    flights
}
