//! Computes, without any input, the few small values that follow from constants alone.
//!
//! The counter of a `scan` lives in memory like any tensor, so only this tells a profile how many trips the loop takes.
//! An instruction is executed if its operands are tiny and all that it reads is known. Any other makes what it writes
//! unknown.

use std::collections::BTreeMap;
use std::ops::Range;

use floe_datapath::{Datapath, Programs};
use floe_executable::Operand;
use floe_isa::{Effect, Instruction, Space};

use crate::machine::Started;
use crate::{Simulator, run};

/// The most that a tiny operand has in HBM, or in each partition.
const TINY_BYTES: u64 = 32;
/// The trips that the loops of tiny scalar programs may take, in all.
const SCALAR_TRIPS: u64 = 1 << 28;

/// A space, and the core that it belongs to.
type Memory = (u8, usize);

const HBM: Memory = (Space::Hbm as u8, 0);

pub struct ConstantPropagation<'a> {
    datapath: Datapath<'a>,
    /// For each byte, a bit for each partition in which it is known.
    known: BTreeMap<(Memory, u64), u128>,
}

impl<'a> ConstantPropagation<'a> {
    /// `None` if no branch could depend on memory, or if the host has no room for the program's.
    pub fn new(simulator: &Simulator<'a>) -> Option<Self> {
        simulator.executable.steps().find(|step| matches!(step.instruction, Instruction::RegisterLoad(_)))?;
        let tiny = simulator.executable.constants.iter().filter(|constant| constant.data.len() as u64 <= TINY_BYTES);
        let bytes = tiny.flat_map(|constant| constant.address..constant.address + constant.data.len() as u64);
        let known = bytes.map(|byte| ((HBM, byte), 1)).collect();
        // What the host would answer is data.
        let programs = Programs { host: None, ..simulator.programs(SCALAR_TRIPS) };
        let datapath = Datapath::new(simulator.executable, simulator.target, Vec::new(), programs).ok()?;
        Some(Self { datapath, known })
    }

    /// Returns the word that a `register_load` reads, if it is known.
    pub fn observe(&mut self, group: &[Started]) -> Option<u32> {
        let effect = self.can_execute(group).then(|| run::execute(&mut self.datapath, group).ok()).flatten();
        for Started { issued, .. } in group {
            let (core, instruction) = (issued.place.core(), &*issued.instruction);
            // A barrier names its tensors as written, but changes nothing.
            if matches!(instruction, Instruction::CoreBarrier(_)) {
                continue;
            }
            // Where an indirect store lands is not followed. It stays in its tensor, which is forgotten if it is tiny.
            let is_scatter = |operand: &Operand| operand.space == Space::Hbm && instruction.indirection().is_some();
            for (operand, _) in instruction.operands().into_iter().filter(|(_, role)| role.writes()) {
                let (memory, bytes, partitions) = extent(core, operand);
                if effect.is_some() {
                    bytes.for_each(|byte| *self.known.entry((memory, byte)).or_default() |= partitions);
                } else if operand.is_fixed() {
                    let slack = if is_scatter(operand) { TINY_BYTES } else { 0 };
                    self.forget(memory, bytes.start..bytes.end.max(bytes.start.saturating_add(slack)), partitions);
                } else {
                    self.forget(memory, 0..u64::MAX, partitions);
                }
            }
        }
        effect?.loaded
    }

    fn can_execute(&self, group: &[Started]) -> bool {
        let [Started { issued, .. }] = group else { return false };
        let (core, instruction) = (issued.place.core(), &*issued.instruction);
        let is_known = |operand| {
            let (memory, mut bytes, partitions) = extent(core, operand);
            bytes.all(|byte| self.known.get(&(memory, byte)).is_some_and(|known| known & partitions == partitions))
        };
        instruction.indirection().is_none()
            && instruction.accumulators().is_none()
            && !instruction.info().effects.contains(&Effect::Weights)
            && (issued.stored.is_some() || !matches!(instruction, Instruction::RegisterStore(_)))
            && instruction.operands().into_iter().all(|(it, role)| is_tiny(it) && (!role.reads() || is_known(it)))
    }

    fn forget(&mut self, memory: Memory, bytes: Range<u64>, partitions: u128) {
        let is_lost = |_: &(Memory, u64), known: &mut u128| {
            *known &= !partitions;
            *known == 0
        };
        self.known.extract_if((memory, bytes.start)..(memory, bytes.end), is_lost).for_each(drop);
    }
}

/// The bytes from an operand's first to its last, and a bit for each of its partitions.
fn extent(core: usize, operand: &Operand) -> (Memory, Range<u64>, u128) {
    let span = operand.pattern.byte_span(operand.space);
    let bytes = operand.address.saturating_add_signed(span.start)..operand.address.saturating_add_signed(span.end);
    match operand.space {
        Space::Hbm => (HBM, bytes, 1),
        on_chip => {
            ((on_chip as u8, core), bytes, u128::MAX >> (128 - operand.pattern.partitions()) << operand.partition)
        }
    }
}

/// It must also have no gaps, so that writing it makes all of its extent known.
fn is_tiny(operand: &Operand) -> bool {
    let (pattern, span) = (&operand.pattern, operand.pattern.byte_span(operand.space));
    let moving = pattern.address_dims(operand.space).iter().filter(|dim| dim.stride != 0);
    let bytes = moving.map(|dim| dim.count.into()).fold(pattern.dtype.bytes(), u64::saturating_mul);
    operand.is_fixed()
        && bytes <= TINY_BYTES
        && bytes == span.end.abs_diff(span.start)
        && pattern.free_elements() <= TINY_BYTES
}
