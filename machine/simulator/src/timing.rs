//! Times each instruction by `floe_isa`'s costs and its model of contention, and records what it waited for.

use std::borrow::Cow;
use std::mem;

use floe_isa::contention::{Booking, Core, Demand, Paths, SharedHbm};
use floe_isa::cost::{self, Cost};
use floe_isa::timing::DmaTiming;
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
    /// For each core.
    warmth: Vec<Warmth>,
}

/// What has been used before in this run. A scheduler sees only a part of a program, and takes all to be warm.
#[derive(Clone, Copy, Default)]
struct Warmth {
    /// When data can first move, once a transfer has been issued.
    dma_ready: Option<f64>,
    software_dge: bool,
}

impl Warmth {
    /// Adds to the `cost` of a transfer that is issued `now`.
    fn delay(&mut self, cost: &mut Cost, now: f64, dma: &DmaTiming) {
        let Some(transfer) = &mut cost.transfer else { return };
        // A collective's time was measured whole.
        if transfer.collective_ns.is_some() {
            return;
        }
        let start_ns = &mut transfer.issue.start_ns;
        if transfer.is_software_dge && !mem::replace(&mut self.software_dge, true) {
            cost.busy += dma.software_dge_setup_ns;
            *start_ns += dma.software_dge_setup_ns;
        }
        let ready = *self.dma_ready.get_or_insert(now + *start_ns + dma.cold_start_ns);
        *start_ns = start_ns.max(ready - now);
    }
}

impl Timing {
    pub fn new(&Simulator { executable, target, .. }: &Simulator) -> Self {
        Self {
            target,
            cores: executable.cores.iter().map(|_| Core::new(target)).collect(),
            hbm: SharedHbm::for_all(target, executable.cores.len()),
            program_cycles: executable.scalar_programs.iter().map(|program| program.cost().cycles).collect(),
            warmth: vec![Warmth::default(); executable.cores.len()],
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
        let mut cost = self.cost(issued);
        self.warmth[issued.place.core()].delay(&mut cost, now, &self.target.timing.dma);
        if let Some(transfer) = &mut cost.transfer {
            transfer.issue.start_ns = transfer.issue.start_ns.max(issued.peers_ready - now);
        }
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
