//! The timing model for one instruction. [`contention`](crate::contention) adds what depends on its neighbours.
//!
//! An instruction holds its engine and its paths for `busy`. Its results and its semaphore update land `tail` later,
//! in program order. Times are in nanoseconds, and the instruction must have passed [`rules`](crate::rules).

mod cycles;
mod transfer;

pub use self::transfer::Transfer;
use crate::contention::{Paths, Ports};
use crate::generated::{any_compute, any_dma};
use crate::{BranchCondition, DgeMode, Engine, Instruction, Operand, Target, Unit, View};

#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    pub engine: Engine,
    /// For a transfer, the time to issue it. For a scalar program, only the start-up, until [`Self::with_program`].
    /// A branch is costed as taken only if it always is.
    pub busy: f64,
    pub tail: f64,
    /// Whether it runs on Tensor's array, and so takes longer if it finds that idle.
    pub uses_array: bool,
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
    pub fn latency(&self, target: &Target) -> f64 {
        let dma = &target.timing.dma;
        match &self.transfer {
            Some(transfer) => dma.start_ns + transfer.longest_ns() + dma.completion_ns,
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

/// What a matmul or a Tensor transpose takes on top when it does not directly follow another.
pub(crate) fn weight_load_ns(target: &Target) -> f64 {
    target.cycles_to_ns(Engine::Tensor, target.timing.weight_load_cycles as f64)
}

fn cost_of_views(instruction: &Instruction<View>, target: &Target) -> Cost {
    let (engine, timing) = (instruction.engine(), &target.timing);
    let (busy, tail) = match instruction {
        Instruction::RegisterLoad(_) | Instruction::RegisterStore(_) => (timing.register_memory_ns, 0.0),
        Instruction::Branch(i) if i.condition == BranchCondition::Always => (timing.taken_branch_ns, 0.0),
        Instruction::CoreBarrier(_) => (timing.core_barrier_ns, 0.0),
        Instruction::RegisterMove(_) | Instruction::RegisterAlu(_) | Instruction::Wait(_) | Instruction::Branch(_) => {
            (timing.sequencer_ns, 0.0)
        }
        any_dma!() => (issue_ns(instruction, target), 0.0),
        any_compute!() => compute_ns(instruction, target),
    };
    Cost {
        engine,
        busy,
        tail,
        uses_array: engine == Engine::Tensor && instruction.info().unit == Unit::Compute,
        paths: Paths::of(instruction, target),
        ports: Ports::of(instruction, target),
        transfer: Transfer::of(instruction, target),
    }
}

fn issue_ns(instruction: &Instruction<View>, target: &Target) -> f64 {
    let generated = match instruction.dge_mode() {
        Some(DgeMode::Unknown) => instruction.has_runtime_address(),
        mode => matches!(mode, Some(DgeMode::Swdge | DgeMode::Hwdge)),
    };
    let dma = &target.timing.dma;
    if generated { dma.dge_issue_ns } else { dma.static_issue_ns }
}

fn compute_ns(instruction: &Instruction<View>, target: &Target) -> (f64, f64) {
    let (engine, timing) = (instruction.engine(), &target.timing);
    if let Instruction::LoadActivationTable(_) = instruction {
        return (timing.table_load_ns, 0.0);
    }
    let ns = |cycles: u64| target.cycles_to_ns(engine, cycles as f64);
    let (startup, tail) = match engine {
        Engine::Tensor => (0, timing.matmul_tail_ns),
        Engine::Vector => (timing.startup_cycles, ns(timing.vector_tail_cycles)),
        Engine::Scalar => (timing.startup_cycles, ns(timing.scalar_tail_cycles)),
        Engine::GpSimd | Engine::Sync => (timing.gpsimd_startup_cycles, 0.0),
    };
    let floor = if instruction.has_runtime_address() { timing.runtime_offset_cycles } else { 0 };
    (ns((startup + cycles::work(instruction, target)).max(floor)), tail)
}
