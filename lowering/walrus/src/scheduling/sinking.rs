//! Moves the loads that open a region down to where their data is needed, since an instruction's place is its priority.
//!
//! Selection hoists a block of weights above the loop that uses it. Left there, it would go before the short loads that
//! the loop's first work is waiting for. Later loads stay: they have earlier work to hide behind, and need the head start.

use std::ops::Range;

use floe_isa::Space;
use floe_walrus::model::BufferId;
use rustc_hash::FxHashMap;

use crate::program::{Program, Step};

/// The positions within `region`, with each of those loads just before the first instruction that it may not pass.
pub fn with_first_loads_sunk(program: &Program, region: &Range<usize>) -> Vec<u32> {
    let steps = &program.steps[region.clone()];
    let mut order = Vec::with_capacity(steps.len());
    let mut is_placed = vec![false; steps.len()];
    // The loads that have been held back, by what they write and by what they read.
    let [mut writers, mut readers] = [(); 2].map(|()| FxHashMap::<Option<BufferId>, Vec<u32>>::default());
    // Buffers with addresses may overlap, so they count as one.
    let key = |buffer: BufferId| program[buffer].address.is_none().then_some(buffer);

    let (mut due, mut has_begun) = (Vec::new(), false);
    for (position, &step) in (0..).zip(steps) {
        let is_held = !has_begun && is_load(program, step);
        for used in program.uses(step) {
            due.extend(writers.remove(&key(used.buffer)).into_iter().flatten());
            if used.role.writes() {
                due.extend(readers.remove(&key(used.buffer)).into_iter().flatten());
            }
        }
        has_begun |= !is_held && !due.is_empty();
        due.sort_unstable();
        due.extend((!is_held).then_some(position));
        order.extend(due.drain(..).filter(|&at| !std::mem::replace(&mut is_placed[at as usize], true)));
        for used in program.uses(step).filter(|_| is_held) {
            if used.role.writes() { &mut writers } else { &mut readers }
                .entry(key(used.buffer))
                .or_default()
                .push(position);
        }
    }
    order.extend((0..steps.len() as u32).filter(|&at| !is_placed[at as usize]));
    order
}

fn is_load(program: &Program, step: Step) -> bool {
    let is_plain = program.instruction(step).is_some_and(|it| it.is_dma() && !it.has_side_effects());
    is_plain
        && program.uses(step).all(|used| used.slot.space == if used.role.writes() { Space::Sbuf } else { Space::Hbm })
}
