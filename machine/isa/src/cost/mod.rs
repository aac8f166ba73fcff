//! The timing model for one instruction. [`contention`](crate::contention) adds what depends on its neighbours.
//!
//! An instruction holds its engine and its paths for `busy`. Its results and its semaphore update land `tail` later,
//! in program order. Times are in nanoseconds, and the instruction must have passed [`rules`](crate::rules).

mod array;
mod cycles;
mod transfer;

pub use self::array::{ArrayWork, Stage};
pub use self::transfer::Transfer;
use crate::contention::{Paths, Ports};
use crate::generated::{any_compute, any_dma};
use crate::{BranchCondition, Engine, Instruction, Operand, Target, View};

#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    pub engine: Engine,
    /// For a transfer, the time to issue it. For a scalar program, only the start-up, until [`Self::with_program`].
    /// A branch is costed as taken only if it always is.
    pub busy: f64,
    pub tail: f64,
    /// What it asks of Tensor's array. `busy` is then its pace in a run of such work at full speed.
    pub array: Option<ArrayWork<f64>>,
    /// Whether its sequencer can do it while the engine is still busy with the instruction before.
    pub runs_ahead: bool,
    pub paths: Paths,
    /// Those of its paths that need a semaphore.
    pub ports: Ports,
    /// The work that it hands to the DMA engines.
    pub transfer: Option<Transfer>,
}

impl Cost {
    /// That of a `scalar_program` whose bytecode takes `cycles`.
    #[must_use]
    pub fn with_program(self, cycles: u64, target: &Target) -> Self {
        Self { busy: self.busy + target.cycles_to_ns(Engine::GpSimd, cycles as f64), ..self }
    }

    /// From its start until its results land, if nothing else competes.
    pub fn latency(&self) -> f64 {
        match &self.transfer {
            Some(Transfer { collective_ns: Some(ns), .. }) => self.busy + ns,
            Some(transfer) => transfer.issue.start_ns + transfer.longest_ns() + transfer.completion_ns,
            None => self.busy + self.tail,
        }
    }
}

pub fn cost<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Cost {
    cost_of_views(&instruction.map(Operand::view), target)
}

pub(crate) fn is_in_fast_mode(instruction: &Instruction<View>, target: &Target) -> bool {
    cycles::fast_mode(instruction, target).is_some()
}

fn cost_of_views(instruction: &Instruction<View>, target: &Target) -> Cost {
    let timing = &target.timing;
    let (mut array, transfer) = (ArrayWork::of(instruction, target), Transfer::of(instruction, target));
    if let Some(ArrayWork { passes, .. }) = &mut array {
        passes.feeding = passes.feeding.max(least_ns(instruction, target));
    }
    let (busy, tail) = match instruction {
        Instruction::RegisterLoad(_) | Instruction::RegisterStore(_) | Instruction::RankId(_) => {
            (timing.register_memory_ns, 0.0)
        }
        Instruction::Branch(i) if i.condition == BranchCondition::Always => (timing.taken_branch_ns, 0.0),
        Instruction::CoreBarrier(_) => (timing.core_barrier_ns, 0.0),
        Instruction::RegisterMove(_)
        | Instruction::RegisterAlu(_)
        | Instruction::Wait(_)
        | Instruction::Branch(_)
        | Instruction::Opaque(_) => (timing.sequencer_ns, 0.0),
        any_dma!() => (transfer.as_ref().expect("it is a transfer").issue.busy_ns, 0.0),
        any_compute!() => compute_ns(instruction, array, target),
    };
    Cost {
        engine: instruction.engine(),
        busy,
        tail,
        array,
        runs_ahead: matches!(
            instruction,
            Instruction::Wait(_) | Instruction::RegisterMove(_) | Instruction::RegisterAlu(_)
        ),
        paths: Paths::of(instruction, target),
        ports: Ports::of(instruction, target),
        transfer,
    }
}

fn compute_ns(instruction: &Instruction<View>, array: Option<ArrayWork<f64>>, target: &Target) -> (f64, f64) {
    let (engine, timing) = (instruction.engine(), &target.timing);
    if let Instruction::LoadActivationTable(_) = instruction {
        return (timing.table_load_ns, 0.0);
    }
    let ns = |cycles: u64| target.cycles_to_ns(engine, cycles as f64);
    if let Some(array) = array {
        let tail = if array.passes == Stage::default() { 0.0 } else { timing.array.tail_ns };
        return (array.period_ns(), tail);
    }
    let pipeline = timing.pipeline(engine);
    let busy = ns(pipeline.startup_cycles + cycles::work(instruction, target));
    (busy.max(least_ns(instruction, target)), ns(pipeline.tail_cycles))
}

/// A computation with a run-time offset takes at least this.
fn least_ns(instruction: &Instruction<View>, target: &Target) -> f64 {
    let cycles = if instruction.has_runtime_address() { target.timing.runtime_offset_cycles } else { 0 };
    target.cycles_to_ns(instruction.engine(), cycles as f64)
}
