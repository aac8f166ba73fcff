//! The scheduler's time: when each instruction can start, and when its results can be used.
//!
//! Instructions are booked on `floe_isa`'s model of contention, as the simulator's are. The clock adds what the program
//! does not hold yet: the loads of activation tables, and the semaphores. By those, an engine takes a port over from
//! another only once that one's instruction is complete.

use floe_isa::contention::{self, Core, Demand, DmaDemand, Paths, Ports, SharedHbm};
use floe_isa::cost::Cost;
use floe_isa::{Engine, Instruction, Operand, TableSet, Target};

/// In picoseconds.
pub type Time = u64;

pub fn time(nanoseconds: f64) -> Time {
    contention::Time::from_ns(nanoseconds)
}

/// What an instruction competes for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    pub engine: Engine,
    pub paths: Paths,
    ports: Ports,
    /// The tables that it can run with.
    tables: TableSet,
    /// The DMA engines that it gives work to, with a bit for each.
    dma_engines: u16,
    is_collective: bool,
    /// Whether it holds its engine until the other core has come as far.
    pub other_core: bool,
}

impl Needs {
    pub fn is_transfer(&self) -> bool {
        self.dma_engines != 0
    }

    pub fn dma_engine_count(&self) -> u32 {
        self.dma_engines.count_ones()
    }

    /// Whether its engine could use the port of PSUM that Vector and Scalar share, but it does not.
    pub fn leaves_psum_port_idle(&self) -> bool {
        matches!(self.engine, Engine::Vector | Engine::Scalar) && !self.ports.psum && !self.is_transfer()
    }

    /// Whether both compute on one engine or through one port, or move data on one DMA engine.
    pub fn competes_with(&self, other: &Self) -> bool {
        let shares_a_port = (self.ports.sbuf && other.ports.sbuf) || (self.ports.psum && other.ports.psum);
        let both_compute = !self.is_transfer() && !other.is_transfer();
        self.shares_dma_engines(other) || (both_compute && (self.engine == other.engine || shares_a_port))
    }

    pub fn shares_dma_engines(&self, other: &Self) -> bool {
        self.dma_engines & other.dma_engines != 0
    }
}

/// What is known of an instruction's timing without its addresses.
#[derive(Clone, Debug)]
pub struct Timing {
    pub needs: Needs,
    demand: Demand<Time>,
    /// For how long it holds the engine that has most to do for it.
    pub work: Time,
    /// For how long it runs, if it is a collective.
    pub collective_time: Option<Time>,
}

impl Timing {
    pub fn new<A: Operand>(instruction: &Instruction<A>, cost: &Cost) -> Self {
        let demand = Demand::<Time>::from(cost);
        let tables = TableSet::serving_once_loaded(instruction);
        let dma_engines = demand.transfer.as_ref().map_or(0, DmaDemand::engines);
        let is_collective = instruction.is_collective();
        let other_core = matches!(instruction, Instruction::CoreBarrier(_));
        let needs = Needs {
            engine: cost.engine,
            paths: cost.paths,
            ports: cost.ports,
            tables,
            dma_engines,
            is_collective,
            other_core,
        };
        let work = demand.transfer.as_ref().map_or(0, DmaDemand::longest).max(demand.busy);
        let collective_time = cost.transfer.as_ref().and_then(|transfer| transfer.collective_ns).map(time);
        Self { needs, demand, work, collective_time }
    }

    /// Of what takes no time.
    pub fn none() -> Self {
        let engine = Engine::Sync;
        Self {
            needs: Needs {
                engine,
                paths: Paths::default(),
                ports: Ports::default(),
                tables: TableSet::ANY,
                dma_engines: 0,
                is_collective: false,
                other_core: false,
            },
            demand: Demand { engine, busy: 0, tail: 0, array: None, runs_ahead: false, transfer: None },
            work: 0,
            collective_time: None,
        }
    }

    /// For how long it holds the DMA engine that has most to do for it.
    pub fn transfer_time(&self) -> Time {
        self.demand.transfer.as_ref().map_or(0, DmaDemand::longest)
    }
}

/// One instruction to be scheduled.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub timing: &'a Timing,
    /// Those of `timing`, and the banks that its addresses put it on.
    pub needs: Needs,
}

/// The last instruction that held a port.
#[derive(Clone, Copy)]
struct Holder {
    engine: Engine,
    done: Time,
}

pub struct Clock {
    core: Core<Time, ()>,
    hbm: Option<SharedHbm>,
    /// When each is free.
    engines: [Time; Engine::COUNT],
    sbuf_port: Holder,
    psum_port: Holder,
    /// The tables that would serve every activation since the last switch.
    tables: TableSet,
    semaphore: Time,
    table_load: Time,
}

impl Clock {
    /// For one of `cores`. Each is scheduled alone, so the others are taken to ask as much of HBM.
    pub fn new(target: &Target, cores: usize) -> Self {
        let nobody = Holder { engine: Engine::Sync, done: 0 };
        Self {
            core: Core::new(target),
            hbm: SharedHbm::for_one(target, cores),
            engines: [0; Engine::COUNT],
            sbuf_port: nobody,
            psum_port: nobody,
            tables: TableSet::ANY,
            semaphore: time(target.timing.semaphore_ns),
            table_load: time(target.timing.table_load_ns),
        }
    }

    /// When something with `needs` can start.
    ///
    /// A transfer is held back until its data would not have to queue. That costs nothing, and lets a more urgent one
    /// that becomes ready meanwhile go first.
    pub fn free_for(&self, needs: &Needs) -> Time {
        let free = self.engines[needs.engine as usize];
        if needs.is_collective {
            return free.max(self.core.collectives_done());
        } else if needs.is_transfer() {
            return free.max(self.core.unqueued_issue(needs.dma_engines));
        }
        let port = |needed: bool, holder: Holder| if needed && holder.engine != needs.engine { holder.done } else { 0 };
        let ports = port(needs.ports.sbuf, self.sbuf_port).max(port(needs.ports.psum, self.psum_port));
        free.max(ports).max(self.core.last_held(needs.paths).until)
    }

    pub fn engine_free(&self, engine: Engine) -> Time {
        self.engines[engine as usize]
    }

    /// The time that Scalar would spend loading a table first.
    pub fn table_switch(&self, needs: &Needs) -> Time {
        if self.tables.meets(needs.tables) { 0 } else { self.table_load }
    }

    /// Starts `task` at `start`, which is no earlier than the last start. Returns when what waits for it can start.
    pub fn run(&mut self, task: Task, start: Time) -> Time {
        let Needs { engine, paths, ports, tables, .. } = task.needs;
        let start = start + self.table_switch(&task.needs);
        self.tables = self.tables.then(tables);

        let booking = self.core.book(&task.timing.demand, paths, start, (), self.hbm.as_mut());
        self.engines[engine as usize] = start + booking.busy;
        let done = booking.done + self.semaphore;
        for (held, holder) in [(ports.sbuf, &mut self.sbuf_port), (ports.psum, &mut self.psum_port)] {
            if held {
                *holder = Holder { engine, done };
            }
        }
        done
    }
}

#[cfg(test)]
mod tests {
    use floe_isa::{DType, DmaCopy, Pattern, Space, View, cost::cost, target::TRN2};

    use super::*;

    #[test]
    fn two_cores_load_at_half_the_rate_of_hbm() {
        let tile = Pattern::tile(DType::F32, 128, 16384);
        let tensor = Pattern::row_major(DType::F32, &[128, 16384]);
        let load = DmaCopy::new(View::unplaced(Space::Sbuf, &tile), View::unplaced(Space::Hbm, &tensor)).into();
        let timing = Timing::new(&load, &cost(&load, &TRN2));
        let bytes_per_ns = |cores| {
            let done = Clock::new(&TRN2, cores).run(Task { timing: &timing, needs: timing.needs }, 0);
            tensor.bytes() as f64 / contention::Time::ns(done)
        };
        let share = TRN2.timing.dma.hbm_bytes_per_ns / 2.0;
        assert!(bytes_per_ns(1) > share);
        assert!((0.9 * share..share).contains(&bytes_per_ns(2)));
    }
}
