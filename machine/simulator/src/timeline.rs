//! When each instruction ran, and what it had been waiting for.

use anyhow::{Result, ensure};
use floe_datapath::Datapath;
use floe_executable::Executable;
use floe_isa::Target;
use floe_isa::contention::Movement;
use itertools::Itertools;

use crate::constant_propagation::ConstantPropagation;
use crate::devices::{Device, run_together};
use crate::machine::{Guess, Machine};
use crate::timing::Timing;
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

/// That of the slowest device.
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

/// One device's way through the program without data.
struct Recorder<'a> {
    machine: Machine<'a, Timing>,
    propagation: Option<ConstantPropagation<'a>>,
    /// What is known only if its timeline is wanted.
    record: Option<(Vec<Span>, Traffic)>,
    latency_ns: f64,
}

impl<'a> Recorder<'a> {
    fn new(simulator: &Simulator<'a>, propagation: Option<ConstantPropagation<'a>>, is_wanted: bool) -> Self {
        let executable = simulator.executable;
        let record = is_wanted.then(|| (Vec::with_capacity(executable.steps().count()), Traffic::new(executable)));
        Self { machine: Machine::timed(simulator, Guess::ONCE), propagation, record, latency_ns: 0.0 }
    }

    /// Takes the other devices to do just as this one does.
    fn alone(simulator: &Simulator<'a>, propagation: Option<ConstantPropagation<'a>>) -> Result<Self> {
        let mut recorder = Self::new(simulator, propagation, true);
        recorder.go_on().map(|()| recorder)
    }

    /// Times every device, and records the one numbered `wanted`.
    fn together(simulator: &Simulator<'a>, wanted: Option<usize>) -> Result<Vec<Self>> {
        let start = |simulator: Simulator<'a>| {
            let alone = Self::new(&simulator, ConstantPropagation::new(&simulator), wanted == Some(simulator.device));
            Self { machine: alone.machine.among_peers(), ..alone }
        };
        let mut devices: Vec<Self> = simulator.on_each_device().map(start).collect();
        run_together(&mut devices, simulator.executable).map(|()| devices)
    }

    fn follows_device(&self) -> bool {
        self.propagation.as_ref().is_some_and(ConstantPropagation::has_loaded_from_device)
    }
}

impl<'a> Device<'a> for Recorder<'a> {
    type Pace = Timing;

    fn go_on(&mut self) -> Result<()> {
        while let Some(group) = self.machine.advance()? {
            if let Some(word) = self.propagation.as_mut().and_then(|propagation| propagation.observe(&group)) {
                self.machine.sequencer(group[0].issued.place).receive(word);
            }
            self.latency_ns = group.iter().map(|started| started.span.done).fold(self.latency_ns, f64::max);
            let Some((spans, traffic)) = &mut self.record else { continue };
            ensure!(
                spans.try_reserve(group.len()).is_ok(),
                "the program has not ended after {} instructions, and this machine has no room to record more",
                spans.len()
            );
            group.iter().for_each(|started| traffic.observe(&started.issued.instruction));
            spans.extend(group.into_iter().map(|started| started.span));
        }
        Ok(())
    }

    fn parts(&mut self) -> (&mut Machine<'a, Timing>, Option<&mut Datapath<'a>>) {
        (&mut self.machine, None)
    }
}

impl<'a> Timeline<'a> {
    pub(crate) fn record(simulator: &Simulator<'a>) -> Result<Self> {
        let limit = simulator.instruction_limit.min(simulator.executable.steps().count() as u64 + MOST_FOLLOWED);
        let followed = ConstantPropagation::new(simulator)
            .map(|propagation| Self::follow(&simulator.with_instruction_limit(limit), propagation));
        let recorder = match followed {
            Some(Err(error)) if !matches!(error.downcast_ref(), Some(Stopped::AtLimit(_))) => return Err(error),
            Some(Ok(recorder)) => recorder,
            _ => Recorder::alone(simulator, None)?,
        };
        let (spans, traffic) = recorder.record.expect("its timeline was wanted");
        Ok(Self {
            executable: simulator.executable,
            target: simulator.target,
            spans,
            guessed: recorder.machine.has_guessed(),
            compulsory_bytes: traffic.compulsory_bytes(),
            measured: None,
        })
    }

    /// The first device stands for all, unless its number has decided a branch. Then it gives the slowest.
    fn follow(simulator: &Simulator<'a>, propagation: ConstantPropagation<'a>) -> Result<Recorder<'a>> {
        let first = Recorder::alone(simulator, Some(propagation))?;
        if !simulator.executable.devices.is_several() || !first.follows_device() {
            return Ok(first);
        }
        // The devices that data would have kept in step may part ways on a guess, which is no fault of the program.
        let devices = match Recorder::together(simulator, None) {
            Err(_) if first.machine.has_guessed() => return Ok(first),
            timed => timed?,
        };
        let slowest = devices.into_iter().map(|device| device.latency_ns).position_max_by(f64::total_cmp).unwrap_or(0);
        Ok(Recorder::together(simulator, Some(slowest))?.swap_remove(slowest))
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
