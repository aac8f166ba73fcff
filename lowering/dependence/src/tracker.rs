//! Finds the dependences of one instruction after another.

use std::mem;
use std::ops::Range;

use floe_isa::{DMA_WORD, Effect, Engine, Instruction, Role, Space, Target};
use smallvec::SmallVec;

use crate::footprint::Footprint;
use crate::history::History;
use crate::{Dependence, Kind, Site};

/// What the instructions so far have touched. They are numbered from 0, in the order in which they are added.
pub struct Tracker {
    bank_bytes: u64,
    physical: [Memory; Space::ALL.len()],
    buffers: Vec<Option<Box<Memory>>>,
    accumulators: [Guarded; Engine::COUNT],
    registers: [Guarded; Engine::COUNT],
    added: u32,
    found: Vec<Dependence>,
}

#[derive(Default)]
struct Memory {
    history: History,
    /// In PSUM: Tensor owns a bank to write it, and the other engines share it.
    banks: Vec<Guarded>,
}

/// Something indivisible, which one instruction may own or several may share.
#[derive(Default)]
struct Guarded {
    owner: Option<u32>,
    /// Since the owner.
    sharers: Vec<u32>,
}

impl Guarded {
    fn share(&mut self, instruction: u32, kind: Kind, found: &mut Vec<Dependence>) {
        found.extend(self.owner.map(|on| Dependence { on, kind }));
        self.sharers.push(instruction);
    }

    /// All owners are on one engine. `kind` is for the dependences on sharers.
    fn own(&mut self, instruction: u32, kind: Kind, found: &mut Vec<Dependence>) {
        found.extend(self.owner.replace(instruction).map(|on| Dependence { on, kind: Kind::InOrder }));
        found.extend(self.sharers.drain(..).map(|on| Dependence { on, kind }));
    }
}

/// Whether a later instruction may read what this one leaves in the reduce accumulators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accumulators {
    Kept,
    Discarded,
}

impl Tracker {
    pub fn new(target: &Target) -> Self {
        Self {
            bank_bytes: target.psum.bank_bytes,
            physical: Default::default(),
            buffers: Vec::new(),
            accumulators: Default::default(),
            registers: Default::default(),
            added: 0,
            found: Vec::new(),
        }
    }

    /// Adds the next instruction. Returns its dependences, in order and with each predecessor once.
    /// An operand that can conflict with nothing may be given no site.
    pub fn add<'a, A, S: Into<Option<Site<'a>>>>(
        &mut self,
        instruction: &'a Instruction<A>,
        site: impl Fn(&'a A) -> S,
    ) -> &[Dependence] {
        self.add_knowing(Accumulators::Kept, instruction, site)
    }

    pub(crate) fn add_knowing<'a, A, S: Into<Option<Site<'a>>>>(
        &mut self,
        accumulators: Accumulators,
        instruction: &'a Instruction<A>,
        site: impl Fn(&'a A) -> S,
    ) -> &[Dependence] {
        let mut found = mem::take(&mut self.found);
        found.clear();
        let (own, engine) = (self.added, instruction.engine());
        let sited = |(operand, role)| Some((site(operand).into()?, role));
        let operands: SmallVec<[(Site, Role); 4]> = instruction.operands().into_iter().filter_map(sited).collect();
        for (site, _) in operands.iter().filter(|(_, role)| !role.writes()) {
            self.read(site, &mut found);
        }
        for (site, role) in operands.iter().filter(|(_, role)| role.writes()) {
            let before = found.len();
            self.write(instruction, site, &mut found);
            if role.reads() {
                // Matmuls that accumulate follow one another through the array with no wait.
                let kind = if engine == Engine::Tensor { Kind::InOrder } else { Kind::ReadAfterWrite };
                let on_writes = found[before..].iter_mut().filter(|found| found.kind == Kind::WriteAfterWrite);
                on_writes.for_each(|found| found.kind = kind);
            }
        }
        for (site, _) in &operands {
            self.use_banks(engine, site, &mut found);
        }
        match instruction.accumulators() {
            // Uses that start afresh and leave nothing may pass one another, but must stay out of any longer one.
            Some(role) if !role.reads() && accumulators == Accumulators::Discarded => {
                self.accumulators[engine as usize].share(own, Kind::InOrder, &mut found);
            }
            Some(_) => self.accumulators[engine as usize].own(own, Kind::InOrder, &mut found),
            None => {}
        }
        // Swaps with the other core pair up by their order, and so do collectives.
        if instruction.info().effects.contains(&Effect::Sequencer) || instruction.is_meeting() {
            self.registers[engine as usize].own(own, Kind::InOrder, &mut found);
        }

        found.retain(|found| found.on != own);
        found.sort_unstable();
        found.dedup_by_key(|found| found.on);
        self.added = own.checked_add(1).expect("fewer than 2^32 instructions");
        self.found = found;
        &self.found
    }

    fn memory(&mut self, site: &Site) -> &mut Memory {
        let Some(buffer) = site.buffer.map(|buffer| buffer as usize) else {
            return &mut self.physical[site.space as usize];
        };
        if self.buffers.len() <= buffer {
            self.buffers.resize_with(buffer + 1, || None);
        }
        self.buffers[buffer].get_or_insert_default()
    }

    /// Frees what is known of `buffer`, which no later instruction touches.
    pub(crate) fn forget(&mut self, buffer: u32) {
        self.buffers[buffer as usize] = None;
    }

    fn read(&mut self, site: &Site, found: &mut Vec<Dependence>) {
        let own = self.added;
        self.memory(site).history.read(own, site.partitions(), site.footprint(), found);
    }

    fn write<A>(&mut self, instruction: &Instruction<A>, site: &Site, found: &mut Vec<Dependence>) {
        let own = self.added;
        let footprint = if instruction.is_dma() { site.words() } else { site.footprint() };
        self.memory(site).history.write(own, site.partitions(), footprint, found);
    }

    fn use_banks(&mut self, engine: Engine, site: &Site, found: &mut Vec<Dependence>) {
        if site.space != Space::Psum {
            return;
        }
        let (own, hull) = (self.added, site.footprint().hull());
        let (first, end) = ((hull.start / self.bank_bytes) as usize, hull.end.div_ceil(self.bank_bytes) as usize);
        let banks = &mut self.memory(site).banks;
        if banks.len() < end {
            banks.resize_with(end, Guarded::default);
        }
        for bank in &mut banks[first..end] {
            match engine {
                Engine::Tensor => bank.own(own, Kind::WriteAfterRead, found),
                _ => bank.share(own, Kind::ReadAfterWrite, found),
            }
        }
    }
}

impl Site<'_> {
    fn partitions(&self) -> Range<u8> {
        let count = if self.space == Space::Hbm { 1 } else { self.pattern.partitions() };
        self.partition..self.partition.saturating_add(count.try_into().unwrap_or(u8::MAX))
    }

    /// The bytes that a transfer disturbs by writing here.
    pub fn words(&self) -> Footprint {
        self.footprint().rounded_to(DMA_WORD)
    }

    pub fn footprint(&self) -> Footprint {
        if let Some(reach) = &self.reach {
            return Footprint::contiguous(reach.start..reach.end.max(reach.start + 1));
        }
        let width = self.pattern.dtype.bytes();
        let dims = self.pattern.address_dims(self.space).iter();
        Footprint::strided(
            self.address,
            width,
            dims.map(|dim| (dim.stride.saturating_mul(width as i64), dim.count.into())),
        )
    }
}
