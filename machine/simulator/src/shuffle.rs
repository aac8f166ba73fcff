//! Runs a program in a random order that its semaphores allow.
//!
//! Every delay is drawn from a range of many orders of magnitude, so one stream often runs far ahead, and one
//! instruction often stays in flight while many others pass it. This shares no reasoning with the checker, so it can
//! judge whether a program that the checker accepts is harmless.

use std::borrow::Cow;
use std::collections::VecDeque;

use anyhow::Result;
use fastrand::Rng;
use floe_isa::{Engine, Instruction};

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

pub fn run<'a>(simulator: &Simulator<'a>, inputs: Vec<Cow<'a, [u8]>>, seed: u64) -> Result<Vec<Vec<u8>>> {
    let (executable, mut random) = (simulator.executable, Rng::with_seed(seed));
    let streams = executable.cores.len() * Engine::COUNT;
    let pace = Erratic {
        random: random.fork(),
        streams: vec![(0.0, 0.0); streams],
        queues: vec![Vec::new(); executable.cores.len()],
        pipelines: vec![VecDeque::new(); streams],
        pipeline_depth: simulator.target.pipeline_depth,
    };
    let (mut machine, mut datapath) = (Machine::new(simulator, Guess::ONCE, pace), run::load(simulator, inputs)?);
    let mut execute = |group: &Group| {
        run::execute(&mut datapath, group).map_err(|error| group[0].issued.place.blame(executable, error))
    };
    let (mut in_flight, mut last_in_order) = (Agenda::default(), vec![0.0f64; streams]);
    loop {
        let group = machine.advance()?;
        while let Some(due) = in_flight.pop_due(group.as_ref().map_or(f64::INFINITY, |group| group[0].span.start)) {
            execute(&due)?;
        }
        let Some(group) = group else { break };
        let (Issued { place, instruction, .. }, span) = (&group[0].issued, &group[0].span);
        if let Instruction::RegisterLoad(_) | Instruction::RangeCheck(_) = **instruction {
            if let Some(word) = execute(&group)?.loaded {
                machine.sequencer(*place).receive(word);
            }
            continue;
        }
        // An instruction takes effect as it starts, or as it ends. The array and the accumulators keep their order.
        let mut time = if random.bool() { span.start } else { span.done };
        if place.engine == Engine::Tensor || instruction.accumulators().is_some() {
            time = time.max(last_in_order[place.stream()]);
            last_in_order[place.stream()] = time;
        }
        in_flight.push(time, group);
    }
    datapath.into_outputs()
}
