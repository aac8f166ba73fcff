//! Moves the loads that open a region down to where their data is needed, since an instruction's place is its priority.
//!
//! Selection hoists a block of weights above the loop that uses it. Left there, it would go before the short loads that
//! the loop's first work is waiting for. Later loads stay: they have earlier work to hide behind, and need the head start.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use floe_isa::Space;
use floe_walrus::model::BufferId;
use rustc_hash::FxHashMap;

use crate::program::{Program, Step};

/// The positions within `region`, with each of those loads just before the first instruction that it may not pass. None
/// lets more than its own bytes of later loads go first, so a short one is never left waiting for long ones.
pub fn with_first_loads_sunk(program: &Program, region: &Range<usize>) -> Vec<u32> {
    let steps = &program.steps[region.clone()];
    let mut order = Vec::with_capacity(steps.len());
    let mut is_placed = vec![false; steps.len()];
    // The loads that have been held back: by what they write, by what they read, and by size.
    let [mut writers, mut readers] = [(); 2].map(|()| FxHashMap::<Option<BufferId>, Vec<u32>>::default());
    let mut shortest = BinaryHeap::<Reverse<(u64, u32)>>::new();
    // Buffers with addresses may overlap, so they count as one.
    let key = |buffer: BufferId| program[buffer].address.is_none().then_some(buffer);

    let (mut due, mut has_begun, mut later_bytes) = (Vec::new(), false, 0);
    for (position, &step) in (0..).zip(steps) {
        let loaded = loaded_bytes(program, step);
        let held = loaded.filter(|_| !has_begun);
        for used in program.uses(step) {
            due.extend(writers.remove(&key(used.buffer)).into_iter().flatten());
            if used.role.writes() {
                due.extend(readers.remove(&key(used.buffer)).into_iter().flatten());
            }
        }
        later_bytes += loaded.filter(|_| has_begun).unwrap_or(0);
        while let Some(&Reverse((_, at))) = shortest.peek().filter(|&&Reverse((bytes, _))| bytes < later_bytes) {
            due.push(at);
            shortest.pop();
        }
        has_begun |= held.is_none() && !due.is_empty();
        due.sort_unstable();
        due.extend(held.is_none().then_some(position));
        order.extend(due.drain(..).filter(|&at| !std::mem::replace(&mut is_placed[at as usize], true)));

        let Some(bytes) = held else { continue };
        shortest.push(Reverse((bytes, position)));
        for used in program.uses(step) {
            let users = if used.role.writes() { &mut writers } else { &mut readers };
            users.entry(key(used.buffer)).or_default().push(position);
        }
    }
    order.extend((0..steps.len() as u32).filter(|&at| !is_placed[at as usize]));
    order
}

/// The size of the buffer that `step` fills, if it is a plain load.
fn loaded_bytes(program: &Program, step: Step) -> Option<u64> {
    program.instruction(step).filter(|it| it.is_dma() && !it.has_side_effects())?;
    let space = |writes: bool| if writes { Space::Sbuf } else { Space::Hbm };
    let is_load = program.uses(step).all(|used| used.slot.space == space(used.role.writes()));
    program.uses(step).find(|used| is_load && used.role.writes()).map(|used| program[used.buffer].bytes())
}
