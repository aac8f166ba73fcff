//! Runs, times and checks an executable. It sees the executable and nothing else.
//!
//! One event-driven `machine` steps the streams through simulated time, and needs no data. A run hands each
//! instruction that it starts to the datapath, a timeline only records when it started and why, and the checker asks
//! whether the semaphores would also have allowed a harmful order. Each device has a machine of its own, and `devices`
//! brings those together at collectives.

mod check;
mod constant_propagation;
mod devices;
mod machine;
mod run;
mod shuffle;
mod timeline;
mod timing;
mod traffic;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{error, fmt};

use anyhow::{Context, Result, ensure};
pub use floe_datapath::{Host, NoRoom, copy_of, room_for};
use floe_datapath::{MachineCode, Programs};
use floe_executable::{Executable, Step};
use floe_isa::{Instruction, Opcode, Target};
use floe_scalar::OutOfTrips;

pub use crate::devices::{Inputs, deal, stack};
pub use crate::machine::Place;
pub use crate::run::Run;
pub use crate::timeline::{Cause, Measured, Span, SpanId, Timeline};

/// Whether a simulation was cut short by a limit, the host's memory or an interrupt, and found no fault in the program.
pub fn was_cut_short(error: &anyhow::Error) -> bool {
    error.is::<Stopped>() || error.is::<NoRoom>() || error.is::<OutOfTrips>()
}

/// Why the simulator gave up before the program ended.
#[derive(Debug)]
pub enum Stopped {
    AtLimit(u64),
    /// The record of this many instructions has filled the host's memory.
    OutOfMemory(u64),
    Interrupted,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLimit(limit) => {
                write!(f, "the program has not ended after {limit} instructions, which is the limit")
            }
            Self::OutOfMemory(executed) => write!(
                f,
                "the program has not ended after {executed} instructions, and this machine has no room to check more: \
                 look for a loop that never ends, or give Floe more memory"
            ),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl error::Error for Stopped {}

/// An executable that has been checked once for all of its runs, with the machine code that they have compiled.
pub struct Checked {
    executable: Arc<Executable>,
    target: &'static Target,
    code: MachineCode,
}

impl Checked {
    /// Refuses what [`Simulator::new`] does.
    pub fn new(executable: Arc<Executable>) -> Result<Self> {
        Ok(Self { target: executable.check()?, code: MachineCode::new(&executable), executable })
    }

    pub fn executable(&self) -> &Arc<Executable> {
        &self.executable
    }

    pub fn target(&self) -> &'static Target {
        self.target
    }

    pub fn simulator(&self) -> Simulator<'_> {
        Simulator { code: Some(&self.code), ..Simulator::of_checked(&self.executable, self.target) }
    }
}

/// An executable that its target can run.
#[derive(Clone, Copy)]
pub struct Simulator<'a> {
    executable: &'a Executable,
    target: &'static Target,
    /// The number of the device that its machines are.
    device: usize,
    instruction_limit: u64,
    random_key: u64,
    interrupted: Option<&'a AtomicBool>,
    counter: Option<&'a AtomicU64>,
    code: Option<&'a MachineCode>,
    host: Option<&'a dyn Host>,
}

impl<'a> Simulator<'a> {
    /// Some thirty times what a pass through a model of 8 billion parameters takes.
    pub const DEFAULT_INSTRUCTION_LIMIT: u64 = 100_000_000;

    /// Refuses an illegal instruction, and a fixed address that is out of bounds.
    pub fn new(executable: &'a Executable) -> Result<Self> {
        Ok(Self::of_checked(executable, executable.check()?))
    }

    fn of_checked(executable: &'a Executable, target: &'static Target) -> Self {
        Self {
            executable,
            target,
            device: 0,
            instruction_limit: Self::DEFAULT_INSTRUCTION_LIMIT,
            random_key: 0,
            interrupted: None,
            counter: None,
            code: None,
            host: None,
        }
    }

    /// Stops a program that has executed `limit` instructions and has not ended.
    #[must_use]
    pub fn with_instruction_limit(self, limit: u64) -> Self {
        Self { instruction_limit: limit, ..self }
    }

    /// Its target with other values for some of [`Timing::fitted`](floe_isa::timing::Timing::fitted). That is never freed.
    pub fn with_parameters(self, values: &[(String, f64)]) -> Result<Self> {
        if values.is_empty() {
            return Ok(self);
        }
        let mut target = self.target.clone();
        for (name, value) in values {
            let parameter = target.timing.fitted().into_iter().find(|(own, _)| own == name);
            *parameter.with_context(|| format!("there is no fitted parameter `{name}`"))?.1 = *value;
        }
        Ok(Self { target: Box::leak(Box::new(target)), ..self })
    }

    /// Makes its runs draw the random numbers of `key`, and not those of 0.
    #[must_use]
    pub fn with_random_key(self, key: u64) -> Self {
        Self { random_key: key, ..self }
    }

    /// Stops before the next instruction once another thread has set `interrupted`.
    #[must_use]
    pub fn with_interrupt(self, interrupted: &'a AtomicBool) -> Self {
        Self { interrupted: Some(interrupted), ..self }
    }

    /// Keeps the number of instructions executed so far in `counter`, for another thread to watch.
    #[must_use]
    pub fn with_counter(self, counter: &'a AtomicU64) -> Self {
        Self { counter: Some(counter), ..self }
    }

    /// Answers the program's calls of the host, which otherwise fail.
    #[must_use]
    pub fn with_host(self, host: &'a dyn Host) -> Self {
        Self { host: Some(host), ..self }
    }

    /// Takes the bytes of each of the executable's inputs, in order, and gives those of its outputs. Each holds the
    /// tensors of all devices, one after another.
    pub fn run(&self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let runs = self.run_on(deal(borrowed(inputs), self.executable)?)?;
        stack(runs.into_iter().map(|run| run.outputs).collect())
    }

    /// Takes the inputs of each device, and gives the run of each. The program may overwrite an input that is owned,
    /// and writes a copy of a borrowed one.
    ///
    /// If data decides an address or a branch, which [`verify`](Self::verify) can only approximate, the run is checked.
    pub fn run_on(&self, inputs: Vec<Inputs<'a>>) -> Result<Vec<Run>> {
        let devices = self.executable.devices;
        ensure!(inputs.len() == devices.get(), "the program is for {devices} devices, not for {}", inputs.len());
        let follows_data = |step: &Step| {
            step.instruction.indirection().is_some() || matches!(step.instruction, Instruction::RegisterLoad(_))
        };
        run::run(self, inputs, self.executable.steps().any(follows_data))
    }

    /// As [`run`](Self::run), in an order that `seed` picks from those that the semaphores allow.
    pub fn run_shuffled(&self, inputs: &[&[u8]], seed: u64) -> Result<Vec<Vec<u8>>> {
        stack(shuffle::run(self, deal(borrowed(inputs), self.executable)?, seed)?)
    }

    /// Refuses a program that can race, deadlock or read what nothing wrote, in any order that its semaphores allow,
    /// and one whose devices part ways by their numbers and then do not meet. This needs no data.
    pub fn verify(&self) -> Result<()> {
        check::verify(self)?;
        // Devices that take the same branches come to the same collectives.
        let has = |opcode| self.executable.steps().any(|step| step.instruction.opcode() == opcode);
        if has(Opcode::RankId) && has(Opcode::RegisterLoad) { self.timeline().map(drop) } else { Ok(()) }
    }

    /// When each instruction runs. This needs no data: a loop whose trips depend on data counts once.
    pub fn timeline(&self) -> Result<Timeline<'a>> {
        Timeline::record(self)
    }

    /// It as each device has it. Only the first counts instructions for a watcher.
    fn on_each_device(&self) -> impl Iterator<Item = Self> {
        let keys = self.executable.devices.random_keys(self.random_key).enumerate();
        keys.map(|(device, random_key)| Self {
            device,
            random_key,
            counter: self.counter.filter(|_| device == 0),
            ..*self
        })
    }

    fn programs(&self, trips_left: u64) -> Programs<'a> {
        let code = self.code.cloned().unwrap_or_else(|| MachineCode::new(self.executable));
        Programs { bytecode: &self.executable.scalar_programs, code, host: self.host, trips_left }
    }
}

fn borrowed<'a>(inputs: &[&'a [u8]]) -> Vec<Cow<'a, [u8]>> {
    inputs.iter().copied().map(Cow::Borrowed).collect()
}
