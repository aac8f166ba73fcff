//! Steps every stream through simulated time, in nanoseconds.
//!
//! This is the part that every order has in common: streams start their instructions in order, and stop at waits and
//! at meetings with the other core. How long each instruction then takes is for a [`Pace`] to say.

mod agenda;
mod deadlock;
mod sequencer;

use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use floe_executable::Update;
use floe_isa::{Engine, Instruction};
use smallvec::SmallVec;

pub use self::agenda::Agenda;
pub use self::sequencer::{Guess, Issued, Place, Sequencer, Wait};
use crate::timeline::{Cause, Span, SpanId};
use crate::timing::Timing;
use crate::{Simulator, Stopped};

pub trait Pace {
    /// Times an instruction that its stream and its waits have let start at `now`.
    fn book(&mut self, issued: &Issued, now: f64, cause: Cause, id: SpanId) -> Span;

    /// When all but one of the DMA engines have done their part of a transfer, if that is before it is done.
    fn nearly_done(&mut self, _transfer: &Span) -> Option<f64> {
        None
    }
}

pub struct Started<'a> {
    pub issued: Issued<'a>,
    pub span: Span,
}

/// One instruction, or those of cores 0 and 1 that have met.
pub type Group<'a> = SmallVec<[Started<'a>; 1]>;

enum Event {
    /// A stream may try to start its next instruction.
    Ready { stream: usize, cause: Cause },
    /// An update becomes visible to the streams that wait for it.
    Update { core: usize, update: Update, by: SpanId },
}

enum Stop {
    Waiting(Wait),
    /// Its waits are met, but the other core has not come to the meeting.
    Meeting(sequencer::Waits),
}

struct Stream<'a> {
    sequencer: Sequencer<'a>,
    stop: Option<Stop>,
}

pub struct Machine<'a, P> {
    simulator: Simulator<'a>,
    pace: P,
    /// In the order of [`Place::stream`].
    streams: Vec<Stream<'a>>,
    /// For each core.
    semaphores: Vec<Vec<u32>>,
    events: Agenda<Event>,
    executed: u64,
}

impl<'a> Machine<'a, Timing> {
    pub fn timed(simulator: &Simulator<'a>, guess: Guess) -> Self {
        Self::new(simulator, guess, Timing::new(simulator))
    }
}

impl<'a, P: Pace> Machine<'a, P> {
    pub fn new(simulator: &Simulator<'a>, guess: Guess, pace: P) -> Self {
        let cores = simulator.executable.cores.len();
        let stream = |core, engine| Stream { sequencer: Sequencer::new(simulator, core, engine, guess), stop: None };
        let streams: Vec<_> = (0..cores).flat_map(|core| Engine::ALL.map(|engine| stream(core, engine))).collect();
        let mut events = Agenda::default();
        (0..streams.len()).for_each(|stream| events.push(0.0, Event::Ready { stream, cause: Cause::Launch }));
        let semaphores = vec![vec![0; simulator.target.semaphores as usize]; cores];
        Self { simulator: *simulator, pace, streams, semaphores, events, executed: 0 }
    }

    pub fn sequencer(&mut self, place: Place) -> &mut Sequencer<'a> {
        &mut self.streams[place.stream()].sequencer
    }

    /// Whether a branch has depended on data that was not there.
    pub fn has_guessed(&self) -> bool {
        self.streams.iter().any(|stream| stream.sequencer.has_guessed())
    }

    /// Starts what comes next, unless the program has ended.
    pub fn advance(&mut self) -> Result<Option<Group<'a>>> {
        while let Some((now, event)) = self.events.pop() {
            match event {
                Event::Update { core, update, by } => self.update(core, update, now, by),
                Event::Ready { stream, cause } => {
                    if let Some(group) = self.try_start(stream, now, cause)? {
                        return Ok(Some(group));
                    }
                }
            }
        }
        self.check_ended().map(|()| None)
    }

    fn update(&mut self, core: usize, update: Update, now: f64, by: SpanId) {
        let semaphores = &mut self.semaphores[core];
        let count = &mut semaphores[usize::from(update.semaphore)];
        *count = update.applied_to(*count);
        for stream in core * Engine::COUNT..(core + 1) * Engine::COUNT {
            let is_released = |stop: &mut Stop| matches!(stop, Stop::Waiting(wait) if wait.is_met(semaphores));
            if self.streams[stream].stop.take_if(is_released).is_some() {
                self.events.push(now, Event::Ready { stream, cause: Cause::Done(by) });
            }
        }
    }

    fn try_start(&mut self, stream: usize, now: f64, cause: Cause) -> Result<Option<Group<'a>>> {
        let Some(waits) = self.streams[stream].sequencer.next_waits()? else { return Ok(None) };
        let place = self.streams[stream].sequencer.place();
        if let Some(&wait) = waits.iter().find(|wait| !wait.is_met(&self.semaphores[place.core()])) {
            self.streams[stream].stop = Some(Stop::Waiting(wait));
            return Ok(None);
        }

        let (first_id, mut group) = (self.executed as SpanId, Group::new());
        if place.step(self.simulator.executable).instruction.meets_other_core() {
            let other = (stream + Engine::COUNT) % self.streams.len();
            let arrived = self.streams[other].stop.take_if(|stop| matches!(stop, Stop::Meeting(_)));
            let Some(Stop::Meeting(other_waits)) = arrived else {
                self.streams[stream].stop = Some(Stop::Meeting(waits));
                return Ok(None);
            };
            let mut pair = [(stream, waits), (other, other_waits)];
            pair.sort_by_key(|(stream, _)| *stream);
            for (stream, waits) in pair {
                group.push(self.start(stream, waits, now, cause)?);
            }
            self.unite(&mut group)?;
        } else {
            group.push(self.start(stream, waits, now, cause)?);
        }
        (first_id..).zip(&group).for_each(|(id, started)| self.schedule(started, id));
        Ok(Some(group))
    }

    fn start(&mut self, stream: usize, waits: sequencer::Waits, now: f64, cause: Cause) -> Result<Started<'a>> {
        let limit = self.simulator.instruction_limit.min(u64::from(SpanId::MAX) - 1);
        ensure!(self.executed < limit, Stopped::AtLimit(limit));
        ensure!(!self.simulator.interrupted.is_some_and(|flag| flag.load(Ordering::Relaxed)), Stopped::Interrupted);
        let issued = self.streams[stream].sequencer.issue(waits)?;
        let span = self.pace.book(&issued, now, cause, self.executed as SpanId);
        self.executed += 1;
        self.simulator.counter.inspect(|counter| counter.store(self.executed, Ordering::Relaxed));
        Ok(Started { issued, span })
    }

    /// Refuses a meeting of two instructions that do not belong together. An exchange ends on both cores at once.
    fn unite(&self, pair: &mut [Started]) -> Result<()> {
        let (first, second) = (&pair[0].issued, &pair[1].issued);
        let tile = |issued: &Issued| match &issued.step.instruction {
            Instruction::Sendrecv(i) => {
                Some((i.src.pattern.dtype, i.src.pattern.partitions(), i.src.pattern.elements()))
            }
            _ => None,
        };
        let describe =
            |issued: &Issued| format!("{}, `{}`", issued.place.describe(self.simulator.executable), issued.step);
        ensure!(
            tile(first) == tile(second),
            "{}, meets {}, which does not match it",
            describe(first),
            describe(second)
        );
        if tile(first).is_some() {
            let done = pair[0].span.done.max(pair[1].span.done);
            pair.iter_mut().for_each(|started| started.span.done = done);
        }
        Ok(())
    }

    fn schedule(&mut self, Started { issued, span }: &Started, id: SpanId) {
        let (core, delay) = (issued.place.core(), self.simulator.target.timing.semaphore_ns);
        if let Some(mut update) = issued.step.update {
            if let Some(time) = issued.instruction.is_dma().then(|| self.pace.nearly_done(span)).flatten() {
                let most = Update { value: update.value - 1, ..update };
                self.events.push(time + delay, Event::Update { core, update: most, by: id });
                update.value = 1;
            }
            self.events.push(span.done + delay, Event::Update { core, update, by: id });
        }
        self.events.push(span.free(), Event::Ready { stream: issued.place.stream(), cause: Cause::Free(id) });
    }
}
