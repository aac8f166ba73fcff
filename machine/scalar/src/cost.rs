//! What a scalar program costs, from its text alone.
//!
//! An operation takes one cycle, or twenty if it works on 64 bits, divides, is transcendental or touches HBM. No
//! measurement is published, so both figures are assumptions. A loop pays for its count and its branch on every
//! trip, an `If` costs its dearer side, and a loop whose trips depend on data counts once.

use crate::{Binary, Code, Instruction, Register, Unary};

/// GpSimd's processors, over which a parallel loop is spread.
pub const PROCESSORS: u64 = 8;

const FAST_CYCLES: u64 = 1;
const SLOW_CYCLES: u64 = 20;

/// The cost of one run. Counts saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// GpSimd cycles, on the busiest processor.
    pub cycles: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// A loop's trip count depends on data, and it was counted once.
    pub data_dependent: bool,
}

impl Cost {
    fn cycles(cycles: u64) -> Self {
        Self { cycles, ..Self::default() }
    }

    fn combine(self, other: Self, counts: fn(u64, u64) -> u64) -> Self {
        Self {
            cycles: counts(self.cycles, other.cycles),
            read_bytes: counts(self.read_bytes, other.read_bytes),
            written_bytes: counts(self.written_bytes, other.written_bytes),
            data_dependent: self.data_dependent || other.data_dependent,
        }
    }

    fn then(self, next: Self) -> Self {
        self.combine(next, u64::saturating_add)
    }

    fn repeated(self, trips: u64, processors: u64) -> Self {
        Self {
            cycles: self.cycles.saturating_mul(trips.div_ceil(processors)),
            read_bytes: self.read_bytes.saturating_mul(trips),
            written_bytes: self.written_bytes.saturating_mul(trips),
            ..self
        }
    }
}

pub(crate) fn of(code: &Code) -> Cost {
    block(code, &mut code.instructions.iter().copied()).0
}

/// Consumes a block, and returns its cost and the instruction that closed it. The validator bounds the recursion.
fn block(code: &Code, rest: &mut impl Iterator<Item = Instruction>) -> (Cost, Option<Instruction>) {
    let branch = Cost::cycles(FAST_CYCLES);
    let operation = |slow: bool, registers: &[Register]| {
        let wide = registers.iter().any(|&register| code.type_of(register).bits() == 64);
        Cost::cycles(if slow || wide { SLOW_CYCLES } else { FAST_CYCLES })
    };
    let mut total = Cost::default();
    while let Some(instruction) = rest.next() {
        total = total.then(match instruction {
            Instruction::Constant { dst, .. } | Instruction::Select { dst, .. } => operation(false, &[dst]),
            Instruction::Unary { op, dst, .. } => operation(is_slow_unary(op), &[dst]),
            Instruction::Binary { op, dst, .. } => operation(is_slow_binary(op), &[dst]),
            Instruction::Compare { lhs, .. } => operation(false, &[lhs]),
            Instruction::Convert { dst, src, .. } => operation(false, &[dst, src]),
            Instruction::Load { dst, .. } => {
                Cost { read_bytes: code.type_of(dst).bytes(), ..Cost::cycles(SLOW_CYCLES) }
            }
            Instruction::Store { src, .. } => {
                Cost { written_bytes: code.type_of(src).bytes(), ..Cost::cycles(SLOW_CYCLES) }
            }
            Instruction::For { index, trips, parallel } => {
                let trip = block(code, rest).0.then(operation(false, &[index])).then(branch);
                trip.repeated(trips, if parallel { PROCESSORS } else { 1 })
            }
            Instruction::Loop => Cost { data_dependent: true, ..block(code, rest).0.then(branch) },
            // The host's time is not the device's.
            Instruction::While { .. } | Instruction::CallHost { .. } => branch,
            Instruction::If { .. } => branch.then(match block(code, rest) {
                (taken, Some(Instruction::Else)) => taken.combine(block(code, rest).0, u64::max),
                (taken, _) => taken,
            }),
            Instruction::Else | Instruction::End => return (total, Some(instruction)),
        });
    }
    (total, None)
}

fn is_slow_unary(op: Unary) -> bool {
    use Unary::*;
    op.takes_floats() && !matches!(op, NegF | AbsF | Ceil | Floor | Trunc | Round | RoundEven)
}

fn is_slow_binary(op: Binary) -> bool {
    use Binary::*;
    matches!(op, DivSI | DivUI | RemSI | RemUI | IPowI | DivF | RemF | PowF | Atan2)
}
