//! Steps every stream through simulated time, in nanoseconds.
//!
//! An instruction starts at the latest of: its engine free, its waits met, and its ports free. It holds the engine and
//! the ports while it is busy. It is done a little later, but never before an earlier instruction of its stream. A
//! transfer is the exception: it holds its issuer only while it is issued, and is done when the DMA engines are.

mod dma;
mod events;
mod sequencer;

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use floe_executable::{Change, Update};
use floe_isa::cost::{self, Cost};
use floe_isa::{Engine, Instruction, Unit};

use self::dma::DmaEngines;
use self::events::{Event, Events};
pub use self::sequencer::{Guess, Issued, Place, Sequencer, Wait};
use crate::Simulator;
use crate::timeline::{Cause, Span, SpanId};

/// When a resource is next free, and what holds it until then.
#[derive(Clone, Copy, Default)]
struct Held {
    until: f64,
    by: Option<SpanId>,
}

struct Stream<'a> {
    sequencer: Sequencer<'a>,
    /// The wait that it has stopped at.
    blocked: Option<Wait>,
    /// When its last instruction was done, transfers apart.
    done: f64,
    /// When its last computation left the engine.
    computed: Option<f64>,
}

struct Core<'a> {
    streams: [Stream<'a>; Engine::COUNT],
    semaphores: Vec<u32>,
    sbuf_port: Held,
    psum_port: Held,
    dma: DmaEngines,
}

pub struct Machine<'a> {
    simulator: Simulator<'a>,
    cores: Vec<Core<'a>>,
    events: Events,
    /// What each scalar program takes.
    program_ns: Vec<f64>,
    executed: u64,
}

impl<'a> Machine<'a> {
    pub fn new(simulator: &Simulator<'a>, guess: Guess) -> Self {
        let Simulator { executable, target, .. } = *simulator;
        let mut events = Events::default();
        let mut stream = |core: usize, engine| {
            events.push(0.0, Event::Ready { core, engine, cause: Cause::Launch });
            Stream {
                sequencer: Sequencer::new(simulator, core, engine, guess),
                blocked: None,
                done: 0.0,
                computed: None,
            }
        };
        let cores = (0..executable.cores.len()).map(|core| Core {
            streams: Engine::ALL.map(|engine| stream(core, engine)),
            semaphores: vec![0; target.semaphores as usize],
            sbuf_port: Held::default(),
            psum_port: Held::default(),
            dma: DmaEngines::new(target),
        });
        let cores = cores.collect();
        let program_ns = executable.scalar_programs.iter();
        let program_ns = program_ns.map(|program| target.cycles_to_ns(Engine::GpSimd, program.cost().cycles as f64));
        Self { simulator: *simulator, cores, events, program_ns: program_ns.collect(), executed: 0 }
    }

    pub fn sequencer(&mut self, place: Place) -> &mut Sequencer<'a> {
        &mut self.cores[place.core()].streams[place.engine as usize].sequencer
    }

    fn streams(&self) -> impl Iterator<Item = &Stream<'a>> {
        self.cores.iter().flat_map(|core| &core.streams)
    }

    /// Whether a branch has depended on data that was not there.
    pub fn has_guessed(&self) -> bool {
        self.streams().any(|stream| stream.sequencer.has_guessed())
    }

    /// Starts the next instruction, unless the program has ended.
    pub fn advance(&mut self) -> Result<Option<(Issued<'a>, Span)>> {
        while let Some((now, event)) = self.events.pop() {
            match event {
                Event::Update { core, update, by } => self.update(core, update, now, by),
                Event::Ready { core, engine, cause } => {
                    if let Some(issued) = self.issue(core, engine)? {
                        let span = self.occupy(&issued, now, cause);
                        return Ok(Some((issued, span)));
                    }
                }
            }
        }
        self.check_ended().map(|()| None)
    }

    fn update(&mut self, core: usize, update: Update, now: f64, by: SpanId) {
        let Core { streams, semaphores, .. } = &mut self.cores[core];
        apply(update, semaphores);
        for (engine, stream) in Engine::ALL.into_iter().zip(streams) {
            if stream.blocked.take_if(|wait| wait.is_met(semaphores)).is_some() {
                self.events.push(now, Event::Ready { core, engine, cause: Cause::Done(by) });
            }
        }
    }

    fn issue(&mut self, core: usize, engine: Engine) -> Result<Option<Issued<'a>>> {
        let Core { streams, semaphores, .. } = &mut self.cores[core];
        let stream = &mut streams[engine as usize];
        let Some(waits) = stream.sequencer.next_waits()? else { return Ok(None) };
        stream.blocked = waits.iter().copied().find(|wait| !wait.is_met(semaphores));
        if stream.blocked.is_some() {
            return Ok(None);
        }
        let limit = self.simulator.instruction_limit.min(SpanId::MAX.into());
        ensure!(self.executed < limit, "the program has not ended after {limit} instructions, which is the limit");
        stream.sequencer.issue().map(Some)
    }

    /// Books all that the instruction holds, and schedules what follows from it.
    fn occupy(&mut self, issued: &Issued, now: f64, cause: Cause) -> Span {
        let (target, id) = (self.simulator.target, self.executed as SpanId);
        self.executed += 1;
        let Cost { engine, busy, tail, ports, transfer } = self.cost(issued);
        let core = issued.place.core();
        let Core { streams, sbuf_port, psum_port, dma, .. } = &mut self.cores[core];
        let stream = &mut streams[engine as usize];
        let mut span = Span { place: issued.place, start: now, busy, done: 0.0, cause, movement: None };

        let mut ports = [ports.sbuf.then_some(sbuf_port), ports.psum.then_some(psum_port)];
        for port in ports.iter().flatten() {
            if let Some(holder) = port.by.filter(|_| port.until > span.start) {
                (span.start, span.cause) = (port.until, Cause::Free(holder));
            }
        }
        if engine == Engine::Tensor && issued.instruction.info().unit == Unit::Compute {
            if stream.computed.is_none_or(|computed| computed < span.start) {
                span.busy += cost::weight_load_ns(target);
            }
            stream.computed = Some(span.free());
        }
        ports.iter_mut().flatten().for_each(|port| **port = Held { until: span.free(), by: Some(id) });

        if let Some(transfer) = transfer {
            let movement = dma.book(&transfer, span.start + target.timing.dma.start_ns, id);
            (span.done, span.movement) = (movement.end + target.timing.dma.completion_ns, Some(movement));
        } else {
            stream.done = stream.done.max(span.free() + tail);
            span.done = stream.done;
        }
        if let Some(update) = issued.step.update {
            self.events.push(span.done + target.timing.semaphore_ns, Event::Update { core, update, by: id });
        }
        self.events.push(span.free(), Event::Ready { core, engine, cause: Cause::Free(id) });
        span
    }

    fn cost(&self, issued: &Issued) -> Cost {
        let target = self.simulator.target;
        // The stored instruction still shows which offsets are in registers.
        let mut cost = cost::cost(&issued.step.instruction, target);
        match &issued.step.instruction {
            Instruction::ScalarProgram(call) => cost.busy += self.program_ns[call.program as usize],
            _ if issued.branched => cost.busy = target.timing.taken_branch_ns,
            _ => {}
        }
        cost
    }

    /// With no event left, a stream that has not ended never will.
    fn check_ended(&self) -> Result<()> {
        let mut report = String::new();
        for core in &self.cores {
            for stream in &core.streams {
                let Some(Wait { semaphore, threshold }) = stream.blocked else { continue };
                let waiter = stream.sequencer.place().describe(self.simulator.executable);
                let count = core.semaphores[usize::from(semaphore)];
                write!(report, "\n  {waiter} waits for s{semaphore} >= {threshold}, which stands at {count}")?;
                match core.streams.iter().find_map(|stream| stream.sequencer.next_update_of(semaphore)) {
                    Some(place) => write!(report, " until {}", place.describe(self.simulator.executable))?,
                    None => write!(report, " and has no update to come")?,
                }
            }
        }
        if report.is_empty() { Ok(()) } else { bail!("deadlock: no stream can go on{report}") }
    }
}

pub fn apply(Update { semaphore, change, value }: Update, semaphores: &mut [u32]) {
    let count = &mut semaphores[usize::from(semaphore)];
    *count = match change {
        Change::Add => count.wrapping_add(value),
        Change::Subtract => count.wrapping_sub(value),
        Change::Set => value,
    };
}
