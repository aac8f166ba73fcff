//! The simulated memories, and what each instruction does to the data in them.
//!
//! This crate knows nothing of time, streams or semaphores: the simulator hands it one instruction after another. An
//! instruction reads all its inputs before it writes anything. Results do not depend on the number of threads.

mod collective;
mod hbm;
mod instructions;
mod kernels;
mod memory;
mod programs;
mod tile;

use std::borrow::Cow;
use std::{error, fmt};

use anyhow::Result;
use floe_executable::{Executable, Operand};
use floe_isa::{Instruction, Sendrecv, Target};

pub use crate::collective::{Member, exchange};
use crate::hbm::Hbm;
pub use crate::hbm::{copy_of, room_for};
use crate::memory::{Core, OnChip};
pub use crate::programs::{Host, MachineCode, Programs};

/// The host has no memory for what this names.
#[derive(Debug)]
pub struct NoRoom(pub String);

impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this machine has no room for {}", self.0)
    }
}

impl error::Error for NoRoom {}

/// HBM, and the memories and accumulators of each core.
pub struct Datapath<'a> {
    executable: &'a Executable,
    hbm: Hbm<'a>,
    cores: Vec<OnChip>,
    target: &'a Target,
    programs: Programs<'a>,
}

impl<'a> Datapath<'a> {
    /// Starts with the constants of an executable that has passed its check, with `given` at their addresses, and with
    /// zeros elsewhere. What is borrowed is never changed.
    pub fn new(
        executable: &'a Executable,
        target: &'a Target,
        given: Vec<(u64, Cow<'a, [u8]>)>,
        programs: Programs<'a>,
    ) -> Result<Self> {
        let cores = executable.cores.iter().map(|_| OnChip::new(target)).collect::<Result<_, _>>()?;
        Ok(Self { executable, hbm: Hbm::new(executable, given)?, cores, target, programs })
    }

    pub fn into_outputs(self) -> Result<Vec<Vec<u8>>> {
        Ok(self.hbm.into_tensors(&self.executable.outputs)?)
    }

    /// Runs an instruction that has passed the rules, has no offset left in a register, and is not indirect.
    pub fn execute(&mut self, core: usize, instruction: &Instruction<Operand>) -> Result<()> {
        match instruction {
            Instruction::ScalarProgram(call) => self.programs.run(call, &mut self.hbm),
            _ => self.core(core).execute(instruction),
        }
    }

    /// The direct transfers that an indirect one stands for, by the offsets that are now in SBUF.
    pub fn follow_offsets(
        &mut self,
        core: usize,
        indirect: &Instruction<Operand>,
    ) -> Result<Vec<Instruction<Operand>>> {
        self.core(core).follow_offsets(indirect)
    }

    /// Runs the `sendrecv` of core 0 and that of core 1, whose tiles are of one size.
    pub fn exchange(&mut self, pair: [&Sendrecv<Operand>; 2]) -> Result<()> {
        let sent = [self.core(0).read(&pair[0].src)?, self.core(1).read(&pair[1].src)?];
        (0..2).try_for_each(|core| self.core(core).write(&pair[core].dst, &sent[1 - core]))
    }

    pub fn load_word(&mut self, core: usize, src: &Operand) -> Result<u32> {
        Ok(self.core(core).bits(src)?.elements[0])
    }

    pub fn store_word(&mut self, core: usize, dst: &Operand, word: u32) -> Result<()> {
        self.core(core).write(dst, &word.to_le_bytes())
    }

    fn core(&mut self, number: usize) -> Core<'_, 'a> {
        let hbm_bytes = self.executable.hbm_bytes;
        Core { hbm: &mut self.hbm, hbm_bytes, on_chip: &mut self.cores[number], target: self.target }
    }
}
