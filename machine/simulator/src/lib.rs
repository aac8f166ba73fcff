//! Runs and times an executable. It sees the executable and nothing else.
//!
//! One event-driven `machine` steps the streams through simulated time, and needs no data. A run hands each
//! instruction that it starts to the datapath, and a profile only records when it started and why.

mod machine;
mod profile;
mod run;
mod timeline;

use anyhow::Result;
use floe_executable::Executable;
use floe_isa::Target;

pub use crate::machine::Place;
pub use crate::profile::*;
pub use crate::timeline::{Span, Timeline};

/// An executable that its target can run.
#[derive(Clone, Copy)]
pub struct Simulator<'a> {
    executable: &'a Executable,
    target: &'static Target,
    instruction_limit: u64,
}

impl<'a> Simulator<'a> {
    /// Some thirty times what a pass through a model of 8 billion parameters takes.
    pub const DEFAULT_INSTRUCTION_LIMIT: u64 = 100_000_000;

    /// Refuses an illegal instruction, and a fixed address that is out of bounds.
    pub fn new(executable: &'a Executable) -> Result<Self> {
        Ok(Self { executable, target: executable.check()?, instruction_limit: Self::DEFAULT_INSTRUCTION_LIMIT })
    }

    /// Stops a program that has executed `limit` instructions and has not ended.
    #[must_use]
    pub fn with_instruction_limit(self, limit: u64) -> Self {
        Self { instruction_limit: limit, ..self }
    }

    /// Takes the bytes of each of the executable's inputs, in order, and gives those of its outputs.
    pub fn run(&self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        run::run(self, inputs)
    }

    /// When each instruction runs. This needs no data: a loop whose trips depend on data counts once.
    pub fn timeline(&self) -> Result<Timeline<'a>> {
        Timeline::record(self)
    }

    pub fn profile(&self) -> Result<Profile> {
        Ok(self.timeline()?.profile())
    }
}
