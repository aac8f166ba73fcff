//! Runs a program on data. Each instruction takes effect as it starts, which is one of the orders that are legal.

use anyhow::{Result, ensure};
use floe_datapath::Datapath;
use floe_executable::Operand;
use floe_isa::{Instruction, RankId, RegisterStore};
use floe_scalar::TRIPS_PER_INSTRUCTION;

use crate::Simulator;
use crate::check::Checker;
use crate::devices::{Device, Inputs, run_together};
use crate::machine::{Guess, Machine, Started};
use crate::timing::Timing;

/// What a program has left, and when it ended.
pub struct Run {
    pub outputs: Vec<Vec<u8>>,
    /// Simulated, with the trips and the branches that the data chose.
    pub latency_ns: f64,
}

struct Running<'a> {
    simulator: Simulator<'a>,
    machine: Machine<'a, Timing>,
    datapath: Datapath<'a>,
    checker: Option<Checker<'a>>,
    latency_ns: f64,
}

impl<'a> Device<'a> for Running<'a> {
    type Pace = Timing;

    fn go_on(&mut self) -> Result<()> {
        while let Some(group) = self.machine.advance()? {
            let (place, executable) = (group[0].issued.place, self.simulator.executable);
            let effect = execute(&mut self.datapath, &group).map_err(|error| place.blame(executable, error))?;
            if let Some(checker) = &mut self.checker {
                checker.observe(&group, effect.transfers.as_deref())?;
            }
            if let Some(word) = effect.loaded {
                self.machine.sequencer(place).receive(word);
            }
            self.latency_ns = group.iter().map(|started| started.span.done).fold(self.latency_ns, f64::max);
        }
        self.checker.take_if(|_| self.machine.arrival().is_none()).map_or(Ok(()), |checker| checker.finish())
    }

    fn parts(&mut self) -> (&mut Machine<'a, Timing>, Option<&mut Datapath<'a>>) {
        (&mut self.machine, Some(&mut self.datapath))
    }
}

/// Takes the inputs of each device, and gives the run of each.
pub fn run<'a>(simulator: &Simulator<'a>, inputs: Vec<Inputs<'a>>, is_checked: bool) -> Result<Vec<Run>> {
    let executable = simulator.executable;
    let start = |(simulator, inputs): (Simulator<'a>, Inputs<'a>)| {
        Ok(Running {
            datapath: load(&simulator, inputs)?,
            machine: Machine::timed(&simulator, Guess::ONCE).among_peers(),
            checker: is_checked.then(|| Checker::new(&simulator)),
            latency_ns: 0.0,
            simulator,
        })
    };
    let finish = |Running { datapath, latency_ns, .. }| Ok(Run { outputs: datapath.into_outputs()?, latency_ns });
    let run = || {
        let mut devices = simulator.on_each_device().zip(inputs).map(start).collect::<Result<Vec<_>>>()?;
        run_together(&mut devices, executable)?;
        devices.into_iter().map(finish).collect()
    };
    // The host's functions may wait for the pool themselves, so they must not hold one of its threads.
    if executable.host_functions().next().is_some() {
        return run();
    }
    // A thread of the pool can share work without waiting for another to wake.
    rayon::scope(|_| run())
}

pub fn load<'a>(simulator: &Simulator<'a>, inputs: Inputs<'a>) -> Result<Datapath<'a>> {
    let (executable, tensors) = (simulator.executable, &simulator.executable.inputs);
    ensure!(inputs.len() == tensors.len(), "the program takes {} inputs, not {}", tensors.len(), inputs.len());
    for (tensor, input) in tensors.iter().zip(&inputs) {
        let (wanted, given) = (tensor.bytes(), input.len() as u64);
        ensure!(wanted == given, "`{}` takes {wanted} bytes, not {given}", tensor.name);
    }
    let key = executable.random_key.map(|address| (address, simulator.random_key.to_le_bytes().to_vec().into()));
    let given = tensors.iter().map(|tensor| tensor.address).zip(inputs).chain(key).collect();
    let most_trips = simulator.instruction_limit.saturating_mul(TRIPS_PER_INSTRUCTION);
    Datapath::new(executable, simulator.target, given, simulator.programs(most_trips))
}

/// What only the data could tell about an instruction.
#[derive(Default)]
pub struct Effect {
    /// The word that a `register_load` read.
    pub loaded: Option<u32>,
    /// What an indirect transfer came to.
    pub transfers: Option<Vec<Instruction<Operand>>>,
}

/// A collective has had its effect by the time that it starts.
pub fn execute(datapath: &mut Datapath, group: &[Started]) -> Result<Effect> {
    let (issued, mut effect) = (&group[0].issued, Effect::default());
    let core = issued.place.core();
    match (&*issued.instruction, group.get(1).map(|other| &*other.issued.instruction)) {
        (Instruction::Sendrecv(first), Some(Instruction::Sendrecv(second))) => datapath.exchange([first, second])?,
        (Instruction::RegisterLoad(i), _) => effect.loaded = Some(datapath.load_word(core, &i.src)?),
        (Instruction::RegisterStore(RegisterStore { dst, .. }) | Instruction::RankId(RankId { dst, .. }), _) => {
            datapath.store_word(core, dst, issued.stored.expect("a run knows every register"))?;
        }
        (indirect, _) if indirect.indirection().is_some() => {
            let transfers = effect.transfers.insert(datapath.follow_offsets(core, indirect)?);
            transfers.iter().try_for_each(|transfer| datapath.execute(core, transfer))?;
        }
        (instruction, _) => datapath.execute(core, instruction)?,
    }
    Ok(effect)
}
