//! Computes, without any input, the few small values that follow from constants alone.
//!
//! The counter of a `scan` lives in memory like any tensor, so only this tells a profile how many trips the loop takes.
//! An instruction is executed if its operands are tiny and all that it reads is known. Any other makes what it writes
//! unknown. A device's own number is known too, and what follows from it is marked, since it differs between devices.

use std::collections::BTreeMap;
use std::ops::Range;

use floe_datapath::{Datapath, Programs};
use floe_executable::Operand;
use floe_isa::{Effect, Instruction, OobMode, Space};

use crate::machine::{Issued, Started};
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
    /// The same, where the value follows from the device's number.
    by_device: BTreeMap<(Memory, u64), u128>,
    /// Where each constant starts and ends, if there are several devices, whose numbers may pick from one.
    tables: BTreeMap<u64, u64>,
    has_loaded_from_device: bool,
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
        let constants = simulator.executable.constants.iter().filter(|_| simulator.executable.devices.is_several());
        let tables = constants.map(|it| (it.address, it.address + it.data.len() as u64)).collect();
        Some(Self { datapath, known, by_device: BTreeMap::new(), tables, has_loaded_from_device: false })
    }

    /// Whether a register has received a word that follows from the device's number.
    pub fn has_loaded_from_device(&self) -> bool {
        self.has_loaded_from_device
    }

    /// Returns the word that a `register_load` reads, if it is known.
    pub fn observe(&mut self, group: &[Started]) -> Option<u32> {
        let effect = self.can_execute(group).then(|| run::execute(&mut self.datapath, group).ok()).flatten();
        let is_by_device = effect.is_some() && self.follows_from_device(&group[0].issued);
        self.has_loaded_from_device |= is_by_device && effect.as_ref().is_some_and(|effect| effect.loaded.is_some());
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
                    self.forget(memory, bytes.clone(), partitions);
                    for byte in bytes {
                        *self.known.entry((memory, byte)).or_default() |= partitions;
                        if is_by_device {
                            *self.by_device.entry((memory, byte)).or_default() |= partitions;
                        }
                    }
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
        if let Some(indirection) = instruction.indirection() {
            // XLA looks a device's place in its mesh up in a table.
            let Instruction::DmaCopy(copy) = instruction else { return false };
            let is_in_table =
                self.tables.range(..=copy.src.address).next_back().is_some_and(|(_, &end)| end > copy.src.address);
            return is_in_table
                && copy.src.space == Space::Hbm
                && copy.oob_mode == OobMode::Error
                && [&copy.dst, indirection.offsets].into_iter().all(is_tiny)
                && is_known(indirection.offsets)
                && self.follows_from_device(issued);
        }
        !instruction.is_collective()
            && instruction.accumulators().is_none()
            && !instruction.info().effects.contains(&Effect::Weights)
            && (issued.stored.is_some() || !matches!(instruction, Instruction::RegisterStore(_)))
            && instruction.operands().into_iter().all(|(it, role)| is_tiny(it) && (!role.reads() || is_known(it)))
    }

    fn follows_from_device(&self, issued: &Issued) -> bool {
        let is_by_device = |operand| {
            let (memory, bytes, partitions) = extent(issued.place.core(), operand);
            self.by_device.range((memory, bytes.start)..(memory, bytes.end)).any(|(_, marked)| marked & partitions != 0)
        };
        let operands = issued.instruction.operands();
        matches!(*issued.instruction, Instruction::RankId(_))
            || operands.into_iter().any(|(operand, role)| role.reads() && is_by_device(operand))
    }

    fn forget(&mut self, memory: Memory, bytes: Range<u64>, partitions: u128) {
        let is_lost = |_: &(Memory, u64), known: &mut u128| {
            *known &= !partitions;
            *known == 0
        };
        for map in [&mut self.known, &mut self.by_device] {
            map.extract_if((memory, bytes.start)..(memory, bytes.end), is_lost).for_each(drop);
        }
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
