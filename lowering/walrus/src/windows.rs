//! Cuts long regions into *windows*, which are worked on one by one or in parallel.
//!
//! Nothing overlaps across a cut, so cuts are few, and are made where the fewest buffers are live on the chip. Between
//! two kernels none is, and then allocation too falls into independent parts there.

use std::ops::Range;

use floe_isa::Space;

use crate::heuristics::{LONGEST_WINDOW, SHORTEST_WINDOW};
use crate::liveness::Liveness;
use crate::program::Program;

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
    for position in 1..crossing.len() {
        crossing[position] += crossing[position - 1];
    }
    crossing
}
