//! Runs scalar programs, and the calls of the host that stand among them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use floe_executable::{Executable, Operand};
use floe_isa::ScalarProgram;
use floe_scalar::{Compiled, NoHost, Program};

use crate::hbm::{Hbm, copy_of};

/// The functions that a running program may call.
pub trait Host: Sync {
    /// Gives the bytes of each result.
    fn call(&self, function: u64, arguments: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>>;
}

/// The machine code of each of an executable's scalar programs that has run. Its clones share it.
#[derive(Clone)]
pub struct MachineCode(Arc<[OnceLock<Compiled>]>);

impl MachineCode {
    pub fn new(executable: &Executable) -> Self {
        Self(executable.scalar_programs.iter().map(|_| OnceLock::new()).collect())
    }
}

/// An executable's scalar programs, as one run has them.
pub struct Programs<'a> {
    pub bytecode: &'a [Program],
    /// It must be that of the same executable.
    pub code: MachineCode,
    pub host: Option<&'a dyn Host>,
    /// How many more trips their loops may take.
    pub trips_left: u64,
}

impl Programs<'_> {
    pub(crate) fn run(&mut self, call: &ScalarProgram<Operand>, hbm: &mut Hbm) -> Result<()> {
        let (program, slot) = (&self.bytecode[call.program as usize], &self.code.0[call.program as usize]);
        if let Some(function) = program.host_function() {
            return call_host(self.host.ok_or(NoHost)?, function, call, hbm);
        }
        if slot.get().is_none() {
            // If another thread's run has come first, its code is as good.
            _ = slot.set(Compiled::new(program)?);
        }
        // Joining segments renumbers them, so all that are to be joined are before any number is kept.
        call.inputs.iter().try_for_each(|input| hbm.read(range_of(input)).map(drop))?;
        call.outputs.iter().try_for_each(|output| hbm.write(range_of(output)).map(drop))?;
        let buffers = call.inputs.iter().chain(&call.outputs);
        let ranges: Vec<_> = buffers.map(|buffer| hbm.locate(range_of(buffer))).collect::<Result<_, _>>()?;
        slot.get().expect("it has just been set").run_within(hbm.segments(), &ranges, &mut self.trips_left)
    }
}

fn call_host(host: &dyn Host, function: u64, call: &ScalarProgram<Operand>, hbm: &mut Hbm) -> Result<()> {
    // The last of each is the token.
    let [inputs, outputs] = [&call.inputs, &call.outputs].map(|buffers| &buffers[..buffers.len().saturating_sub(1)]);
    let arguments = inputs.iter().map(|input| copy_of(hbm.read(range_of(input))?)).collect::<Result<_, _>>()?;
    let results = host.call(function, arguments)?;
    let given: Vec<usize> = results.iter().map(Vec::len).collect();
    let wanted: Vec<usize> = outputs.iter().map(|output| range_of(output).len()).collect();
    ensure!(given == wanted, "the host's function gave results of {given:?} bytes, not of {wanted:?}");
    for (output, result) in outputs.iter().zip(results) {
        hbm.write(range_of(output))?.copy_from_slice(&result);
    }
    Ok(())
}

fn range_of(buffer: &Operand) -> Range<usize> {
    buffer.address as usize..(buffer.address + buffer.pattern.bytes()) as usize
}
