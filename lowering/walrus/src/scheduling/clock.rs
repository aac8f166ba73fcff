//! The scheduler's model of time: when the engines, the shared ports and the DMA engines are free.
//!
//! Costs come from the target, as the simulator's do. What is modelled here besides is what semaphores will enforce:
//! an engine takes a port over from another only once that one's instruction is complete.

use floe_isa::cost::{self, Ports};
use floe_isa::{Engine, Instruction, Operand, Target};

/// In picoseconds.
pub type Time = u64;

pub fn time(nanoseconds: f64) -> Time {
    (nanoseconds * 1000.0) as Time
}

/// The most DMA engines that a target may have.
const DMA_ENGINES: usize = 16;
/// A set of activation tables, with a bit for each.
type Tables = u32;

/// What an instruction competes for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    pub engine: Engine,
    pub ports: Ports,
    /// The tables that it can run with.
    tables: Tables,
    /// The DMA engines that it gives work to, with a bit for each.
    dma_engines: u16,
}

impl Needs {
    pub fn is_transfer(&self) -> bool {
        self.dma_engines != 0
    }

    pub fn shares_dma_engines(&self, other: &Self) -> bool {
        self.dma_engines & other.dma_engines != 0
    }
}

/// An instruction, as far as its timing goes.
#[derive(Clone, Debug)]
pub struct Task {
    pub needs: Needs,
    pub busy: Time,
    tail: Time,
    /// For how long it holds each DMA engine.
    transfer: [Time; DMA_ENGINES],
    /// For how long it holds the engine that has most to do for it.
    pub work: Time,
}

impl Task {
    /// What takes no time.
    pub const NONE: Self = {
        let needs =
            Needs { engine: Engine::Sync, ports: Ports { sbuf: false, psum: false }, tables: !0, dma_engines: 0 };
        Self { needs, busy: 0, tail: 0, transfer: [0; DMA_ENGINES], work: 0 }
    };

    pub fn new<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Self {
        let cost = cost::cost(instruction, target);
        let share =
            |engine: usize| cost.transfer.as_ref().map_or(0, |transfer| time(transfer.engine_ns(engine as u32)));
        let transfer: [Time; DMA_ENGINES] = std::array::from_fn(share);
        let dma_engines = transfer.iter().rfold(0, |bits, &share| bits << 1 | u16::from(share > 0));
        let tables = match instruction.tabulated_function() {
            Some(function) if !function.is_in_every_table() => function.tables().map(|table| 1 << table as u32).sum(),
            _ => !0,
        };
        let needs = Needs { engine: cost.engine, ports: cost.ports, tables, dma_engines };
        let busy = time(cost.busy);
        Self { needs, busy, tail: time(cost.tail), transfer, work: transfer.into_iter().fold(busy, Time::max) }
    }

    /// For how long it holds the DMA engine that has most to do for it.
    pub fn transfer_time(&self) -> Time {
        self.transfer.into_iter().fold(0, Time::max)
    }
}

/// The last instruction that held a port.
#[derive(Clone, Copy)]
struct Holder {
    engine: Engine,
    done: Time,
}

pub struct Clock {
    engines: [Time; Engine::COUNT],
    /// Results land in order, so none before this.
    landed: [Time; Engine::COUNT],
    sbuf_port: Holder,
    psum_port: Holder,
    dma_engines: [Time; DMA_ENGINES],
    /// The tables that would serve every activation since the last switch.
    tables: Tables,
    delays: Delays,
}

struct Delays {
    semaphore: Time,
    table_load: Time,
    weight_load: Time,
    dma_start: Time,
    dma_completion: Time,
}

impl Clock {
    pub fn new(target: &Target) -> Self {
        assert!(target.dma.engines as usize <= DMA_ENGINES, "the clock follows every DMA engine");
        let timing = &target.timing;
        let nobody = Holder { engine: Engine::Sync, done: 0 };
        Self {
            engines: [0; Engine::COUNT],
            landed: [0; Engine::COUNT],
            sbuf_port: nobody,
            psum_port: nobody,
            dma_engines: [0; DMA_ENGINES],
            tables: !0,
            delays: Delays {
                semaphore: time(timing.semaphore_ns),
                table_load: time(timing.table_load_ns),
                weight_load: time(cost::weight_load_ns(target)),
                dma_start: time(timing.dma.start_ns),
                dma_completion: time(timing.dma.completion_ns),
            },
        }
    }

    /// When something with `needs` can start.
    ///
    /// A transfer is held back until its data would not have to queue. That costs nothing, and lets a more urgent one
    /// that becomes ready meanwhile go first.
    pub fn free_for(&self, needs: &Needs) -> Time {
        let port = |needed: bool, holder: Holder| if needed && holder.engine != needs.engine { holder.done } else { 0 };
        let ports = port(needs.ports.sbuf, self.sbuf_port).max(port(needs.ports.psum, self.psum_port));
        let free = self.engines[needs.engine as usize].max(ports);
        if !needs.is_transfer() {
            return free;
        }
        let used = self.dma_engines.iter().enumerate().filter(|(engine, _)| needs.dma_engines >> engine & 1 == 1);
        let backlog = used.map(|(_, &free)| free).min().unwrap_or(0);
        free.max(backlog.saturating_sub(self.delays.dma_start))
    }

    pub fn is_free(&self, engine: Engine, at: Time) -> bool {
        self.engines[engine as usize] <= at
    }

    /// The time that Scalar would spend loading a table first.
    pub fn table_switch(&self, needs: &Needs) -> Time {
        if self.tables & needs.tables == 0 { self.delays.table_load } else { 0 }
    }

    /// Starts `task` at `start`. Returns when something that waits for it can start.
    pub fn run(&mut self, task: &Task, start: Time) -> Time {
        let Needs { engine, ports, tables, .. } = task.needs;
        let was_idle = engine == Engine::Tensor && self.engines[engine as usize] < start;
        let end = start + task.busy + self.table_switch(&task.needs) + Time::from(was_idle) * self.delays.weight_load;
        self.engines[engine as usize] = end;
        self.tables = Some(self.tables & tables).filter(|&common| common != 0).unwrap_or(tables);
        if task.needs.is_transfer() {
            return self.transfer(task, start) + self.delays.semaphore;
        }
        let landed = &mut self.landed[engine as usize];
        *landed = (end + task.tail).max(*landed);
        let done = *landed + self.delays.semaphore;
        for (held, holder) in [(ports.sbuf, &mut self.sbuf_port), (ports.psum, &mut self.psum_port)] {
            if held {
                *holder = Holder { engine, done };
            }
        }
        done
    }

    fn transfer(&mut self, task: &Task, issued: Time) -> Time {
        let mut end = 0;
        for (free, &share) in self.dma_engines.iter_mut().zip(&task.transfer).filter(|(_, share)| **share > 0) {
            *free = (issued + self.delays.dma_start).max(*free) + share;
            end = end.max(*free);
        }
        end + self.delays.dma_completion
    }
}
