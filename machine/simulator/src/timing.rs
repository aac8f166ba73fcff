//! Times each instruction by `floe_isa`'s costs and its model of contention, and records what it waited for.

use std::borrow::Cow;

use floe_isa::contention::{Booking, Core, Demand, Paths, SharedHbm};
use floe_isa::cost::{self, Cost};
use floe_isa::{Instruction, Operand, Target};

use crate::Simulator;
use crate::machine::{Issued, Pace};
use crate::timeline::{Cause, Span, SpanId};

pub struct Timing {
    target: &'static Target,
    cores: Vec<Core<f64, SpanId>>,
    hbm: Option<SharedHbm>,
    /// What each scalar program takes.
    program_cycles: Vec<u64>,
}

impl Timing {
    pub fn new(&Simulator { executable, target, .. }: &Simulator) -> Self {
        Self {
            target,
            cores: executable.cores.iter().map(|_| Core::new(target)).collect(),
            hbm: SharedHbm::for_all(target, executable.cores.len()),
            program_cycles: executable.scalar_programs.iter().map(|program| program.cost().cycles).collect(),
        }
    }

    fn cost(&self, issued: &Issued) -> Cost {
        // The stored instruction still shows which offsets are in registers.
        let mut cost = cost::cost(&issued.step.instruction, self.target);
        // Those can move an operand to another bank.
        if let Cow::Owned(moved) = &issued.instruction {
            cost.paths = Paths::of(&moved.map(Operand::view), self.target);
        }
        if let Some(transfer) = &mut cost.transfer {
            transfer.queue = issued.step.queue();
        }
        match &issued.step.instruction {
            _ if issued.step.chained => Cost { busy: 0.0, ..cost },
            Instruction::ScalarProgram(call) => {
                cost.with_program(self.program_cycles[call.program as usize], self.target)
            }
            _ if issued.branched => Cost { busy: self.target.timing.taken_branch_ns, ..cost },
            _ => cost,
        }
    }
}

impl Pace for Timing {
    fn book(&mut self, issued: &Issued, now: f64, cause: Cause, id: SpanId) -> Span {
        let cost = self.cost(issued);
        let core = &mut self.cores[issued.place.core()];
        let held = core.last_held(cost.paths);
        let (start, cause) = match held.by {
            Some(holder) if held.until > now => (held.until, Cause::Free(holder)),
            _ => (now, cause),
        };
        let Booking { busy, done, movement } =
            core.book(&Demand::from(&cost), cost.paths, start, id, self.hbm.as_mut());
        Span { place: issued.place, start, busy, done, cause, movement }
    }
}
