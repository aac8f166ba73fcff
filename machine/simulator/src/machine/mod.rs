//! Steps every stream through simulated time, in nanoseconds.
//!
//! This is the part that every order has in common: streams start their instructions in order, and stop at waits and
//! at meetings with the other core. How long each instruction then takes is for a [`Pace`] to say. A machine is one
//! device. Among others it pauses at each collective, and alone it takes them to be just where it is.

mod agenda;
mod deadlock;
mod sequencer;

use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use floe_executable::{Operand, Update};
use floe_isa::{Engine, Instruction, Sendrecv};
use smallvec::{SmallVec, smallvec};

pub use self::agenda::Agenda;
pub use self::sequencer::{Guess, Issued, Place, Sequencer, Wait};
use crate::devices::are_alike;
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

/// One instruction, or those of the cores that have met, in the order of the cores.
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

/// What is about to start: one instruction, or those of the cores that have met.
struct Starting<'a> {
    issued: SmallVec<[Issued<'a>; 1]>,
    now: f64,
    cause: Cause,
}

/// A collective at which a machine has paused.
struct Pause<'a> {
    starting: Starting<'a>,
    is_over: bool,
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
    has_peers: bool,
    pause: Option<Pause<'a>>,
    /// When the last collective is done.
    collectives_done: f64,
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
        let (executed, has_peers, pause, collectives_done) = Default::default();
        Self { simulator: *simulator, pace, streams, semaphores, events, executed, has_peers, pause, collectives_done }
    }

    /// Makes it pause at each collective, until [`Self::resume`].
    #[must_use]
    pub fn among_peers(self) -> Self {
        Self { has_peers: true, ..self }
    }

    /// The collective that it has paused at, and when this device is ready for that.
    pub fn arrival(&self) -> Option<(&Issued<'a>, f64)> {
        let Starting { issued, now, .. } = &self.pause.as_ref().filter(|pause| !pause.is_over)?.starting;
        let triggered = now + self.simulator.target.timing.dma.static_descriptors.busy_ns;
        Some((&issued[0], triggered.max(self.collectives_done)))
    }

    pub fn paused_since(&self) -> Option<f64> {
        Some(self.pause.as_ref()?.starting.now)
    }

    /// Lets the collective that it has paused at start, no earlier than `time`.
    pub fn resume(&mut self, time: f64) {
        let pause = self.pause.as_mut().expect("it has paused");
        pause.starting.issued.iter_mut().for_each(|issued| issued.peers_ready = time);
        pause.is_over = true;
    }

    pub fn sequencer(&mut self, place: Place) -> &mut Sequencer<'a> {
        &mut self.streams[place.stream()].sequencer
    }

    /// Whether a branch has depended on data that was not there.
    pub fn has_guessed(&self) -> bool {
        self.streams.iter().any(|stream| stream.sequencer.has_guessed())
    }

    /// Starts what comes next, unless the program has ended or paused.
    pub fn advance(&mut self) -> Result<Option<Group<'a>>> {
        if self.pause.is_some() {
            return Ok(self.pause.take_if(|pause| pause.is_over).map(|pause| self.start(pause.starting)));
        }
        while let Some((now, event)) = self.events.pop() {
            match event {
                Event::Update { core, update, by } => self.update(core, update, now, by),
                Event::Ready { stream, cause } => {
                    let Some(starting) = self.try_issue(stream, now, cause)? else { continue };
                    if self.has_peers && starting.issued[0].instruction.is_collective() {
                        self.pause = Some(Pause { starting, is_over: false });
                        return Ok(None);
                    }
                    return Ok(Some(self.start(starting)));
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

    fn try_issue(&mut self, stream: usize, now: f64, cause: Cause) -> Result<Option<Starting<'a>>> {
        let Some(waits) = self.streams[stream].sequencer.next_waits()? else { return Ok(None) };
        let place = self.streams[stream].sequencer.place();
        if let Some(&wait) = waits.iter().find(|wait| !wait.is_met(&self.semaphores[place.core()])) {
            self.streams[stream].stop = Some(Stop::Waiting(wait));
            return Ok(None);
        }

        let limit = self.simulator.instruction_limit.min(u64::from(SpanId::MAX) - Engine::COUNT as u64);
        ensure!(self.executed < limit, Stopped::AtLimit(limit));
        ensure!(!self.simulator.interrupted.is_some_and(|flag| flag.load(Ordering::Relaxed)), Stopped::Interrupted);
        if !place.step(self.simulator.executable).instruction.meets_other_core() {
            let issued = smallvec![self.streams[stream].sequencer.issue(waits)?];
            return Ok(Some(Starting { issued, now, cause }));
        }

        self.streams[stream].stop = Some(Stop::Meeting(waits));
        let like_streams = (place.engine as usize..self.streams.len()).step_by(Engine::COUNT);
        if !like_streams.clone().all(|stream| matches!(self.streams[stream].stop, Some(Stop::Meeting(_)))) {
            return Ok(None);
        }
        let mut issued = SmallVec::new();
        for stream in like_streams {
            let Some(Stop::Meeting(waits)) = self.streams[stream].stop.take() else { unreachable!("it has come") };
            issued.push(self.streams[stream].sequencer.issue(waits)?);
        }
        issued[1..].iter().try_for_each(|other| self.check_match(&issued[0], other))?;
        Ok(Some(Starting { issued, now, cause }))
    }

    fn start(&mut self, Starting { issued, now, cause }: Starting<'a>) -> Group<'a> {
        let (first_id, mut group) = (self.executed as SpanId, Group::new());
        for (id, issued) in (first_id..).zip(issued) {
            group.push(Started { span: self.pace.book(&issued, now, cause, id), issued });
        }
        self.executed += group.len() as u64;
        self.simulator.counter.inspect(|counter| counter.store(self.executed, Ordering::Relaxed));

        // A transfer that the cores make together ends on all at once.
        if group.len() > 1 && group[0].issued.instruction.is_dma() {
            let done = group.iter().map(|started| started.span.done).fold(0.0, f64::max);
            group.iter_mut().for_each(|started| started.span.done = done);
        }
        if self.has_peers && group[0].issued.instruction.is_collective() {
            self.collectives_done = group[0].span.done;
        }
        (first_id..).zip(&group).for_each(|(id, started)| self.schedule(started, id));
        group
    }

    /// Refuses a meeting of two instructions that do not belong together.
    fn check_match(&self, first: &Issued, second: &Issued) -> Result<()> {
        let tile = |i: &Sendrecv<Operand>| (i.src.pattern.dtype, i.src.pattern.partitions(), i.src.pattern.elements());
        let (one, other) = (&*first.instruction, &*second.instruction);
        let belong_together = match (one, other, one.collective().zip(other.collective())) {
            (Instruction::Sendrecv(one), Instruction::Sendrecv(other), _) => tile(one) == tile(other),
            // Each core may have a copy of a constant, so only the results must be the same bytes.
            (_, _, Some((one, other))) => {
                are_alike(&one, &other) && one.groups == other.groups && one.dsts == other.dsts
            }
            _ => one.opcode() == other.opcode(),
        };
        let describe =
            |issued: &Issued| format!("{}, `{}`", issued.place.describe(self.simulator.executable), issued.step);
        ensure!(belong_together, "{}, meets {}, which does not match it", describe(first), describe(second));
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
