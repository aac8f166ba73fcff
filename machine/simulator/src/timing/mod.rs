//! The part of the timing model that depends on an instruction's neighbours. `floe_isa::cost` has the rest.
//!
//! An instruction starts once its engine and its ports are free, and holds them while it is busy. It is done a little
//! later, but never before an earlier instruction of its stream. A transfer is the exception: it holds its issuer
//! only while it is issued, and is done when the DMA engines are.

mod dma;
mod hbm;

use floe_isa::cost::{self, Cost};
use floe_isa::{Engine, Instruction, Target, Unit};

use self::dma::DmaEngines;
use self::hbm::SharedHbm;
use crate::Simulator;
use crate::machine::{Issued, Pace};
use crate::timeline::{Cause, Span, SpanId};

/// When a resource is next free, and what holds it until then.
#[derive(Clone, Copy, Default)]
struct Held {
    until: f64,
    by: Option<SpanId>,
}

struct Core {
    /// When each stream's last instruction was done, transfers apart.
    done: [f64; Engine::COUNT],
    /// When the last matmul left the array.
    multiplied: Option<f64>,
    /// That of SBUF, and then one for each bank of PSUM.
    ports: Vec<Held>,
    dma: DmaEngines,
}

pub struct Timing {
    target: &'static Target,
    cores: Vec<Core>,
    hbm: Option<SharedHbm>,
    /// What each scalar program takes.
    program_ns: Vec<f64>,
}

impl Timing {
    pub fn new(&Simulator { executable, target, .. }: &Simulator) -> Self {
        let core = |_| Core {
            done: [0.0; Engine::COUNT],
            multiplied: None,
            ports: vec![Held::default(); 1 + target.psum.banks as usize],
            dma: DmaEngines::new(target),
        };
        let program_ns =
            |program: &floe_scalar::Program| target.cycles_to_ns(Engine::GpSimd, program.cost().cycles as f64);
        Self {
            target,
            cores: executable.cores.iter().map(core).collect(),
            hbm: (executable.cores.len() > 1).then(|| SharedHbm::new(target.timing.dma.hbm_bytes_per_ns)),
            program_ns: executable.scalar_programs.iter().map(program_ns).collect(),
        }
    }

    fn cost(&self, issued: &Issued) -> Cost {
        // The stored instruction still shows which offsets are in registers.
        let mut cost = cost::cost(&issued.step.instruction, self.target);
        match &issued.step.instruction {
            Instruction::ScalarProgram(call) => cost.busy += self.program_ns[call.program as usize],
            _ if issued.branched => cost.busy = self.target.timing.taken_branch_ns,
            _ => {}
        }
        cost
    }
}

impl Pace for Timing {
    fn book(&mut self, issued: &Issued, now: f64, cause: Cause, id: SpanId) -> Span {
        let Cost { engine, busy, tail, ports, transfer } = self.cost(issued);
        let (target, core) = (self.target, &mut self.cores[issued.place.core()]);
        let mut span = Span { place: issued.place, start: now, busy, done: 0.0, cause, movement: None };

        let arbitrated = cost::arbitrated(&*issued.instruction, target);
        let banks = if ports.psum { u32::MAX } else { arbitrated.psum_banks };
        let needed = banks << 1 | u32::from(ports.sbuf || arbitrated.sbuf_bus);
        let ports = (0..core.ports.len()).filter(|port| needed >> port & 1 == 1);
        for Held { until, by } in ports.clone().map(|port| core.ports[port]) {
            if let Some(holder) = by.filter(|_| until > span.start) {
                (span.start, span.cause) = (until, Cause::Free(holder));
            }
        }
        if engine == Engine::Tensor && issued.instruction.info().unit == Unit::Compute {
            if core.multiplied.is_none_or(|multiplied| multiplied < span.start) {
                span.busy += cost::weight_load_ns(target);
            }
            core.multiplied = Some(span.free());
        }
        ports.for_each(|port| core.ports[port] = Held { until: span.free(), by: Some(id) });

        if let Some(transfer) = transfer {
            let movement = core.dma.book(&transfer, now + target.timing.dma.start_ns, id, self.hbm.as_mut());
            (span.done, span.movement) = (movement.end + target.timing.dma.completion_ns, Some(movement));
        } else {
            let done = &mut core.done[engine as usize];
            *done = done.max(span.free() + tail);
            span.done = *done;
        }
        span
    }
}
