//! Decodes the code of each engine of each core. An instruction that is refused leaves the rest readable.

mod transfers;

use anyhow::{Result, anyhow, ensure};
use floe_executable::{Core, Executable, Patterns, Step, Threshold};
use floe_isa::{Engine, Instruction, Target};

use self::transfers::Issuer;
use crate::archive::Folder;
use crate::decode::{self, Decoder, Fields, Slot, Sources};
use crate::memory::Variables;
use crate::package::{Definition, Transfers};

/// A NEFF may have this many steps, and [`STEPS_PER_INSTRUCTION`] more for each instruction. One instruction can start
/// a transfer of many descriptors, so a small file could otherwise fill the host's memory.
const MOST_SPARE_STEPS: usize = 1 << 20;
const STEPS_PER_INSTRUCTION: usize = 4;

/// The instructions that could not be decoded.
pub struct Refusals {
    /// Where the first is, and why.
    pub first: String,
    pub others: usize,
}

pub struct Streams {
    target: &'static Target,
    cores: Vec<Core>,
    sources: Sources,
    patterns: Patterns,
    refusals: Option<Refusals>,
    steps_left: usize,
}

impl Streams {
    pub fn new(target: &'static Target) -> Self {
        let (sources, patterns) = Default::default();
        Self { target, cores: Vec::new(), sources, patterns, refusals: None, steps_left: MOST_SPARE_STEPS }
    }

    pub fn add_core(&mut self, definition: &Definition, variables: &Variables, folder: &Folder) -> Result<()> {
        let mut core = Core::default();
        for engine in Engine::ALL {
            let (transfers, code) = definition.members_of(engine);
            ensure!(transfers.is_none() || code.is_some(), "{:?} names no code for {engine}", folder.path("def.json"));
            let Some(code) = code else { continue };
            let listed: Transfers = transfers.map(|name| folder.json(name)).transpose()?.unwrap_or_default();
            let issuer = Issuer::new(self.target, engine, definition, variables, &listed.dma);
            let ((slots, rest), member) = (folder.member(code)?.as_chunks(), folder.path(code));
            ensure!(rest.is_empty(), "{member:?} ends within an instruction");
            core.streams[engine as usize] = self.stream(engine, slots, &issuer, variables, &member)?;
        }
        self.count_in_whole_transfers(&mut core, definition);
        // A kernel for one core that was built for two leaves the second with nothing to do.
        if self.cores.is_empty() || !core.streams.iter().flatten().all(Step::is_idle) {
            self.cores.push(core);
        }
        Ok(())
    }

    /// Returns `executable` with the cores, and the refusals.
    pub fn finish(self, executable: Executable) -> (Executable, Option<Refusals>) {
        (Executable { cores: self.cores, sources: self.sources.0, ..executable }, self.refusals)
    }

    fn stream(
        &mut self,
        engine: Engine,
        slots: &[Slot],
        issuer: &Issuer,
        variables: &Variables,
        member: &str,
    ) -> Result<Vec<Step>> {
        let (mut decoder, mut stream) = (Decoder::new(engine), Vec::new());
        let mut slots = slots.iter().enumerate().peekable();
        while let Some((number, slot)) = slots.next() {
            let next = slots.peek().map(|(_, next)| next[0]);
            let decoded = match slot[0] {
                opcode if decode::user_of(opcode).is_some_and(|user| next != Some(user)) => {
                    Err(anyhow!("Floe knows it only directly before the instruction that uses what it loads"))
                }
                decode::LABEL => label(slot),
                decode::STATIC_TRANSFER => issuer.static_transfer(slot),
                decode::INDIRECT_TRANSFER => issuer.indirect_transfer(slot),
                decode::GENERATED_TRANSFER => {
                    let extension = slots.next_if(|(_, next)| next[0] == decode::EXTENSION);
                    issuer.generated_transfer(slot, extension.map(|(_, slot)| slot))
                }
                decode::REGISTER_LOAD => decoder
                    .decode_with(slot, |decoder, fields| decoder.register_load(fields, variables))
                    .map(|step| vec![step]),
                _ => decoder.decode(slot).map(|step| vec![step]),
            };
            let steps = decoded.unwrap_or_else(|error| {
                self.refuse(|| {
                    let kind = Decoder::kind(slot[0]).map(|kind| format!(" ({kind})")).unwrap_or_default();
                    let (member, listed) = (member.escape_debug(), stream.len());
                    format!("instruction {number} of {member}{kind}: {error:#}; it is listed as {engine}'s {listed}")
                });
                vec![decoder.opaque(slot)]
            });
            self.steps_left += STEPS_PER_INSTRUCTION;
            let made = steps.len().max(issuer.take_made());
            ensure!(made <= self.steps_left, "the descriptors of {member:?} take too many transfers");
            self.steps_left -= made;
            for mut step in steps {
                step.instruction
                    .for_each_operand_mut(|_, operand| operand.pattern = self.patterns.share(&operand.pattern));
                stream.push(Step { source: Some(self.sources.of(engine, slot[0])), ..step });
            }
        }
        Ok(stream)
    }

    fn refuse(&mut self, describe: impl FnOnce() -> String) {
        match &mut self.refusals {
            Some(refusals) => refusals.others += 1,
            None => self.refusals = Some(Refusals { first: describe(), others: 0 }),
        }
    }

    /// An indirect transfer adds 2 for each DMA engine of its queue. Here every transfer adds the same.
    fn count_in_whole_transfers(&self, core: &mut Core, definition: &Definition) {
        let Some(queue) = definition.dma_queue.values().find(|queue| queue.indirect_memcpy) else { return };
        let is_counted = |semaphore: i64| queue.semaphore_set.first().is_some_and(|&own| i64::from(own) == semaphore);
        let each = queue.num_queues.saturating_mul(2).max(1);
        let rescaled = |count: u32| count.div_ceil(each).saturating_mul(self.target.dma.engines);
        for step in core.streams.iter_mut().flatten() {
            if let Some(wait) = step.wait.as_mut().filter(|wait| is_counted(wait.semaphore.into()))
                && let Threshold::Constant(count) = &mut wait.threshold
            {
                *count = rescaled(*count);
            }
            if let Instruction::Wait(wait) = &mut step.instruction
                && wait.semaphore.is_some_and(is_counted)
            {
                wait.threshold = rescaled(wait.threshold as u32).into();
            }
        }
    }
}

/// It becomes no step, since nothing that is decoded branches.
fn label(slot: &Slot) -> Result<Vec<Step>> {
    let fields = Fields::new(slot);
    ensure!(decode::events(&fields)? == (None, None), "it has a wait or an update");
    let _id = fields.u32(12);
    fields.check_all_read().map(|()| Vec::new())
}
