//! Gives every HBM buffer an address, reusing the space of temporaries that are dead.
//!
//! Parameters, constants and buffers that have addresses keep their space for the whole program. Reuse makes the new
//! buffer's writes wait for the old one's reads, so space rests for a while first, unless nothing else is left.
//! This runs last, since allocating SBUF adds spill slots, and scheduling is freer while tensors have no addresses.
//!
//! The temporaries of a function that is compiled on its own lie below those of its callers. Its parameters get no
//! address, as each call gives them one. Nor do a second core's, which take the first's.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use floe_isa::{Space, Target};
use floe_walrus::model::{Buffer, BufferId, Role};

use crate::allocation::heap::Heap;
use crate::liveness::Liveness;
use crate::program::{Action, Program};
use crate::settling::Settling;
use crate::stage::{Failure, Result, Settings, stage};

stage!("walrus-allocate-hbm", "Place HBM buffers, reusing the space of dead ones", Arranges, OnAll(run));

const REST_NS: f64 = 50_000.0;
/// How many buffers an error lists.
const LARGEST_LISTED: usize = 3;

fn run(programs: &mut [Program], _: &Settings) -> Result<()> {
    let lives: Vec<Liveness> = programs.iter().map(Liveness::of).collect();
    let mut heap = free_space(programs);
    for (program, liveness) in programs.iter_mut().zip(&lives).rev() {
        for buffer in program.buffer_ids() {
            if is_permanent(program, liveness, buffer) && program[buffer].address.is_none() {
                let address = heap.take(size(program.target, &program[buffer]));
                program[buffer].address = Some(address.ok_or_else(|| out_of_memory(program, liveness, buffer))?);
            }
        }
    }
    // Where the temporaries of each function end, and those of all that it calls.
    let mut tops: Vec<(String, u64)> = Vec::new();
    for (program, liveness) in programs.iter_mut().zip(&lives) {
        let top_of = |&step| match &program.form(step).action {
            Action::Call(callee, _) => tops.iter().find(|(name, _)| name == callee).map(|&(_, top)| top),
            _ => None,
        };
        let floor = program.steps.iter().filter_map(top_of).max().unwrap_or(0);
        let top = place_temporaries(program, liveness, heap.above(floor))?;
        tops.push((program.function.name.clone(), top.max(floor)));
    }
    Ok(())
}

fn size(target: &Target, buffer: &Buffer) -> u64 {
    buffer.bytes().max(1).checked_next_multiple_of(target.alignment(Space::Hbm)).unwrap_or(u64::MAX)
}

fn is_permanent(program: &Program, liveness: &Liveness, buffer: BufferId) -> bool {
    match program[buffer].role {
        Role::Input | Role::Output => program.function.public && program.function.core == 0,
        Role::Constant(_) => !liveness.life(buffer).is_empty(),
        Role::Temporary | Role::Spill => false,
    }
}

/// All of HBM but the buffers that have addresses.
fn free_space(programs: &[Program]) -> Heap {
    let target = programs[0].target;
    let (alignment, capacity) = (target.alignment(Space::Hbm), target.capacity(Space::Hbm));
    let buffers =
        programs.iter().flat_map(|program| &program.function.buffers).filter(|buffer| buffer.space == Space::Hbm);
    let placed = buffers.filter_map(|buffer| Some((buffer.address?, buffer.bytes())));
    let mut taken: Vec<(u64, u64)> = placed.chain([(capacity, 0)]).collect();
    taken.sort_unstable();
    let (mut heap, mut free_from) = (Heap::default(), 0);
    for (address, bytes) in taken {
        heap.release(free_from..address.min(capacity));
        free_from = free_from.max((address + bytes).next_multiple_of(alignment));
    }
    heap
}

/// The space of a temporary, until it is given back.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Held {
    rested: u32,
    died: u32,
    address: u64,
    size: u64,
}

/// Returns where the highest one ends.
fn place_temporaries(program: &mut Program, liveness: &Liveness, mut heap: Heap) -> Result<u64> {
    let is_temporary = |buffer: &Buffer| {
        buffer.space == Space::Hbm && buffer.address.is_none() && matches!(buffer.role, Role::Temporary | Role::Spill)
    };
    let mut temporaries: Vec<BufferId> = liveness.used().filter(|&buffer| is_temporary(&program[buffer])).collect();
    temporaries.sort_by_key(|&buffer| liveness.life(buffer).start);
    let (settling, mut held, mut top) = (Settling::of(program), BinaryHeap::<Reverse<Held>>::new(), 0);
    for buffer in temporaries {
        let (Range { start, end }, size) = (liveness.life(buffer), size(program.target, &program[buffer]));
        while let Some(Reverse(first)) = held.peek()
            && first.rested <= start
        {
            heap.release(first.address..first.address + first.size);
            held.pop();
        }
        let address = heap.take(size).or_else(|| {
            let dead = held.iter().filter(|held| held.0.died <= start);
            dead.for_each(|Reverse(dead)| heap.release(dead.address..dead.address + dead.size));
            held.retain(|held| held.0.died > start);
            heap.take(size)
        });
        let address = address.ok_or_else(|| out_of_memory(program, liveness, buffer))?;
        program[buffer].address = Some(address);
        held.push(Reverse(Held { rested: settling.after(buffer, REST_NS).max(end), died: end, address, size }));
        top = top.max(address + size);
    }
    Ok(top)
}

fn out_of_memory(program: &Program, liveness: &Liveness, buffer: BufferId) -> Failure {
    let position = liveness.life(buffer).start;
    // Such as what the other core has taken.
    let is_set_aside = |id: BufferId| program[id].address.is_some() && liveness.uses(id).is_empty();
    let is_live = |&id: &BufferId| {
        is_permanent(program, liveness, id) || is_set_aside(id) || liveness.life(id).contains(&position)
    };
    let live = program.buffer_ids().filter(is_live).map(|id| &program[id]);
    let mut live: Vec<_> = live.filter(|buffer| buffer.space == Space::Hbm).collect();
    live.sort_by_key(|buffer| Reverse(buffer.bytes()));
    let total = live.iter().fold(0u64, |total, buffer| total.saturating_add(buffer.bytes()));
    let (bytes, capacity) = (program[buffer].bytes(), program.target.capacity(Space::Hbm));
    let message =
        format!("no room in HBM for a tensor of {bytes} bytes: {total} bytes are live here, and a core has {capacity}");
    let failure = Failure::new(program[buffer].location, message).help(if program.buffer_ids().any(is_set_aside) {
        "two cores need more room for temporaries than one: try --lnc 1, or a smaller batch"
    } else {
        "use a smaller batch, or narrower types"
    });
    let largest = live.iter().take(LARGEST_LISTED);
    largest.fold(failure, |failure, buffer| {
        failure.note(buffer.location, format!("this tensor takes {} bytes", buffer.bytes()))
    })
}
