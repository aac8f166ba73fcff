//! The kernels of a region as `walrus-interleave` sees them: what each keeps busy, holds on the chip and waits for.

use std::ops::Range;

use floe_isa::{Role, Space, TableSet};
use floe_walrus::model::BufferId;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::loads::Loads;
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::Program;

/// The bytes of a partition that are live at each position, in each of [`Memory::SPACES`].
pub struct Pressure([Vec<i64>; 2]);

impl Pressure {
    pub fn of(program: &Program, liveness: &Liveness) -> Self {
        Self(Memory::SPACES.map(|space| {
            let alignment = program.target.alignment(space);
            liveness.in_use(program, space, |buffer| program[buffer].bytes().next_multiple_of(alignment) as i64)
        }))
    }

    pub fn peaks(&self, steps: Range<usize>) -> [i64; 2] {
        self.0.each_ref().map(|in_use| in_use[steps.clone()].iter().copied().max().unwrap_or(0))
    }
}

/// The steps of one inlined call.
pub struct Kernel {
    /// Those that have no place in the new order yet, and their loads.
    pub steps: Range<usize>,
    pub loads: Loads,
    /// Whether nothing may pass it, or run within it.
    pub is_fence: bool,
    /// Whether it has no buffer at an address, and none on the chip that another kernel uses.
    pub is_closed: bool,
    pub needs_a_table: bool,
    /// Of the temporaries in HBM that it is the first to use.
    pub new_bytes: u64,
    pub successors: Vec<usize>,
    pub waiting_for: usize,
}

/// Kernels depend on each other through whole buffers.
pub fn kernels(program: &Program, liveness: &Liveness, region: &Range<usize>) -> Vec<Kernel> {
    let mut kernels: Vec<Kernel> = Vec::new();
    // For each buffer, its last writer and its readers since.
    let mut users = FxHashMap::<BufferId, (Option<usize>, Vec<usize>)>::default();
    for (id, steps) in calls(program, region).into_iter().enumerate() {
        let mut written = FxHashMap::<BufferId, bool>::default();
        let (mut is_fence, mut is_closed, mut needs_a_table) = (false, true, false);
        for &step in &program.steps[steps.clone()] {
            let instruction = program.instruction(step).expect("a region has only instructions");
            is_fence |= instruction.has_side_effects();
            needs_a_table |= TableSet::serving_once_loaded(instruction) != TableSet::ANY;
            for used in program.uses(step) {
                let life = liveness.life(used.buffer);
                let is_own = steps.start <= life.start as usize && life.end as usize <= steps.end;
                is_fence |= program[used.buffer].address.is_some();
                is_closed &= is_own || used.slot.space == Space::Hbm;
                if !is_own || used.slot.space == Space::Hbm {
                    *written.entry(used.buffer).or_default() |= used.role.writes();
                }
            }
        }

        let mut earlier = Vec::new();
        let mut new_bytes = 0;
        for (buffer, writes) in written {
            let is_new = liveness.life(buffer).start as usize >= steps.start && writes;
            new_bytes += if is_new { program[buffer].bytes() } else { 0 };
            let (writer, readers) = users.entry(buffer).or_default();
            earlier.extend(*writer);
            if writes {
                earlier.append(readers);
                *writer = Some(id);
            } else {
                readers.push(id);
            }
        }
        let waiting_for = earlier.into_iter().unique().map(|other| kernels[other].successors.push(id)).count();
        let (loads, successors) = (Loads::of(program, steps.clone()), Vec::new());
        kernels.push(Kernel { steps, loads, is_fence, is_closed, needs_a_table, new_bytes, successors, waiting_for });
    }
    kernels
}

/// Whether a step takes up the accumulators that an earlier one left, which another kernel's steps could reset.
pub fn carries_accumulators(program: &Program) -> bool {
    let mut instructions = program.steps.iter().filter_map(|&step| program.instruction(step));
    instructions.any(|instruction| instruction.accumulators().is_some_and(Role::reads))
}

/// Cuts `region` wherever a step is the first to use a tile of a later call.
fn calls(program: &Program, region: &Range<usize>) -> Vec<Range<usize>> {
    let mut latest = None;
    let starts = region.clone().filter(|&position| {
        let operands = program.operands(program.steps[position]).iter();
        let operands = operands.filter(|operand| program[operand.buffer].space != Space::Hbm);
        let frame = operands.map(|operand| program.notes[operand.buffer.index()].frame).max().or(Some(0));
        let is_later = frame > latest;
        latest = latest.max(frame);
        is_later
    });
    starts.chain([region.end]).tuple_windows().map(|(start, end)| start..end).collect()
}
