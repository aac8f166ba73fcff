//! The ways into SBUF and PSUM that two engines share.
//!
//! Vector and GpSimd share one into SBUF, and Vector and Scalar those into PSUM. A target has either of two kinds.
//! A *port* is the program's to guard, with semaphores. On a *bus* or a *bank*, the hardware makes the engines take
//! turns, which costs time and needs no semaphore.

use std::ops::BitOr;

use crate::cost::{self, Cost};
use crate::{Engine, Instruction, Operand, Space, Target, Unit, View};

/// The ports that an instruction holds. Two instructions that hold the same one must not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ports {
    pub sbuf: bool,
    pub psum: bool,
}

impl Ports {
    pub fn of<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Self {
        let mut ports = Self::default();
        if instruction.info().unit == Unit::Compute {
            let (engine, features) = (instruction.engine(), &target.features);
            instruction.for_each_operand(|field, operand| match (operand.view().space, engine) {
                (Space::Sbuf, Engine::Vector | Engine::GpSimd) => ports.sbuf = features.shared_sbuf_port,
                // AWS's compiler guards only the reads.
                (Space::Psum, Engine::Vector | Engine::Scalar) if field.role.reads() => {
                    ports.psum = features.shared_psum_port;
                }
                _ => {}
            });
        }
        ports
    }
}

/// All that an instruction has to itself while it is busy. The first bit is SBUF's port or bus, and each bank of PSUM
/// has one after it. PSUM's port is all the banks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paths(u32);

impl Paths {
    const SBUF: Self = Self(1);

    pub fn of(instruction: &Instruction<View>, target: &Target) -> Self {
        let mut paths = Self::default();
        if instruction.info().unit != Unit::Compute {
            return paths;
        }
        let engine = instruction.engine();
        instruction.for_each_operand(|_, operand| paths = paths | Self::to(operand, engine, target));
        // A fast mode takes GpSimd's bus as well as Vector's own.
        if cost::is_in_fast_mode(instruction, target) { paths | Self::SBUF } else { paths }
    }

    /// Those by which a computation on `engine` reaches `operand`. One with no address is on no bank.
    pub fn to(operand: &View, engine: Engine, target: &Target) -> Self {
        let features = &target.features;
        match (operand.space, engine, operand.address) {
            (Space::Sbuf, Engine::GpSimd, _) => Self::SBUF,
            (Space::Sbuf, Engine::Vector, _) if features.shared_sbuf_port => Self::SBUF,
            (Space::Psum, Engine::Vector | Engine::Scalar, _) if features.shared_psum_port => {
                Self::banks(0, u64::from(target.psum.banks) - 1)
            }
            (Space::Psum, Engine::Vector | Engine::Scalar, Some(address)) => {
                let span = operand.pattern.byte_span(Space::Psum);
                let last = u64::from(target.psum.banks) - 1;
                let bank = |offset| (address.saturating_add_signed(offset) / target.psum.bank_bytes).min(last);
                Self::banks(bank(span.start), bank(span.end - 1))
            }
            _ => Self::default(),
        }
    }

    pub fn has_sbuf(self) -> bool {
        self.0 & Self::SBUF.0 != 0
    }

    fn banks(first: u64, last: u64) -> Self {
        Self((first..=last).map(|bank| 2 << bank).sum())
    }

    pub(super) fn count(target: &Target) -> usize {
        1 + target.psum.banks as usize
    }

    pub(super) fn numbers(self) -> impl Iterator<Item = usize> {
        let highest = (u32::BITS - self.0.leading_zeros()) as usize;
        (0..highest).filter(move |number| self.0 >> number & 1 == 1)
    }
}

impl BitOr for Paths {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// For how long some instructions hold the paths, in whatever order they run. They have no addresses, so no banks.
#[derive(Clone, Copy, Default)]
pub struct PathLoad {
    sbuf_ns: f64,
    psum_ns: f64,
}

impl PathLoad {
    pub fn add(&mut self, cost: &Cost, executions: f64) {
        if cost.paths.has_sbuf() {
            self.sbuf_ns += executions * cost.busy;
        }
        if cost.paths.0 & !Paths::SBUF.0 != 0 {
            self.psum_ns += executions * cost.busy;
        }
        // A semaphore hands the port over only when the last results have landed.
        if cost.ports.psum {
            self.psum_ns += executions * cost.tail;
        }
    }

    /// No order of the instructions takes less.
    pub fn busiest_ns(self) -> f64 {
        self.sbuf_ns.max(self.psum_ns)
    }
}
