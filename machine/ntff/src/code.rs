//! One engine's code as it was loaded, and which of it is the program's own.

use anyhow::{Context, Result};
use floe_executable::Step;
use floe_isa::{Engine, Target, rules};
use floe_neff::{Decoder, GENERATED_TRANSFER, REGISTER_LOAD, STATIC_TRANSFER, Slot, Sources};

use crate::header::{self, ENGINES, part_of};
use crate::transfers::Signal;

/// The kind of patch by which the runtime adds its own instructions.
const INSERTED: u32 = 0;
/// What the runtime makes of a static transfer, a generated one and a register load.
const REGISTER_WRITE: u8 = 0xa5;
const DIRECT_TRANSFER: u8 = 0xb8;
const TENSOR_LOAD: u8 = 0xaa;

pub struct Code<'a> {
    /// The address of the first slot, in slots.
    pub base: u64,
    /// For each slot, its position in `own`, unless it is the runtime's.
    pub positions: Vec<Option<u32>>,
    own: Vec<&'a Slot>,
}

impl<'a> Code<'a> {
    pub fn read(core: &'a header::Core, engine: Engine, raw: &'a [u8]) -> Result<Self> {
        let is_it = |number: u32| ENGINES.get(number as usize) == Some(&engine);
        let code = core.code.iter().find(|code| is_it(code.engine)).context("it is missing")?;
        let bytes = if code.inline.is_empty() { part_of(raw, code.offset, code.size)? } else { &code.inline };
        let slots: &[Slot] = bytes.as_chunks().0;

        let patches = core.patches.iter().filter(|patches| is_it(patches.engine)).flat_map(|it| &it.patches);
        let first_slot = |byte| byte / size_of::<Slot>() as u64;
        let inserted = patches.filter(|patch| patch.kind == INSERTED);
        let mut inserted: Vec<_> = inserted.map(|patch| (first_slot(patch.byte), patch.count)).collect();
        inserted.sort_unstable();
        let (mut inserted, mut inserted_until) = (inserted.into_iter().peekable(), 0);

        let mut code = Self { base: first_slot(code.address), positions: Vec::new(), own: Vec::new() };
        for (number, slot) in (0..).zip(slots) {
            while let Some((first, count)) = inserted.next_if(|&(first, _)| first <= number) {
                inserted_until = first.saturating_add(count).max(inserted_until);
            }
            let is_own = number >= inserted_until;
            code.positions.push(is_own.then_some(code.own.len() as u32));
            code.own.extend(is_own.then_some(slot));
        }
        Ok(code)
    }

    /// A step for each of its own instructions, opaque unless it can be decoded and is legal.
    pub fn steps(&self, engine: Engine, target: &Target, sources: &mut Sources) -> Vec<Step> {
        let mut decoder = Decoder::new(engine);
        let step = |slot: &&Slot| {
            let decoded =
                decoder.decode(slot).ok().filter(|step| rules::check_stored(&step.instruction, target).is_ok());
            let opcode = match slot[0] {
                REGISTER_WRITE => STATIC_TRANSFER,
                DIRECT_TRANSFER => GENERATED_TRANSFER,
                TENSOR_LOAD => REGISTER_LOAD,
                opcode => opcode,
            };
            Step { source: Some(sources.of(engine, opcode)), ..decoded.unwrap_or_else(|| decoder.opaque(slot)) }
        };
        self.own.iter().map(step).collect()
    }

    /// If the instruction at `position` starts a transfer, what is known of how that completes.
    pub fn signal_of(&self, engine: Engine, position: u32) -> Option<Signal> {
        let slot = self.own[position as usize];
        match slot[0] {
            REGISTER_WRITE => Some(Signal::OfQueue { engine, doorbell: *slot[16..].first_chunk()? }),
            DIRECT_TRANSFER => Some(Signal::Semaphore(slot[13])),
            _ => None,
        }
    }
}
