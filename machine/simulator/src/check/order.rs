//! Which executions of instructions, or actions, are complete before another starts, in every order.
//!
//! Each stream carries a vector clock. A stream starts its actions in order, and completes them in order but for its
//! transfers, so two counts for each stream say all that is known of it. A transfer is known to be complete by
//! whoever knows that some stream has passed a wait that proved it, or proved a later one of its queue.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use floe_executable::Executable;
use floe_isa::{Engine, Instruction, Target};

use super::semaphore::{Ambiguity, Semaphore};
use crate::machine::{Issued, Started};
use crate::{Place, Stopped};

/// Those of the most cores that a device can have.
pub const STREAMS: usize = Target::MOST_CORES as usize * Engine::COUNT;

pub type ActionId = u32;

#[derive(Clone, Copy, Default)]
pub struct Clock {
    /// How many actions each stream has started, with their waits passed.
    started: [u32; STREAMS],
    /// How many of them are complete, transfers apart.
    done: [u32; STREAMS],
}

impl Clock {
    pub fn join(&mut self, other: &Self) {
        for stream in 0..STREAMS {
            self.started[stream] = self.started[stream].max(other.started[stream]);
            self.done[stream] = self.done[stream].max(other.done[stream]);
        }
    }
}

struct Action {
    place: Place,
    /// How many actions its stream has started with it.
    count: u32,
    ending: Ending,
}

enum Ending {
    InOrder,
    /// Its stream does not go on until it is complete.
    Blocking,
    /// A position in [`Actions::proofs`].
    Transfer(u32),
}

#[derive(Default)]
pub struct Actions {
    all: Vec<Action>,
    /// For each transfer and each stream, the count of the first action whose wait proved it complete.
    proofs: Vec<[Option<std::num::NonZeroU32>; STREAMS]>,
    /// For each transfer, the one before it in its queue.
    predecessors: Vec<Option<u32>>,
}

impl Actions {
    pub fn is_complete(&self, id: ActionId, clock: &Clock) -> bool {
        let Action { place, count, ref ending } = self.all[id as usize];
        match *ending {
            Ending::Transfer(transfer) => {
                let proofs = self.proofs[transfer as usize].iter().zip(clock.started);
                proofs.into_iter().any(|(proof, started)| proof.is_some_and(|proof| proof.get() <= started))
            }
            Ending::Blocking if clock.started[place.stream()] > count => true,
            _ => clock.done[place.stream()] >= count,
        }
    }

    pub fn has_started(&self, id: ActionId, clock: &Clock) -> bool {
        let Action { place, count, .. } = self.all[id as usize];
        clock.started[place.stream()] >= count
    }

    /// Records that `id` is complete once the waits of `witness` have passed.
    pub fn prove(&mut self, id: ActionId, witness: ActionId) {
        let Action { place, count, .. } = self.all[witness as usize];
        let Ending::Transfer(transfer) = self.all[id as usize].ending else { return };
        for transfer in iter::successors(Some(transfer), |&transfer| self.predecessors[transfer as usize]) {
            match &mut self.proofs[transfer as usize][place.stream()] {
                Some(_) => break,
                proof => *proof = count.try_into().ok(),
            }
        }
    }

    pub fn is_transfer(&self, id: ActionId) -> bool {
        matches!(self.all[id as usize].ending, Ending::Transfer(_))
    }

    pub fn place(&self, id: ActionId) -> Place {
        self.all[id as usize].place
    }
}

pub struct Order<'a> {
    executable: &'a Executable,
    actions: Actions,
    /// What each stream's latest action knows as it starts.
    clocks: [Clock; STREAMS],
    /// For each core.
    semaphores: Vec<Vec<Semaphore>>,
    /// For each stream and queue, its latest transfer.
    queues: [Vec<Option<u32>>; STREAMS],
    /// For each stream, the counts of the actions that may still be in its engine's pipeline.
    pipelines: [VecDeque<u32>; STREAMS],
    pipeline_depth: usize,
}

impl<'a> Order<'a> {
    pub fn new(executable: &'a Executable, target: &Target) -> Self {
        let semaphores = |_| (0..target.semaphores).map(|_| Semaphore::default()).collect();
        let semaphores = executable.cores.iter().map(semaphores).collect();
        Self {
            executable,
            actions: Actions::default(),
            clocks: [Clock::default(); STREAMS],
            semaphores,
            queues: Default::default(),
            pipelines: Default::default(),
            pipeline_depth: target.pipeline_depth,
        }
    }

    /// Makes an action of each instruction. Those that meet learn all that the others know.
    pub fn start(&mut self, group: &[Started]) -> Result<Range<ActionId>> {
        let first = self.actions.all.len() as ActionId;
        group.iter().try_for_each(|started| self.pass_waits(&started.issued))?;
        if group.len() > 1 {
            let (streams, mut shared) = (group.iter().map(|started| started.issued.place.stream()), Clock::default());
            streams.clone().for_each(|stream| shared.join(&self.clocks[stream]));
            streams.for_each(|stream| self.clocks[stream] = shared);
        }
        (first..).zip(group).try_for_each(|(id, started)| self.update(id, &started.issued))?;
        Ok(first..self.actions.all.len() as ActionId)
    }

    /// Whether `earlier` is complete when `latest` starts, which must be the last action of its stream.
    pub fn precedes(&self, earlier: ActionId, latest: ActionId) -> bool {
        self.actions.is_complete(earlier, &self.clocks[self.place(latest).stream()])
    }

    /// Whether the two are of one stream, and complete in its order.
    pub fn end_in_order(&self, earlier: ActionId, later: ActionId) -> bool {
        let in_order = |id: ActionId| matches!(self.actions.all[id as usize].ending, Ending::InOrder);
        self.place(earlier).stream() == self.place(later).stream() && in_order(earlier) && in_order(later)
    }

    /// Whether the two are transfers of one queue.
    pub fn share_a_queue(&self, first: ActionId, second: ActionId) -> bool {
        let [first, second] =
            [first, second].map(|id| (self.place(id).stream(), self.place(id).step(self.executable).queue()));
        first == second && first.1.is_some()
    }

    pub fn is_transfer(&self, id: ActionId) -> bool {
        self.actions.is_transfer(id)
    }

    pub fn place(&self, id: ActionId) -> Place {
        self.actions.place(id)
    }

    /// Whether `id` is a transfer that may be in flight together with another update of its semaphore.
    pub fn shares_semaphore(&self, id: ActionId) -> bool {
        let place = self.place(id);
        let update = place.step(self.executable).update.filter(|_| self.is_transfer(id));
        update.is_some_and(|update| self.semaphores[place.core()][usize::from(update.semaphore)].has_company(id))
    }

    pub fn out_of_memory(&self) -> Stopped {
        Stopped::OutOfMemory(self.actions.all.len() as u64)
    }

    fn pass_waits(&mut self, issued: &Issued) -> Result<()> {
        let has_room = self.actions.all.try_reserve(1).is_ok()
            && self.actions.proofs.try_reserve(1).is_ok()
            && self.actions.predecessors.try_reserve(1).is_ok();
        ensure!(has_room, self.out_of_memory());
        let (id, place) = (self.actions.all.len() as ActionId, issued.place);
        let ending = match &*issued.instruction {
            Instruction::RegisterLoad(_) | Instruction::RangeCheck(_) => Ending::Blocking,
            // The cores have triggered one collective, so what proves the first's complete proves all.
            collective if collective.is_collective() && place.core() > 0 => {
                Ending::Transfer(self.actions.proofs.len() as u32 - 1)
            }
            transfer if transfer.is_dma() => {
                let number = self.actions.proofs.len() as u32;
                let latest = issued.step.queue().map(|queue| queue.entry(&mut self.queues[place.stream()]));
                self.actions.predecessors.push(latest.and_then(|latest| latest.replace(number)));
                self.actions.proofs.push([None; STREAMS]);
                Ending::Transfer(number)
            }
            _ => Ending::InOrder,
        };
        let mut clock = self.clocks[place.stream()];
        let count = clock.started[place.stream()] + 1;
        self.actions.all.push(Action { place, count, ending });
        if issued.instruction.is_in_short_pipeline() {
            let pipeline = &mut self.pipelines[place.stream()];
            if pipeline.len() == self.pipeline_depth {
                clock.done[place.stream()] = pipeline.pop_front().unwrap_or(0).max(clock.done[place.stream()]);
            }
            pipeline.push_back(count);
        }
        for wait in &issued.waits {
            let semaphore = &mut self.semaphores[place.core()][usize::from(wait.semaphore)];
            let outcome = semaphore.wait(id, wait.threshold, &mut clock, &mut self.actions);
            outcome.map_err(|ambiguity| self.report(wait.semaphore, ambiguity))?;
        }
        clock.started[place.stream()] = count;
        self.clocks[place.stream()] = clock;
        Ok(())
    }

    fn update(&mut self, id: ActionId, issued: &Issued) -> Result<()> {
        let Some(update) = issued.step.update else { return Ok(()) };
        let stream = issued.place.stream();
        let mut clock = self.clocks[stream];
        if !self.is_transfer(id) {
            clock.done[stream] = clock.started[stream];
        }
        let semaphore = &mut self.semaphores[issued.place.core()][usize::from(update.semaphore)];
        ensure!(semaphore.make_room(), self.out_of_memory());
        semaphore
            .update(id, update, &clock, &self.actions)
            .map_err(|ambiguity| self.report(update.semaphore, ambiguity))
    }

    fn report(&self, semaphore: u16, ambiguity: Ambiguity) -> anyhow::Error {
        let name = |id| self.place(id).describe(self.executable);
        let (summary, involved) = match ambiguity {
            Ambiguity::Overtaken { waiter, awaited, intruder } => {
                let (waiting, late, early) = (name(waiter), name(awaited), name(intruder));
                let summary =
                    format!("{waiting} may stop waiting before {late} is done, because {early} also updates it");
                (summary, vec![awaited, waiter, intruder])
            }
            Ambiguity::Unordered { change, other } => (
                format!("{} sets or lowers it, in no fixed order with {}", name(change), name(other)),
                vec![change, other],
            ),
        };
        let listing =
            involved.into_iter().map(|id| format!("\n  {}: {}", name(id), self.place(id).step(self.executable)));
        anyhow!("race on s{semaphore}: {summary}{}", listing.collect::<String>())
    }
}
