//! When each instruction ran, and what it had been waiting for.

use anyhow::{Result, ensure};
use floe_executable::Executable;
use floe_isa::Target;
use floe_isa::contention::Movement;

use crate::constant_propagation::ConstantPropagation;
use crate::machine::{Guess, Machine};
use crate::traffic::Traffic;
use crate::{Place, Simulator, Stopped};

/// Loops that repeat more instructions than this, or never end, are counted as if they depended on data.
const MOST_FOLLOWED: u64 = 10_000_000;

/// A position in [`Timeline::spans`].
pub type SpanId = u32;

/// The last thing that an instruction needed before it could start.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Launch,
    /// That instruction let go of the engine, or of a port.
    Free(SpanId),
    /// That instruction was done, and updated a semaphore.
    Done(SpanId),
}

/// One execution of an instruction. Times are in nanoseconds from the launch.
#[derive(Clone, Debug)]
pub struct Span {
    pub place: Place,
    pub start: f64,
    /// How long it holds its engine.
    pub busy: f64,
    /// When its results are in memory.
    pub done: f64,
    pub cause: Cause,
    pub movement: Option<Movement<f64, SpanId>>,
}

impl Span {
    /// When it lets go of its engine.
    pub fn free(&self) -> f64 {
        self.start + self.busy
    }
}

pub struct Timeline<'a> {
    pub executable: &'a Executable,
    pub target: &'static Target,
    /// Every instruction that executed. Those of one stream are in order.
    pub spans: Vec<Span>,
    /// Whether data would have decided a branch.
    pub guessed: bool,
    /// The HBM traffic that no schedule could avoid.
    pub compulsory_bytes: u64,
    /// Set if the times are a device's, and not the simulator's.
    pub measured: Option<Measured>,
}

/// What a device's trace has in place of the patterns of its transfers.
#[derive(Clone, Debug)]
pub struct Measured {
    /// The part of the run that lies before and after the program.
    pub launch_ns: f64,
    /// For each core, the mean time for which its DMA engines moved data.
    pub dma_busy_ns: Vec<f64>,
    pub dma_bytes: u64,
    /// The transfers whose ends it does not tell, in order. Each is taken to end with its issue.
    pub untimed: Vec<SpanId>,
}

impl<'a> Timeline<'a> {
    pub(crate) fn record(simulator: &Simulator<'a>) -> Result<Self> {
        if let Some(propagation) = ConstantPropagation::new(simulator) {
            let limit = simulator.instruction_limit.min(simulator.executable.steps().count() as u64 + MOST_FOLLOWED);
            match Self::record_with(&simulator.with_instruction_limit(limit), Some(propagation)) {
                Err(error) if matches!(error.downcast_ref(), Some(Stopped::AtLimit(_))) => {}
                followed => return followed,
            }
        }
        Self::record_with(simulator, None)
    }

    fn record_with(simulator: &Simulator<'a>, mut propagation: Option<ConstantPropagation>) -> Result<Self> {
        let (mut machine, mut traffic) = (Machine::timed(simulator, Guess::ONCE), Traffic::new(simulator.executable));
        let mut spans = Vec::with_capacity(simulator.executable.steps().count());
        while let Some(group) = machine.advance()? {
            ensure!(
                spans.try_reserve(group.len()).is_ok(),
                "the program has not ended after {} instructions, and this machine has no room to record more",
                spans.len()
            );
            if let Some(word) = propagation.as_mut().and_then(|propagation| propagation.observe(&group)) {
                machine.sequencer(group[0].issued.place).receive(word);
            }
            group.iter().for_each(|started| traffic.observe(&started.issued.instruction));
            spans.extend(group.into_iter().map(|started| started.span));
        }
        Ok(Self {
            executable: simulator.executable,
            target: simulator.target,
            spans,
            guessed: machine.has_guessed(),
            compulsory_bytes: traffic.compulsory_bytes(),
            measured: None,
        })
    }

    /// Where its times come from, as every report must say.
    pub fn times(&self) -> &'static str {
        if self.measured.is_some() { "measured" } else { "simulated" }
    }

    /// The time from the first instruction's start until the last is done.
    pub fn latency_ns(&self) -> f64 {
        self.spans.iter().map(|span| span.done).fold(0.0, f64::max)
    }
}
