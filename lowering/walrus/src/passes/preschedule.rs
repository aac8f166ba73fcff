//! Orders each region so that its engines overlap, within what SBUF and PSUM can hold.
//!
//! Selection emits load, compute, store, block after block. Allocating that order would reuse each address at once, and
//! the dependences that this adds would rule out any overlap. So the order is decided first, on a simulated clock, and
//! allocation then sees the lives that an overlapped program needs.
//!
//! Looking ahead should not cause a spill. Gaps between buffers waste some space, so the look-ahead gets only a share
//! of the room that program order leaves spare, and wherever the allocator would still fail, that share shrinks.

use std::ops::Range;

use floe_isa::Space;
use floe_mlir::Pass;
use floe_options::BackEndPass;
use rayon::prelude::*;

use crate::allocation::{Claim, LiveRange, Request, crowded, meets, pressure};
use crate::heuristics::LOOK_AHEAD_SHARES;
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::Program;
use crate::scheduling::{self, PressureTracker};
use crate::stage::{ALLOCATOR, Result, Settings, Stage, VERIFY};
use crate::windows::windows;

const SUMMARY: &str = "Overlap loads, compute and stores within the capacity of SBUF and PSUM";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::Preschedule.into_str(), SUMMARY, |op, options| STAGE.run_with_allocator(op, options))
        .options(&[ALLOCATOR.spec, VERIFY.spec]);

fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    if program.parameters_may_alias {
        return Ok(());
    }
    for region in program.regions() {
        program.reorder(region.clone(), &scheduling::with_first_loads_sunk(program, &region));
    }
    let liveness = Liveness::of(program);
    let windows = windows(program, &liveness);
    let [psum, sbuf] = Memory::SPACES
        .map(|space| occupants(program, &liveness, Memory::new(program, space, settings.strategy), &windows));
    let order = |(window, psum, sbuf)| schedule(program, window, [psum, sbuf]);
    let orders: Vec<_> = (&windows, psum, sbuf).into_par_iter().map(order).collect();
    windows.into_iter().zip(orders).for_each(|(window, order)| program.reorder(window, &order));
    Ok(())
}

fn schedule(program: &Program, window: &Range<usize>, occupants: [Occupants; 2]) -> Vec<u32> {
    let (tasks, graph) = rayon::join(|| program.tasks(window), || program.dependences(window));
    let mut budgets = occupants.map(Budget::new);
    let mut attempts = 0;
    loop {
        let order = scheduling::order(program.clock(), &tasks, &graph, budgets.iter().map(Budget::tracker).collect());
        attempts += 1;
        if attempts == LOOK_AHEAD_SHARES.len() - 1 {
            return order;
        }
        let has_changed: Vec<bool> = budgets.par_iter_mut().map(|budget| budget.tighten(&order)).collect();
        if !has_changed.contains(&true) {
            return order;
        }
    }
}

/// What is in one memory during one window.
struct Occupants<'a> {
    memory: Memory,
    window: Range<u32>,
    /// The buffers whose lives the order decides, by their first uses.
    ranges: Vec<LiveRange<'a>>,
    /// Those that have addresses or outlive the window, with their lives cut to it.
    pinned: Vec<Request>,
}

fn occupants<'a>(
    program: &Program,
    liveness: &'a Liveness,
    memory: Memory,
    windows: &[Range<usize>],
) -> Vec<Occupants<'a>> {
    let empty = |window: &Range<usize>| {
        let window = window.start as u32..window.end as u32;
        Occupants { memory, window, ranges: Vec::new(), pinned: Vec::new() }
    };
    let mut all: Vec<Occupants> = windows.iter().map(empty).collect();
    let first_after = |position: u32| windows.partition_point(|window| window.end <= position as usize);

    let (mut buffers, mut pinned) = memory.unplaced(program, liveness);
    buffers.sort_by_key(|&buffer| liveness.life(buffer).start);
    for buffer in buffers {
        let life = liveness.life(buffer);
        match all.get_mut(first_after(life.start)) {
            Some(home) if home.window.start <= life.start && life.end <= home.window.end => {
                home.ranges.push(memory.live_range(program, liveness, buffer));
            }
            _ => pinned.push(memory.request(program, liveness, buffer, Claim::Required)),
        }
    }
    for Request { size, live, claim, .. } in pinned {
        for met in all[first_after(live.start)..].iter_mut().take_while(|met| met.window.start < live.end) {
            met.pinned.push(Request::new(size, live.start.max(met.window.start)..live.end.min(met.window.end), claim));
        }
    }
    all
}

/// What one window may use of one memory.
struct Budget<'a> {
    occupants: Occupants<'a>,
    /// For each range, the room at its first use.
    rooms: Vec<Room>,
}

struct Room {
    /// By the live ranges, in program order.
    needed: u64,
    /// What they and the pinned ones leave.
    spare: u64,
    /// Which of [`LOOK_AHEAD_SHARES`] applies.
    share: usize,
}

impl<'a> Budget<'a> {
    fn new(occupants: Occupants<'a>) -> Self {
        let Occupants { memory, window, ranges, pinned } = &occupants;
        let lives: Vec<_> =
            ranges.iter().map(|range| Request::new(range.size, range.live(), Claim::Spillable)).collect();
        let [reserved, needed] = [pinned, &lives].map(|requests| pressure(requests, window));
        // Banks are all alike and leave no gaps.
        let share = if memory.space == Space::Psum { 0 } else { 1 };
        let room = |range: &LiveRange| {
            let at = (range.uses[0] - window.start) as usize;
            Room {
                needed: needed[at],
                spare: u64::from(memory.capacity).saturating_sub(needed[at] + reserved[at]),
                share,
            }
        };
        let rooms = ranges.iter().map(room).collect();
        Self { occupants, rooms }
    }

    fn tracker(&self) -> PressureTracker {
        let Occupants { window, ranges, .. } = &self.occupants;
        let limits: Vec<u64> =
            self.rooms.iter().map(|room| room.needed + room.spare * LOOK_AHEAD_SHARES[room.share] / 16).collect();
        PressureTracker::new(ranges, &limits, window.start, window.len())
    }

    /// Shrinks the shares wherever `allocator` fails on `order`. Returns whether that changed any limit.
    fn tighten(&mut self, order: &[u32]) -> bool {
        let Occupants { memory, window, ranges, pinned } = &self.occupants;
        let mut moved_to = vec![0; order.len()];
        window.clone().zip(order).for_each(|(new, &old)| moved_to[old as usize] = new);
        let request = |range: &LiveRange| {
            let uses = range.uses.iter().map(|&old| moved_to[(old - window.start) as usize]);
            let (start, last) = uses.fold((u32::MAX, 0), |(start, last), at| (start.min(at), last.max(at)));
            Request::new(range.size, start..last + 1, Claim::Spillable)
        };
        let requests: Vec<Request> = ranges.iter().map(request).chain(pinned.iter().cloned()).collect();
        let crowded = crowded(&requests, &memory.allocator.place(&requests, memory.capacity));

        let mut changed = false;
        for (request, room) in requests.iter().zip(&mut self.rooms) {
            if meets(&crowded, &request.live) && room.share + 1 < LOOK_AHEAD_SHARES.len() && room.spare > 0 {
                room.share += 1;
                changed = true;
            }
        }
        changed
    }
}
