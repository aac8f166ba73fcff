//! The simulated memories, and what each instruction does to the data in them.
//!
//! This crate knows nothing of time, streams or semaphores: the simulator hands it one instruction after another. An
//! instruction reads all its inputs before it writes anything. Results do not depend on the number of threads.

mod instructions;
mod kernels;
mod memory;
mod tile;

use std::{error, fmt};

use anyhow::Result;
use floe_executable::{Executable, Operand};
use floe_isa::{Instruction, ScalarProgram, Sendrecv, Target};
use floe_scalar::{Compiled, Program};

use crate::memory::{Core, OnChip};

/// The host has no memory for what this names.
#[derive(Debug)]
pub struct NoRoom(pub String);

impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this machine has no room for {}", self.0)
    }
}

impl error::Error for NoRoom {}

/// HBM, and the memories and accumulators of each core. All start as zeros.
pub struct Datapath<'a> {
    hbm: Vec<u8>,
    cores: Vec<OnChip>,
    target: &'a Target,
    programs: &'a [Program],
    /// Each of `programs`, once it has run.
    compiled: Vec<Option<Compiled>>,
    /// How many more trips the loops of scalar programs may take.
    trips_left: u64,
}

impl<'a> Datapath<'a> {
    /// Loads the constants of an executable that has passed its check. Its scalar programs may loop `most_trips` times.
    pub fn new(executable: &'a Executable, target: &'a Target, most_trips: u64) -> Result<Self> {
        let bytes = executable.hbm_bytes;
        let mut hbm = bytemuck::try_zeroed_vec(bytes as usize)
            .map_err(|()| NoRoom(format!("the program's {bytes} bytes of HBM")))?;
        for constant in &executable.constants {
            hbm[constant.address as usize..][..constant.data.len()].copy_from_slice(&constant.data);
        }
        let programs = &executable.scalar_programs;
        let cores = executable.cores.iter().map(|_| OnChip::new(target)).collect();
        Ok(Self {
            hbm,
            cores,
            target,
            programs,
            compiled: programs.iter().map(|_| None).collect(),
            trips_left: most_trips,
        })
    }

    pub fn hbm(&mut self) -> &mut [u8] {
        &mut self.hbm
    }

    /// Runs an instruction that has passed the rules, has no offset left in a register, and is not indirect.
    pub fn execute(&mut self, core: usize, instruction: &Instruction<Operand>) -> Result<()> {
        match instruction {
            Instruction::ScalarProgram(call) => self.call(call),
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

    fn core(&mut self, number: usize) -> Core<'_> {
        Core { hbm: &mut self.hbm, on_chip: &mut self.cores[number], target: self.target }
    }

    fn call(&mut self, call: &ScalarProgram<Operand>) -> Result<()> {
        let number = call.program as usize;
        let compiled = match &mut self.compiled[number] {
            Some(compiled) => compiled,
            slot => slot.insert(Compiled::new(&self.programs[number])?),
        };
        let range = |buffer: &Operand| buffer.address as usize..(buffer.address + buffer.pattern.bytes()) as usize;
        let ranges: Vec<_> = call.inputs.iter().chain(&call.outputs).map(range).collect();
        compiled.run_within(&mut self.hbm, &ranges, &mut self.trips_left)
    }
}
