//! Deals the steps of a later kernel out between those of an earlier one, if the two keep different resources busy.
//!
//! The schedulers overlap kernels only where they meet. A dropout's mask, which keeps Vector busy and needs nothing but
//! a seed, would run alone, and so would the conversion of the weights, which keeps DMA busy. Here the later kernel is
//! a *guest* of the earlier, its *host*, for as many of its trips as the host can hide. A long kernel that finds no
//! host before it may run within the matmul that follows it, just ahead of the loads that need it.
//!
//! It runs before loads are forwarded, while kernels share only HBM.

mod deal;
mod kernels;
mod loads;

use std::collections::BTreeSet;
use std::ops::Range;

use floe_isa::Space;
use floe_mlir::Pass;
use floe_options::BackEndPass;
use itertools::Itertools;

use self::kernels::{Kernel, Pressure, carries_accumulators, kernels};
use self::loads::{Loads, Resource};
use crate::heuristics::{
    AHEAD_IN_HBM, HIDDEN_SHARE, MOST_GUESTS_TRIED, SEAM_BYTES, SHARED_PERCENTS, SHORTEST_GUEST_NS,
    SHORTEST_PRODUCER_NS, SHORTEST_VISIT_NS,
};
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::Program;
use crate::scheduling::time;
use crate::stage::{Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Run later kernels within earlier ones that leave their engines idle";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::Interleave.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    if program.parameters_may_alias || carries_accumulators(program) {
        return Ok(());
    }
    let liveness = Liveness::of(program);
    let pressure = Pressure::of(program, &liveness);
    for region in program.regions() {
        let order = Dealer::new(program, &liveness, &pressure, &region).order();
        program.reorder(region.clone(), &order.iter().map(|position| (position - region.start) as u32).collect_vec());
    }
    Ok(())
}

struct Dealer<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    pressure: &'a Pressure,
    kernels: Vec<Kernel>,
    /// By kernel: whether it is a long one that could be a guest, or a short one that such a kernel waits for.
    is_wanted: Vec<bool>,
    /// Those of them that wait for nothing, and have steps left.
    ready: BTreeSet<usize>,
    /// The guests that have begun before their turn, whose results take HBM for longer.
    ahead: BTreeSet<usize>,
}

impl<'a> Dealer<'a> {
    fn new(program: &'a Program, liveness: &'a Liveness, pressure: &'a Pressure, region: &Range<usize>) -> Self {
        let kernels = kernels(program, liveness, region);
        let mut is_wanted = vec![false; kernels.len()];
        for (id, kernel) in kernels.iter().enumerate().rev() {
            let could_move = kernel.is_closed && !kernel.is_fence && kernel.loads.bound() != Resource::Tensor;
            is_wanted[id] = could_move && (is_long(kernel.loads) || kernel.successors.iter().any(|&it| is_wanted[it]));
        }
        let ready = (0..kernels.len()).filter(|&id| is_wanted[id] && kernels[id].waiting_for == 0).collect();
        Self { program, liveness, pressure, kernels, is_wanted, ready, ahead: BTreeSet::new() }
    }

    /// The positions of the region's steps, in their new order.
    fn order(mut self) -> Vec<usize> {
        let mut order = Vec::new();
        let fences = self.kernels.iter().positions(|kernel| kernel.is_fence).collect_vec();
        let mut late = None;
        for host in 0..self.kernels.len() {
            self.ready.remove(&host);
            self.ahead.remove(&host);
            let steps = self.kernels[host].steps.clone();
            if steps.is_empty() {
                continue;
            }
            let fence = fences.get(fences.partition_point(|&fence| fence < host)).copied().unwrap_or(usize::MAX);
            if let Some(producer) = late.take() {
                order.extend(deal::ahead(self.program, steps, producer));
            } else if fence > host + 1 && self.hides_in_next(host) {
                late = Some(steps);
            } else {
                let guests = if is_long(self.kernels[host].loads) { self.guests(host, fence) } else { Vec::new() };
                order.extend(deal::evenly(self.program, steps, guests));
            }
            self.finish(host);
        }
        order
    }

    /// Whether all that is left of the kernel `id` could hide in the one after it.
    fn hides_in_next(&self, id: usize) -> bool {
        let (Some(next), own) = (self.kernels.get(id + 1), &self.kernels[id]) else { return false };
        let is_long_enough = own.loads.longest() > time(SHORTEST_PRODUCER_NS) && is_long(next.loads);
        let is_whole_matmul = own.steps.end == next.steps.start && next.loads.bound() == Resource::Tensor;
        (self.is_wanted[id] && is_long_enough && is_whole_matmul && !(own.needs_a_table && next.needs_a_table))
            && hides(next.loads, Loads::default(), own.loads)
            && self.has_room(self.pressure.peaks(next.steps.clone()), id, own.steps.clone())
    }

    /// Takes the steps that `host` can hide, from the kernels before `fence`.
    fn guests(&mut self, host: usize, fence: usize) -> Vec<usize> {
        let mut guests = Vec::new();
        let mut loads = self.kernels[host].loads;
        let peaks = self.pressure.peaks(self.kernels[host].steps.clone());
        let (mut last, mut refusals) = (host, 0);
        while let Some(&guest) = self.ready.range(last + 1..).next().filter(|&&guest| guest < fence)
            && refusals < MOST_GUESTS_TRIED
        {
            last = guest;
            let (steps, taken) = self.hidden(host, loads, guest);
            let is_worth_it = steps == self.kernels[guest].steps || taken.longest() >= time(SHORTEST_VISIT_NS);
            if !is_worth_it || !self.has_room(peaks, guest, steps.clone()) {
                refusals += 1;
                continue;
            }
            loads = loads.plus(taken);
            self.ahead.insert(guest);
            let kernel = &mut self.kernels[guest];
            (kernel.steps.start, kernel.loads) = (steps.end, kernel.loads.minus(taken));
            if kernel.steps.is_empty() {
                self.finish(guest);
            }
            guests.extend(steps);
        }
        guests
    }

    /// The first whole trips of `guest` that can hide beside `loads`, and their own loads.
    fn hidden(&self, host: usize, loads: Loads, guest: usize) -> (Range<usize>, Loads) {
        let [host, guest] = [host, guest].map(|id| &self.kernels[id]);
        let mut found = (guest.steps.start..guest.steps.start, Loads::default());
        if host.needs_a_table && guest.needs_a_table {
            return found;
        } else if guest.loads.longest() < time(SHORTEST_VISIT_NS) {
            return (guest.steps.clone(), guest.loads);
        }
        for seam in self.seams(guest.steps.clone()) {
            let taken = found.1.plus(Loads::of(self.program, found.0.end..seam));
            if !hides(loads, found.1, taken) {
                break;
            }
            found = (found.0.start..seam, taken);
        }
        found
    }

    /// The places in `steps` at which a kernel holds so little on the chip that it can pause.
    fn seams(&self, steps: Range<usize>) -> impl Iterator<Item = usize> {
        (steps.start + 1..=steps.end).filter(move |&position| {
            let starting = || {
                let buffers = self.program.operands(self.program.steps[position]).iter().map(|it| it.buffer).unique();
                let new = buffers.filter(|&buffer| self.liveness.life(buffer).start as usize == position);
                new.filter(|&buffer| self.program[buffer].space == Space::Sbuf)
                    .map(|it| self.program[it].bytes() as i64)
            };
            position == steps.end || {
                let [psum, sbuf] = self.pressure.peaks(position..position + 1);
                psum == 0 && sbuf - starting().sum::<i64>() <= SEAM_BYTES
            }
        })
    }

    /// Whether the memories can hold `steps` of `guest`, beside a host with these `peaks`.
    fn has_room(&self, peaks: [i64; 2], guest: usize, steps: Range<usize>) -> bool {
        let target = self.program.target;
        let own = self.pressure.peaks(steps);
        let room = |at: usize| (target.capacity(Memory::SPACES[at]) * SHARED_PERCENTS[at] / 100) as i64;
        let fits = |at: usize| own[at] == 0 || peaks[at] + own[at] <= room(at);
        let early = self.ahead.iter().copied().filter(|&other| other != guest).chain([guest]);
        (0..2).all(fits) && early.map(|id| self.kernels[id].new_bytes).sum::<u64>() <= target.hbm_bytes / AHEAD_IN_HBM
    }

    /// Notes that all the steps of the kernel `id` have their places.
    fn finish(&mut self, id: usize) {
        self.ready.remove(&id);
        for successor in std::mem::take(&mut self.kernels[id].successors) {
            self.kernels[successor].waiting_for -= 1;
            if self.kernels[successor].waiting_for == 0 && self.is_wanted[successor] {
                self.ready.insert(successor);
            }
        }
    }
}

fn is_long(loads: Loads) -> bool {
    loads.longest() >= time(SHORTEST_GUEST_NS)
}

/// Whether `host` hides enough of the time that a guest adds by growing from `before` to `after`.
fn hides(host: Loads, before: Loads, after: Loads) -> bool {
    let [alone, together] =
        [Loads::default(), host].map(|beside| beside.plus(after).longest() - beside.plus(before).longest());
    alone.saturating_sub(together) as f64 >= HIDDEN_SHARE * alone as f64
}
