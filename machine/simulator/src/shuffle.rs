//! Runs a program in a random order that its semaphores allow.
//!
//! Every delay is drawn from a range of many orders of magnitude, so one stream often runs far ahead, and one
//! instruction often stays in flight while many others pass it. This shares no reasoning with the checker, so it can
//! judge whether a program that the checker accepts is harmless.

use std::collections::VecDeque;

use anyhow::Result;
use fastrand::Rng;
use floe_datapath::Datapath;
use floe_executable::Executable;
use floe_isa::{Engine, Instruction};

use crate::devices::{Device, Inputs, run_together};
use crate::machine::{Agenda, Group, Guess, Issued, Machine, Pace};
use crate::timeline::{Cause, Span, SpanId};
use crate::{Simulator, run};

/// The longest delay is e to this power times the shortest.
const SPREAD: f64 = 14.0;

struct Erratic {
    random: Rng,
    /// For each stream, how long it takes over an instruction, and when its last one was done.
    streams: Vec<(f64, f64)>,
    /// For each core and queue, when its last transfer was done.
    queues: Vec<Vec<f64>>,
    /// For each stream, when the instructions that fill its engine's pipeline are done.
    pipelines: Vec<VecDeque<f64>>,
    pipeline_depth: usize,
}

fn delay(random: &mut Rng) -> f64 {
    (random.f64() * SPREAD).exp()
}

impl Pace for Erratic {
    fn book(&mut self, issued: &Issued, now: f64, cause: Cause, _: SpanId) -> Span {
        let (busy, last_done) = &mut self.streams[issued.place.stream()];
        if *busy == 0.0 || self.random.u8(..16) == 0 {
            *busy = delay(&mut self.random);
        }
        let mut done = now + *busy + delay(&mut self.random);
        if !issued.instruction.is_dma() {
            done = done.max(*last_done);
            *last_done = done;
        }
        if let Some(queue) = issued.step.queue() {
            let last_done = queue.entry(&mut self.queues[issued.place.core()]);
            done = done.max(*last_done);
            *last_done = done;
        }
        let mut busy = *busy;
        if issued.instruction.is_in_short_pipeline() {
            let pipeline = &mut self.pipelines[issued.place.stream()];
            pipeline.push_back(done);
            // A full pipeline holds up the stream.
            if pipeline.len() == self.pipeline_depth {
                busy = pipeline.pop_front().map_or(busy, |oldest| busy.max(oldest - now + 1.0));
            }
        }
        Span { place: issued.place, start: now, busy, done, cause, movement: None }
    }

    fn nearly_done(&mut self, transfer: &Span) -> Option<f64> {
        Some(transfer.done.min(transfer.start + delay(&mut self.random)))
    }
}

struct Shuffled<'a> {
    executable: &'a Executable,
    machine: Machine<'a, Erratic>,
    datapath: Datapath<'a>,
    random: Rng,
    in_flight: Agenda<Group<'a>>,
    /// For each stream, when its last instruction that keeps its order takes effect.
    last_in_order: Vec<f64>,
}

impl<'a> Shuffled<'a> {
    fn new(simulator: &Simulator<'a>, inputs: Inputs<'a>, mut random: Rng) -> Result<Self> {
        let executable = simulator.executable;
        let streams = executable.cores.len() * Engine::COUNT;
        let pace = Erratic {
            random: random.fork(),
            streams: vec![(0.0, 0.0); streams],
            queues: vec![Vec::new(); executable.cores.len()],
            pipelines: vec![VecDeque::new(); streams],
            pipeline_depth: simulator.target.pipeline_depth,
        };
        let (machine, datapath) =
            (Machine::new(simulator, Guess::ONCE, pace).among_peers(), run::load(simulator, inputs)?);
        Ok(Self {
            executable,
            machine,
            datapath,
            random,
            in_flight: Agenda::default(),
            last_in_order: vec![0.0; streams],
        })
    }

    fn execute(&mut self, group: &Group) -> Result<run::Effect> {
        run::execute(&mut self.datapath, group).map_err(|error| group[0].issued.place.blame(self.executable, error))
    }

    fn land_until(&mut self, time: f64) -> Result<()> {
        while let Some(due) = self.in_flight.pop_due(time) {
            self.execute(&due)?;
        }
        Ok(())
    }
}

impl<'a> Device<'a> for Shuffled<'a> {
    type Pace = Erratic;

    fn go_on(&mut self) -> Result<()> {
        while let Some(group) = self.machine.advance()? {
            let (Issued { place, instruction, .. }, span) = (&group[0].issued, &group[0].span);
            self.land_until(span.start)?;
            if let Instruction::RegisterLoad(_) | Instruction::RangeCheck(_) = **instruction {
                if let Some(word) = self.execute(&group)?.loaded {
                    self.machine.sequencer(*place).receive(word);
                }
                continue;
            }
            // An instruction takes effect as it starts, or as it ends. The array and the accumulators keep their order.
            let mut time = if self.random.bool() { span.start } else { span.done };
            if place.engine == Engine::Tensor || instruction.accumulators().is_some() {
                time = time.max(self.last_in_order[place.stream()]);
                self.last_in_order[place.stream()] = time;
            }
            self.in_flight.push(time, group);
        }
        // A collective takes effect as it is triggered.
        self.land_until(self.machine.paused_since().unwrap_or(f64::INFINITY))
    }

    fn parts(&mut self) -> (&mut Machine<'a, Erratic>, Option<&mut Datapath<'a>>) {
        (&mut self.machine, Some(&mut self.datapath))
    }
}

/// Takes the inputs of each device, and gives the outputs of each.
pub fn run<'a>(simulator: &Simulator<'a>, inputs: Vec<Inputs<'a>>, seed: u64) -> Result<Vec<Vec<Vec<u8>>>> {
    let start = |((simulator, inputs), number)| Shuffled::new(&simulator, inputs, Rng::with_seed(seed ^ number << 32));
    let mut devices = simulator.on_each_device().zip(inputs).zip(0u64..).map(start).collect::<Result<Vec<_>>>()?;
    run_together(&mut devices, simulator.executable)?;
    devices.into_iter().map(|device| device.datapath.into_outputs()).collect()
}
