//! Gives every HBM buffer an address, reusing the space of temporaries that are dead.
//!
//! Parameters, constants and buffers that have addresses keep their space for the whole program. Reuse makes the new
//! buffer's writes wait for the old one's reads, so space stays empty for a while first, unless nothing else is left.
//! This runs last, since allocating SBUF adds spill slots, and scheduling is freer while tensors have no addresses.
//!
//! The temporaries of a function that is compiled on its own lie below those of its callers. Its parameters get no
//! address, as each call gives them one.
//!
//! The cores share HBM, so each core's buffers lie above all that has been placed before, and a second core's
//! parameters take the first's addresses. It assumes that no function is called by both.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use floe_isa::{Space, Target};
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{Buffer, BufferId, Role, entry_positions};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::allocation::heap::Heap;
use crate::completion::Completion;
use crate::liveness::Liveness;
use crate::program::{Action, Program};
use crate::stage::{Failure, Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Place HBM buffers, reusing the space of dead ones";

pub static STAGE: Stage = Stage::OnAll(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::AllocateHbm.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

/// How many buffers an error lists.
const LARGEST_LISTED: usize = 3;

fn run(programs: &mut [Program], _: &Settings) -> Result<()> {
    let cores = functions_of_each_core(programs)?;
    let mut reservations = Vec::new();
    for functions in &cores {
        let in_use = programs.iter().map(|program| program.function.hbm_in_use()).max().unwrap_or(0);
        let floor = if cores.len() > 1 { Some(in_use) } else { None };
        let lives = functions.iter().map(|&at| (at, Liveness::of(&programs[at]))).collect();
        let core = Core { functions, lives, floor };
        core.place(programs)?;
        for &at in functions {
            reservations.extend(programs[at].reservations(&core.lives[&at]).map(|buffer| (at, buffer)));
        }
    }

    let mut entries = cores.iter().map(|functions| functions[functions.len() - 1]);
    let first = entries.next().expect("there is a core");
    let addresses = programs[first].function.parameter_addresses();
    for entry in entries {
        programs[entry].function.place_parameters(&addresses);
    }

    // Nothing more will be placed, so the space that unused buffers have kept empty need not exist.
    for (at, buffer) in reservations {
        programs[at][buffer].address = None;
    }
    Ok(())
}

/// For each core, the positions of the functions that it runs. Each comes after those that it calls.
fn functions_of_each_core(programs: &[Program]) -> Result<Vec<Vec<usize>>> {
    let positions: FxHashMap<&str, usize> =
        programs.iter().map(|program| program.function.name.as_str()).zip(0..).collect();
    let mut is_taken = vec![false; programs.len()];
    let mut cores = Vec::new();
    for entry in entry_positions(programs.iter().map(|program| &program.function)) {
        let mut functions = IndexSet::new();
        add_callees_first(programs, &positions, entry, &mut functions);
        for &position in &functions {
            if std::mem::replace(&mut is_taken[position], true) {
                let function = &programs[position].function;
                let message = format!("both cores call `@{}`, and each needs its own buffers", function.name);
                return Err(Failure::new(function.location, message).help_to_unroll());
            }
        }
        cores.push(functions.into_iter().collect());
    }
    Ok(cores)
}

fn add_callees_first(programs: &[Program], positions: &FxHashMap<&str, usize>, at: usize, order: &mut IndexSet<usize>) {
    if order.contains(&at) {
        return;
    }
    for callee in callees(&programs[at]) {
        add_callees_first(programs, positions, positions[callee], order);
    }
    order.insert(at);
}

fn callees(program: &Program) -> impl Iterator<Item = &str> {
    program.steps.iter().filter_map(|&step| match &program.form(step).action {
        Action::Call(callee, _) => Some(callee.as_str()),
        _ => None,
    })
}

/// The part of a module that one core runs.
struct Core<'a> {
    /// Their positions. Each comes after those that it calls, so the entry function is last.
    functions: &'a [usize],
    /// By those positions.
    lives: FxHashMap<usize, Liveness>,
    /// If there are several cores, where the HBM that another may use ends.
    floor: Option<u64>,
}

impl Core<'_> {
    fn place(&self, programs: &mut [Program]) -> Result<()> {
        let mut heap = free_space(programs).above(self.first_address(programs[0].target));
        for &at in self.functions.iter().rev() {
            let program = &mut programs[at];
            for buffer in program.buffer_ids() {
                if self.is_permanent(program, at, buffer) && program[buffer].address.is_none() {
                    let address = heap.take(size(program.target, &program[buffer]));
                    program[buffer].address = Some(address.ok_or_else(|| self.out_of_memory(program, at, buffer))?);
                }
            }
        }
        // Where the temporaries of each function end, and those of all that it calls.
        let mut tops: FxHashMap<String, u64> = FxHashMap::default();
        for &at in self.functions {
            let program = &mut programs[at];
            let floor = callees(program).map(|callee| tops[callee]).max().unwrap_or(0);
            let top = place_temporaries(program, &self.lives[&at], heap.above(floor));
            let top = top.map_err(|buffer| self.out_of_memory(program, at, buffer))?;
            tops.insert(program.function.name.clone(), top.max(floor));
        }
        Ok(())
    }

    fn first_address(&self, target: &Target) -> u64 {
        self.floor.unwrap_or(0).next_multiple_of(target.alignment(Space::Hbm))
    }

    /// Whether `buffer`, of the function at `at`, keeps its space for the whole program.
    fn is_permanent(&self, program: &Program, at: usize, buffer: BufferId) -> bool {
        match program[buffer].role {
            Role::Input if program.function.donors().any(|donor| donor == buffer) => false,
            Role::Input | Role::Output => self.functions.last() == Some(&at) && program.function.core == 0,
            Role::Constant(_) => !self.lives[&at].life(buffer).is_empty(),
            Role::Temporary | Role::Spill => false,
        }
    }

    fn out_of_memory(&self, program: &Program, at: usize, buffer: BufferId) -> Failure {
        let liveness = &self.lives[&at];
        let position = liveness.life(buffer).start;
        let is_reserved = |id: BufferId| program[id].address.is_some() && liveness.uses(id).is_empty();
        let is_live = |&id: &BufferId| {
            self.is_permanent(program, at, id) || is_reserved(id) || liveness.life(id).contains(&position)
        };
        let live = program.buffer_ids().filter(is_live).map(|id| &program[id]);
        let mut live: Vec<_> = live.filter(|buffer| buffer.space == Space::Hbm).collect();
        live.sort_by_key(|buffer| Reverse(buffer.bytes()));

        let bytes = program[buffer].bytes();
        let total = live.iter().fold(self.floor.unwrap_or(0), |total, buffer| total.saturating_add(buffer.bytes()));
        let capacity = program.target.capacity(Space::Hbm);
        let message = format!(
            "no room in HBM for a tensor of {bytes} bytes: {total} bytes are live here, and a core has {capacity}"
        );
        let mut failure = Failure::new(program[buffer].location, message).help(match self.floor {
            Some(_) => "two cores need more room for temporaries than one: try --lnc 1, or a smaller batch",
            None => "use a smaller batch, or narrower types",
        });
        for large in live.iter().take(LARGEST_LISTED) {
            failure = failure.note(large.location, format!("this tensor takes {} bytes", large.bytes()));
        }
        failure
    }
}

fn size(target: &Target, buffer: &Buffer) -> u64 {
    buffer.bytes().max(1).checked_next_multiple_of(target.alignment(Space::Hbm)).unwrap_or(u64::MAX)
}

/// All of HBM but the buffers that have addresses.
fn free_space(programs: &[Program]) -> Heap {
    let target = programs[0].target;
    let alignment = target.alignment(Space::Hbm);
    let capacity = target.capacity(Space::Hbm);
    let buffers =
        programs.iter().flat_map(|program| &program.function.buffers).filter(|buffer| buffer.space == Space::Hbm);
    let placed = buffers.filter_map(|buffer| Some((buffer.address?, buffer.bytes())));
    let mut taken: Vec<(u64, u64)> = placed.chain([(capacity, 0)]).collect();
    taken.sort_unstable();
    let mut heap = Heap::default();
    let mut free_from = 0;
    for (address, bytes) in taken {
        heap.release(free_from..address.min(capacity));
        free_from = free_from.max((address + bytes).next_multiple_of(alignment));
    }
    heap
}

/// The space of a temporary, until it is given back.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Held {
    reusable_at: u32,
    died: u32,
    address: u64,
    size: u64,
}

/// Returns where the highest one ends, or the first that finds no room.
fn place_temporaries(program: &mut Program, liveness: &Liveness, mut heap: Heap) -> Result<u64, BufferId> {
    let is_temporary = |buffer: &Buffer| {
        buffer.space == Space::Hbm && buffer.address.is_none() && matches!(buffer.role, Role::Temporary | Role::Spill)
    };
    let mut temporaries: Vec<BufferId> = liveness.used().filter(|&buffer| is_temporary(&program[buffer])).collect();
    temporaries.sort_by_key(|&buffer| liveness.life(buffer).start);
    let completion = Completion::of(program);
    let mut held = BinaryHeap::<Reverse<Held>>::new();
    let mut top = 0;
    for buffer in temporaries {
        let Range { start, end } = liveness.life(buffer);
        let size = size(program.target, &program[buffer]);
        while let Some(Reverse(first)) = held.peek()
            && first.reusable_at <= start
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
        let address = address.ok_or(buffer)?;
        program[buffer].address = Some(address);
        held.push(Reverse(Held {
            reusable_at: completion.after(buffer, program.target.reuse_delays.hbm_ns).max(end),
            died: end,
            address,
            size,
        }));
        top = top.max(address + size);
    }
    Ok(top)
}
