//! Estimates how far the program will have got by the time that the hardware has finished with a buffer.
//!
//! The steps are timed as they stand, each starting no earlier than the one before, which is so in a scheduled program.

use floe_isa::Space;
use floe_walrus::model::BufferId;

use crate::program::Program;
use crate::scheduling::{Time, time};

pub struct Completion {
    /// For each step. They never fall.
    starts: Vec<Time>,
    /// For each buffer, when its uses are all complete.
    done: Vec<Time>,
}

impl Completion {
    pub fn of(program: &Program) -> Self {
        let buffers = program.function.buffers.len();
        let mut done = vec![0; buffers];
        let mut written = vec![0; buffers];
        let mut clock = program.clock();
        let mut now = 0;
        let start = |&step| {
            let task = program.task(step);
            // Other tiles of a tensor in HBM, and the other matmuls of a sum, are not waited for.
            let inputs = program.uses(step).filter(|used| !used.role.writes() && used.slot.space != Space::Hbm);
            now = inputs.map(|used| written[used.buffer.index()]).fold(clock.free_for(&task.needs).max(now), Time::max);
            let complete = clock.run(task, now);
            for used in program.uses(step) {
                let buffer = used.buffer.index();
                done[buffer] = complete.max(done[buffer]);
                if used.role.writes() {
                    written[buffer] = complete;
                }
            }
            now
        };
        let starts = program.steps.iter().map(start).collect();
        Self { starts, done }
    }

    /// The first position that starts at least `delay_ns` after every use of `buffer` is complete.
    pub fn after(&self, buffer: BufferId, delay_ns: f64) -> u32 {
        let reusable_at = self.done[buffer.index()] + time(delay_ns);
        self.starts.partition_point(|&start| start < reusable_at) as u32
    }
}
