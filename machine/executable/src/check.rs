//! Refuses an executable that its target cannot run, as far as that shows without running it.

use anyhow::{Context, Result, anyhow, ensure};
use floe_isa::{DgeMode, Engine, Instruction, Register, ScalarProgram, Space, Target, rules};
use rustc_hash::FxHashSet;

use crate::{Change, Core, Executable, Operand, Step, Threshold};

impl Executable {
    /// Returns the target, once every instruction is legal on it and every fixed address is in bounds.
    pub fn check(&self) -> Result<&'static Target> {
        let target = Target::named(&self.target)?;
        let (cores, most, name) = (self.cores.len(), target.max_cores as usize, target.name);
        ensure!((1..=most).contains(&cores), "the program is for {cores} cores, but {name} runs one on at most {most}");
        self.check_hbm(target)?;
        for (core, streams) in self.cores.iter().enumerate() {
            for engine in Engine::ALL {
                let steps = streams.stream(engine);
                let rules = StreamRules { target, hbm_bytes: self.hbm_bytes, engine, length: steps.len() };
                for (position, step) in steps.iter().enumerate() {
                    rules
                        .check_stored(step)
                        .and_then(|()| self.check_references(core, step))
                        .map_err(|error| anyhow!("{}: {error}", self.describe(core, engine, position)))?;
                }
            }
            streams.check_room_for_descriptors(target)?;
        }
        Ok(target)
    }

    fn check_references(&self, core: usize, step: &Step) -> Result<()> {
        ensure!(step.source.is_none() || self.source_of(step).is_some(), "its source is not in the table");
        let is_alone = step.instruction.meets_other_core() && self.cores.len() == 1;
        ensure!(!is_alone, "`{}` needs a second core, but the program has one", step.instruction.mnemonic());
        if let Some(collective) = step.instruction.collective() {
            // The collectives of two cores would have no order.
            ensure!(core == 0 || collective.all_cores, "a collective without `all_cores` is for core 0 alone");
            collective.groups.check_within(self.devices.get())?;
        }
        if let Instruction::ScalarProgram(call) = &step.instruction { self.check_call(call) } else { Ok(()) }
    }

    fn check_call(&self, call: &ScalarProgram<Operand>) -> Result<()> {
        let (number, programs) = (call.program, &self.scalar_programs);
        let program = programs.get(number as usize);
        let program = program.with_context(|| format!("there is no scalar program {number}, of {}", programs.len()))?;
        let (declared, handed) = (program.buffers().len(), call.inputs.len() + call.outputs.len());
        ensure!(declared == handed, "scalar program {number} takes {declared} buffers, not {handed}");
        for (position, (buffer, operand)) in
            program.buffers().iter().zip(call.inputs.iter().chain(&call.outputs)).enumerate()
        {
            let (needed, bytes) = (buffer.bytes, operand.pattern.bytes());
            ensure!(needed <= bytes, "scalar program {number} needs {needed} bytes in buffer {position}, not {bytes}");
            let is_output = position >= call.inputs.len();
            ensure!(
                is_output || !buffer.writable,
                "scalar program {number} writes buffer {position}, which is an input"
            );
        }
        Ok(())
    }

    fn check_hbm(&self, target: &Target) -> Result<()> {
        let (used, available) = (self.hbm_bytes, target.hbm_bytes);
        ensure!(used <= available, "the program uses {used} bytes of HBM, but {} has {available}", target.name);
        let tensors = || self.inputs.iter().chain(&self.outputs);
        let mut names = FxHashSet::default();
        for tensor in tensors() {
            ensure!(names.insert(&tensor.name), "two tensors are named `{}`", tensor.name);
        }
        let constants =
            self.constants.iter().map(|constant| ("a constant", constant.address, constant.data.len() as u64));
        let key = self.random_key.map(|address| ("the random key", address, Self::RANDOM_KEY_BYTES));
        for (name, start, bytes) in
            tensors().map(|tensor| (&*tensor.name, tensor.address, tensor.bytes())).chain(constants).chain(key)
        {
            let end = start.saturating_add(bytes);
            ensure!(
                end <= used,
                "{name} is out of bounds: it takes bytes {start}..{end} of the program's {used} in HBM"
            );
        }
        Ok(())
    }
}

impl Core {
    /// Software DGE keeps its descriptors at one end of SBUF.
    fn check_room_for_descriptors(&self, target: &Target) -> Result<()> {
        // A queue that a program declares has its descriptors in HBM.
        let needs_room =
            |step: &Step| step.instruction.dge_mode() == Some(DgeMode::Swdge) && step.declared_queue.is_none();
        if !self.stream(Engine::GpSimd).iter().any(needs_room) {
            return Ok(());
        }
        let (mut start, mut end) = (u64::MAX, 0);
        for step in self.streams.iter().flatten() {
            step.instruction.for_each_operand(|_, operand| {
                if operand.space == Space::Sbuf && operand.is_fixed() {
                    let span = operand.pattern.byte_span(Space::Sbuf);
                    start = start.min(operand.address.saturating_add_signed(span.start));
                    end = end.max(operand.address.saturating_add_signed(span.end));
                }
            });
        }
        let usable = target.sbuf.usable_bytes;
        ensure!(
            end.saturating_sub(start) <= usable,
            "the program uses bytes {start}..{end} of sbuf, but software DGE leaves it only {usable}"
        );
        Ok(())
    }
}

/// What a step must obey in one stream.
pub struct StreamRules<'a> {
    pub target: &'a Target,
    /// The HBM that the program uses.
    pub hbm_bytes: u64,
    pub engine: Engine,
    /// The steps in the stream.
    pub length: usize,
}

impl StreamRules<'_> {
    /// For a step that is being compiled.
    pub fn check(&self, step: &Step) -> Result<()> {
        rules::check(&step.instruction, self.target).and_then(|()| self.check_in_stream(step))
    }

    fn check_stored(&self, step: &Step) -> Result<()> {
        rules::check_stored(&step.instruction, self.target).and_then(|()| self.check_in_stream(step))
    }

    fn check_in_stream(&self, step: &Step) -> Result<()> {
        let instruction = &step.instruction;
        let (mnemonic, engine) = (instruction.mnemonic(), instruction.engine());
        ensure!(engine == self.engine, "`{mnemonic}` is for {engine}, but is in the stream of {}", self.engine);
        ensure!(instruction.dge_mode() != Some(DgeMode::Unknown), "`{mnemonic}` has no `dge_mode`");
        let is_queued = step.declared_queue.is_some() || step.chained;
        ensure!(!is_queued || instruction.dge_mode().is_some(), "`{mnemonic}` joins no queue");
        instruction.operands().iter().try_for_each(|(operand, _)| self.check_operand(operand, instruction))?;
        self.check_semaphores(step)?;
        match instruction {
            Instruction::Branch(branch) => {
                let (target, length) = (branch.target, self.length);
                ensure!(target <= length as i64, "it branches to {target}, in a stream of {length} instructions");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_operand(&self, operand: &Operand, instruction: &Instruction<Operand>) -> Result<()> {
        operand.registers().try_for_each(|register| self.check_register(register))?;
        ensure!(operand.base.is_none() || operand.space == Space::Hbm, "{operand} has a base, but is not in hbm");
        if operand.space == Space::Hbm && operand.is_fixed() && instruction.indirection().is_none() {
            let end = operand.address + operand.pattern.byte_span(Space::Hbm).end as u64;
            let used = self.hbm_bytes;
            ensure!(end <= used, "{operand} is out of bounds: it ends at byte {end} of the program's {used} in HBM");
        }
        Ok(())
    }

    fn check_register(&self, register: Register) -> Result<()> {
        let count = self.target.registers;
        ensure!(u32::from(register.0) < count, "there is no register {register}: a sequencer has {count}");
        Ok(())
    }

    fn check_semaphores(&self, step: &Step) -> Result<()> {
        if let Some(wait) = step.wait {
            rules::check_semaphore(wait.semaphore.into(), self.target)?;
            if let Threshold::Register(register) = wait.threshold {
                self.check_register(register)?;
            }
        }
        let Some(update) = step.update else { return Ok(()) };
        let engines = self.target.dma.engines;
        let counts_engines = (update.change, update.value) == (Change::Add, engines);
        ensure!(
            counts_engines || !step.instruction.is_dma(),
            "a transfer completes by adding {engines}, not by `{update}`"
        );
        Ok(rules::check_semaphore(update.semaphore.into(), self.target)?)
    }
}
