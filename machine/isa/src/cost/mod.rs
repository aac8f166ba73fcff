//! The timing model for one instruction. The simulator adds what depends on its neighbours.
//!
//! An instruction holds its engine and its ports for `busy`. Its results and its semaphore update land `tail` later,
//! in program order. Times are in nanoseconds, and the instruction must have passed [`rules`](crate::rules).

mod cycles;
mod transfer;

pub use self::transfer::Transfer;
use crate::generated::{any_compute, any_dma};
use crate::{BranchCondition, DgeMode, Engine, Instruction, Operand, Space, Target, Unit, View};

#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    pub engine: Engine,
    /// For a transfer, the time to issue it. For a scalar program, only the start-up: its own cycles come on top.
    /// A matmul that finds the array idle takes [`weight_load_ns`] more, and a branch is costed as taken only if it
    /// always is.
    pub busy: f64,
    pub tail: f64,
    pub ports: Ports,
    /// The work that it hands to the DMA engines.
    pub transfer: Option<Transfer>,
}

impl Cost {
    /// From its start until its results land, if nothing else competes.
    pub fn latency(&self, target: &Target) -> f64 {
        let dma = &target.timing.dma;
        match &self.transfer {
            Some(transfer) => dma.start_ns + transfer.longest_ns() + dma.completion_ns,
            None => self.busy + self.tail,
        }
    }
}

/// The memory ports that two engines share. Two instructions that hold the same one must not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ports {
    /// Shared by Vector and GpSimd.
    pub sbuf: bool,
    /// Shared by Vector and Scalar.
    pub psum: bool,
}

pub fn cost<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Cost {
    cost_of_views(&instruction.map(Operand::view), target)
}

pub fn ports<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Ports {
    let mut ports = Ports::default();
    if instruction.info().unit == Unit::Compute {
        let (engine, features) = (instruction.engine(), &target.features);
        instruction.for_each_operand(|_, operand| match (operand.view().space, engine) {
            (Space::Sbuf, Engine::Vector | Engine::GpSimd) => ports.sbuf = features.shared_sbuf_port,
            (Space::Psum, Engine::Vector | Engine::Scalar) => ports.psum = features.shared_psum_port,
            _ => {}
        });
    }
    ports
}

/// What an instruction has to itself while it is busy, on a target whose hardware makes the engines take turns.
/// Unlike [`Ports`], these cost time but need no semaphore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arbitrated {
    /// The bus to SBUF that GpSimd shares with Vector's fast modes.
    pub sbuf_bus: bool,
    /// A bit for each bank of PSUM that Vector or Scalar is on.
    pub psum_banks: u32,
}

/// An operand with no address counts for no bank.
pub fn arbitrated<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Arbitrated {
    let (mut held, engine, features) = (Arbitrated::default(), instruction.engine(), &target.features);
    if instruction.info().unit != Unit::Compute || engine == Engine::Tensor {
        return held;
    }
    instruction.for_each_operand(|_, operand| match operand.view() {
        View { space: Space::Sbuf, .. } => held.sbuf_bus |= engine == Engine::GpSimd && !features.shared_sbuf_port,
        View { space: Space::Psum, address: Some(address), pattern, .. } if !features.shared_psum_port => {
            let span = pattern.byte_span(Space::Psum);
            let bank = |offset| address.saturating_add_signed(offset) / target.psum.bank_bytes;
            (bank(span.start)..=bank(span.end - 1)).for_each(|bank| held.psum_banks |= 1 << bank);
        }
        _ => {}
    });
    held.sbuf_bus |= features.vector_fast_modes && cycles::fast_mode(&instruction.map(Operand::view), target).is_some();
    held
}

/// What a matmul or a Tensor transpose takes on top when it does not directly follow another.
pub fn weight_load_ns(target: &Target) -> f64 {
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
    Cost { engine, busy, tail, ports: ports(instruction, target), transfer: Transfer::of(instruction, target) }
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
