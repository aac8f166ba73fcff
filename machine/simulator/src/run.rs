//! Runs a program on data. Each instruction takes effect as it starts, which is one of the orders that are legal.

use anyhow::{Result, ensure};
use floe_datapath::{Datapath, NoRoom};
use floe_executable::{Executable, Operand, Tensor};
use floe_isa::Instruction;
use floe_scalar::TRIPS_PER_INSTRUCTION;

use crate::Simulator;
use crate::check::Checker;
use crate::machine::{Guess, Machine, Started};

pub fn run<'a>(simulator: &Simulator<'a>, inputs: &[&[u8]], mut checker: Option<Checker<'a>>) -> Result<Vec<Vec<u8>>> {
    // A thread of the pool can share work without waiting for another to wake.
    rayon::scope(|_| {
        let executable = simulator.executable;
        let mut datapath = load(simulator, inputs)?;
        let mut machine = Machine::timed(simulator, Guess::ONCE);
        while let Some(group) = machine.advance()? {
            let place = group[0].issued.place;
            let effect = execute(&mut datapath, &group).map_err(|error| place.blame(executable, error))?;
            if let Some(checker) = &mut checker {
                checker.observe(&group, effect.transfers.as_deref())?;
            }
            if let Some(word) = effect.loaded {
                machine.sequencer(place).receive(word);
            }
        }
        checker.map_or(Ok(()), |checker| checker.finish())?;
        outputs(executable, &mut datapath)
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
    if let Some(address) = simulator.executable.random_key {
        let key = simulator.random_key.to_le_bytes();
        datapath.hbm()[address as usize..][..key.len()].copy_from_slice(&key);
    }
    Ok(datapath)
}

pub fn outputs(executable: &Executable, datapath: &mut Datapath) -> Result<Vec<Vec<u8>>> {
    let copy = |tensor: &Tensor| {
        let (bytes, mut copy) = (place_of(tensor, datapath), Vec::new());
        copy.try_reserve_exact(bytes.len()).map_err(|_| NoRoom(format!("`{}`", tensor.name)))?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    };
    executable.outputs.iter().map(copy).collect()
}

fn place_of<'a>(tensor: &Tensor, datapath: &'a mut Datapath) -> &'a mut [u8] {
    &mut datapath.hbm()[tensor.address as usize..][..tensor.bytes() as usize]
}

/// What only the data could tell about an instruction.
#[derive(Default)]
pub struct Effect {
    /// The word that a `register_load` read.
    pub loaded: Option<u32>,
    /// What an indirect transfer came to.
    pub transfers: Option<Vec<Instruction<Operand>>>,
}

pub fn execute(datapath: &mut Datapath, group: &[Started]) -> Result<Effect> {
    let (issued, mut effect) = (&group[0].issued, Effect::default());
    let core = issued.place.core();
    match (&*issued.instruction, group.get(1).map(|other| &*other.issued.instruction)) {
        (Instruction::Sendrecv(first), Some(Instruction::Sendrecv(second))) => datapath.exchange([first, second])?,
        (Instruction::RegisterLoad(i), _) => effect.loaded = Some(datapath.load_word(core, &i.src)?),
        (Instruction::RegisterStore(i), _) => {
            datapath.store_word(core, &i.dst, issued.stored.expect("a run knows every register"))?;
        }
        (indirect, _) if indirect.indirection().is_some() => {
            let transfers = effect.transfers.insert(datapath.follow_offsets(core, indirect)?);
            transfers.iter().try_for_each(|transfer| datapath.execute(core, transfer))?;
        }
        (instruction, _) => datapath.execute(core, instruction)?,
    }
    Ok(effect)
}
