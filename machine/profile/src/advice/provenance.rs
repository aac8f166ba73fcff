//! Where the data of each instruction came from: the instruction that wrote it on the chip, or a tensor in HBM.
//!
//! The executable has no buffers, so this goes by addresses, and takes no account of partitions.

use std::collections::BTreeMap;

use floe_executable::{Executable, Operand, Step, Tensor};
use floe_isa::{DType, Engine, Instruction, Space, Target};
use floe_simulator::{SpanId, Timeline};

use crate::count::slot_of;
use crate::is_transpose;

/// Buffers on the chip start at multiples of this many bytes.
const GRAIN: u64 = 32;
const NONE: SpanId = SpanId::MAX;

/// What an address in HBM belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Input(usize),
    Output(usize),
    Constant,
    Temporary,
    /// It moves with a register, as the arguments of a shared layer do.
    Unknown,
}

pub struct Provenance<'a> {
    pub timeline: &'a Timeline<'a>,
    /// For each span, the one that wrote its first operand on the chip.
    writers: Vec<SpanId>,
    /// For each span, whether it only makes the data of a transpose finite.
    guards: Vec<bool>,
    /// For each input, the bytes that transfers read of it.
    pub bytes_read: Vec<u64>,
    /// For each input, whether some matmul takes it just as it was loaded.
    pub is_multiplied_as_stored: Vec<bool>,
    /// For each source op, the bytes that its transfers read of each input.
    loads: BTreeMap<(usize, usize), u64>,
    inputs: Directory,
    outputs: Directory,
    constants: Directory,
}

impl<'a> Provenance<'a> {
    pub fn of(timeline: &'a Timeline<'a>) -> Self {
        let Timeline { executable, target, spans, .. } = timeline;
        let extent = |tensor: &Tensor| (tensor.address, tensor.bytes());
        let mut provenance = Self {
            timeline,
            writers: vec![NONE; spans.len()],
            guards: vec![false; spans.len()],
            bytes_read: vec![0; executable.inputs.len()],
            is_multiplied_as_stored: vec![false; executable.inputs.len()],
            loads: BTreeMap::new(),
            inputs: Directory::of(executable.inputs.iter().map(extent)),
            outputs: Directory::of(executable.outputs.iter().map(extent)),
            constants: Directory::of(executable.constants.iter().map(|it| (it.address, it.data.len() as u64))),
        };
        let mut chips = vec![LastWriters::new(target); executable.cores.len()];
        for (id, span) in (0..).zip(spans) {
            provenance.observe(id, &mut chips[span.place.core()]);
        }
        provenance
    }

    fn observe(&mut self, id: SpanId, chip: &mut LastWriters) {
        let instruction = &self.step(id).instruction;
        match data_of(instruction) {
            Some(data) if data.space != Space::Hbm => {
                let writer = chip.at(data).first().copied().unwrap_or(NONE);
                self.writers[id as usize] = writer;
                // Where Tensor's transposes are not exact, Floe codes the bits of their data as tf32.
                let is_coded = is_transpose(instruction) && data.pattern.dtype == DType::TF32;
                if is_coded && writer != NONE && !self.step(writer).instruction.is_dma() {
                    self.guards[writer as usize] = true;
                }
            }
            Some(data) if let Holder::Input(input) = self.read_from(data) => {
                self.bytes_read[input] = self.bytes_read[input].saturating_add(data.pattern.bytes());
                let own = self.loads.entry((slot_of(self.step(id).source), input)).or_default();
                *own = own.saturating_add(data.pattern.bytes());
            }
            _ => {}
        }
        if let Instruction::Matmul(matmul) = instruction
            && !is_transpose(instruction)
        {
            for factor in [&matmul.stationary, &matmul.moving] {
                let writer = chip.at(factor).first().copied().filter(|&writer| writer != NONE);
                let is_copy =
                    |id| matches!(self.step(id).instruction, Instruction::DmaCopy(_) | Instruction::TensorCopy(_));
                if let Some(input) = writer.and_then(|writer| self.input_behind(writer, is_copy)) {
                    self.is_multiplied_as_stored[input] = true;
                }
            }
        }
        instruction.for_each_operand(|field, operand| {
            if field.role.writes() && operand.space != Space::Hbm {
                chip.at(operand).fill(id);
            }
        });
    }

    pub fn executable(&self) -> &'a Executable {
        self.timeline.executable
    }

    pub fn step(&self, id: SpanId) -> &'a Step {
        self.timeline.spans[id as usize].place.step(self.executable())
    }

    fn writer(&self, id: SpanId) -> Option<SpanId> {
        Some(self.writers[id as usize]).filter(|&writer| writer != NONE)
    }

    /// Whether `id` is a transpose on the chip, or prepares one, or takes its result out of PSUM.
    pub fn serves_a_transpose(&self, id: SpanId) -> bool {
        let on_tensor =
            |id| is_transpose(&self.step(id).instruction) && self.step(id).instruction.engine() == Engine::Tensor;
        is_transpose(&self.step(id).instruction) || self.guards[id as usize] || self.writer(id).is_some_and(on_tensor)
    }

    /// The input that the data of `id` was loaded from, if it has only been moved, cast and transposed since.
    pub fn moved_input(&self, id: SpanId) -> Option<usize> {
        let only_moves = |id| {
            let instruction = &self.step(id).instruction;
            instruction.is_dma() || matches!(instruction, Instruction::TensorCopy(_)) || self.serves_a_transpose(id)
        };
        self.input_behind(id, only_moves)
    }

    /// The input that the data of `id` was computed from, element by element.
    pub fn computed_input(&self, id: SpanId) -> Option<usize> {
        self.input_behind(id, |id| self.step(id).instruction.engine() != Engine::Tensor)
    }

    /// The input of which the source op of `id` loads most.
    pub fn main_input(&self, id: SpanId) -> Option<usize> {
        let op = slot_of(self.step(id).source);
        let loads = self.loads.range((op, 0)..(op + 1, 0));
        loads.max_by_key(|&(_, &bytes)| bytes).map(|(&(_, input), _)| input)
    }

    fn input_behind(&self, id: SpanId, passes: impl Fn(SpanId) -> bool) -> Option<usize> {
        /// What is further back has little to do with an instruction's time.
        const MOST_STEPS: usize = 8;
        let chain = std::iter::successors(Some(id), |&id| self.writer(id)).take(MOST_STEPS);
        let first = chain.take_while(|&id| passes(id)).last()?;
        match data_of(&self.step(first).instruction)
            .filter(|data| data.space == Space::Hbm)
            .map(|it| self.read_from(it))
        {
            Some(Holder::Input(input)) => Some(input),
            _ => None,
        }
    }

    pub fn read_from(&self, operand: &Operand) -> Holder {
        let constant = || self.constants.holder(operand.address).map(|_| Holder::Constant);
        let found = self.inputs.holder(operand.address).map(Holder::Input).or_else(constant);
        if operand.base.is_some() { Holder::Unknown } else { found.unwrap_or(Holder::Temporary) }
    }

    pub fn written_to(&self, operand: &Operand) -> Holder {
        let found = self.outputs.holder(operand.address).map(Holder::Output);
        if operand.base.is_some() { Holder::Unknown } else { found.unwrap_or(Holder::Temporary) }
    }

    /// Whether an output has taken the place of `input`.
    pub fn is_overwritten(&self, input: usize) -> bool {
        self.outputs.holder(self.executable().inputs[input].address).is_some()
    }
}

/// The first operand that an instruction only reads, which is its data.
pub fn data_of(instruction: &Instruction<Operand>) -> Option<&Operand> {
    instruction.operands().into_iter().find(|(_, role)| !role.writes()).map(|(operand, _)| operand)
}

/// For each grain of SBUF and of PSUM, the span that wrote it last.
#[derive(Clone)]
struct LastWriters([Vec<SpanId>; 2]);

impl LastWriters {
    fn new(target: &Target) -> Self {
        Self([Space::Sbuf, Space::Psum].map(|space| vec![NONE; target.size(space).div_ceil(GRAIN) as usize]))
    }

    /// An operand that moves with a register is taken to stay where it starts.
    fn at(&mut self, operand: &Operand) -> &mut [SpanId] {
        let bytes = operand.pattern.byte_span(operand.space);
        let [start, end] = [bytes.start, bytes.end].map(|offset| operand.address.saturating_add_signed(offset));
        let grains = &mut self.0[usize::from(operand.space == Space::Psum)];
        grains.get_mut((start / GRAIN) as usize..end.div_ceil(GRAIN) as usize).unwrap_or_default()
    }
}

/// The address, the size and the position of some tensors, by address.
struct Directory(Vec<(u64, u64, usize)>);

impl Directory {
    fn of(extents: impl Iterator<Item = (u64, u64)>) -> Self {
        let entries = extents.enumerate().map(|(position, (address, bytes))| (address, bytes, position));
        let mut entries: Vec<_> = entries.filter(|&(_, bytes, _)| bytes > 0).collect();
        entries.sort_unstable();
        Self(entries)
    }

    fn holder(&self, address: u64) -> Option<usize> {
        let &(start, bytes, position) = self.0[..self.0.partition_point(|entry| entry.0 <= address)].last()?;
        (address - start < bytes).then_some(position)
    }
}
