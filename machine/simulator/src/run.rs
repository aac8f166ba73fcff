//! Runs a program on data. Each instruction takes effect as it starts, which is one of the orders that are legal.

use anyhow::{Result, ensure};
use floe_datapath::Datapath;
use floe_executable::{Executable, Tensor};
use floe_isa::Instruction;

use crate::Simulator;
use crate::machine::{Guess, Issued, Machine};

/// For the instruction limit, this many trips of scalar programs' loops are as much as one instruction.
const TRIPS_PER_INSTRUCTION: u64 = 256;

pub fn run(simulator: &Simulator, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    // A thread of the pool can share work without waiting for another to wake.
    rayon::scope(|_| {
        let executable = simulator.executable;
        let mut datapath = load(simulator, inputs)?;
        let mut machine = Machine::new(simulator, Guess::ONCE);
        while let Some((issued, _)) = machine.advance()? {
            let loaded = execute(&mut datapath, &issued).map_err(|error| issued.place.blame(executable, error))?;
            if let Some(word) = loaded {
                machine.sequencer(issued.place).receive(word);
            }
        }
        Ok(outputs(executable, &mut datapath))
    })
}

pub fn load<'a>(simulator: &Simulator<'a>, inputs: &[&[u8]]) -> Result<Datapath<'a>> {
    let tensors = &simulator.executable.inputs;
    ensure!(inputs.len() == tensors.len(), "the program takes {} inputs, not {}", tensors.len(), inputs.len());
    let most_trips = simulator.instruction_limit.saturating_mul(TRIPS_PER_INSTRUCTION);
    let mut datapath = Datapath::new(simulator.executable, simulator.target, most_trips)?;
    for (tensor, &input) in tensors.iter().zip(inputs) {
        let bytes = place_of(tensor, &mut datapath);
        ensure!(bytes.len() == input.len(), "`{}` takes {} bytes, not {}", tensor.name, bytes.len(), input.len());
        bytes.copy_from_slice(input);
    }
    Ok(datapath)
}

pub fn outputs(executable: &Executable, datapath: &mut Datapath) -> Vec<Vec<u8>> {
    executable.outputs.iter().map(|tensor| place_of(tensor, datapath).to_vec()).collect()
}

fn place_of<'a>(tensor: &Tensor, datapath: &'a mut Datapath) -> &'a mut [u8] {
    &mut datapath.hbm()[tensor.address as usize..][..tensor.bytes() as usize]
}

/// Returns the word that a `register_load` read.
pub fn execute(datapath: &mut Datapath, issued: &Issued) -> Result<Option<u32>> {
    let core = issued.place.core();
    match &*issued.instruction {
        Instruction::RegisterLoad(i) => return datapath.load_word(core, &i.src).map(Some),
        Instruction::RegisterStore(i) => {
            datapath.store_word(core, &i.dst, issued.stored.expect("a run knows every register"))?;
        }
        indirect if indirect.indirection().is_some() => {
            for transfer in datapath.follow_offsets(core, indirect)? {
                datapath.execute(core, &transfer)?;
            }
        }
        instruction => datapath.execute(core, instruction)?,
    }
    Ok(None)
}
