//! An executable, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use floe_isa::{DeviceCount, ElementType, Engine, Instruction, Pattern, Queue, Register, Space, View, Work};
use floe_scalar::Program;
use rustc_hash::FxHashSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Executable {
    /// The name of the [`Target`](floe_isa::Target).
    pub target: String,
    /// Each runs the same streams, on tensors of its own.
    pub devices: DeviceCount,
    /// The program uses the HBM addresses below this.
    pub hbm_bytes: u64,
    pub inputs: Vec<Tensor>,
    /// What the model calls its inputs, from the first. An empty name is none.
    pub model_names: Vec<String>,
    pub outputs: Vec<Tensor>,
    pub constants: Vec<Constant>,
    /// What `scalar_program` instructions name, by position.
    pub scalar_programs: Vec<Program>,
    /// By the position of a scalar program: why no instructions do its work, if that is known. Only profiles read it.
    pub fallback_reasons: BTreeMap<u32, FallbackReason>,
    /// What steps name, by position.
    pub sources: Vec<Source>,
    pub cores: Vec<Core>,
    /// Where in HBM a run puts the key of its random numbers, if the program draws any.
    pub random_key: Option<u64>,
    /// What the source program asked for, if it was HLO. Only profiles read it.
    pub least_work: Option<Work>,
    /// The positions of the inputs that were donated, but whose place no output could take. Only profiles read it.
    pub unused_donations: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FallbackReason {
    pub text: String,
    /// What the user can do about it, if the planner knows.
    pub remedy: Option<String>,
}

impl Executable {
    pub const RANDOM_KEY_BYTES: u64 = 8;

    /// The address and the size of all that a run is given: each input, and the random key.
    pub fn given(&self) -> impl Iterator<Item = (u64, u64)> {
        let inputs = self.inputs.iter().map(|input| (input.address, input.bytes()));
        inputs.chain(self.random_key.map(|address| (address, Self::RANDOM_KEY_BYTES)))
    }

    /// The functions of the host that it may call.
    pub fn host_functions(&self) -> impl Iterator<Item = u64> {
        self.scalar_programs.iter().filter_map(Program::host_function)
    }

    /// Every stored instruction.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.cores.iter().flat_map(|core| core.streams.iter().flatten())
    }

    pub fn source_of(&self, step: &Step) -> Option<&Source> {
        self.sources.get(step.source? as usize)
    }
}

/// An input or an output: row-major and little-endian in HBM, with one byte for each boolean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub name: String,
    pub element: ElementType,
    pub shape: Vec<u64>,
    /// Whether users see complex numbers, whose two parts are the last dimension of `shape`.
    pub complex: bool,
    pub address: u64,
}

impl Tensor {
    /// Its size, which saturates.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().fold(self.element.bytes(), |bytes, &extent| bytes.saturating_mul(extent))
    }
}

/// Bytes that are in HBM when the program starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    pub address: u64,
    pub data: Arc<[u8]>,
}

/// The place in the user's program that instructions came from. What is not known is empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Source {
    pub op: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// One in-order stream for each engine. Registers and semaphores start at 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Core {
    /// In the order of [`Engine::ALL`].
    pub streams: [Vec<Step>; Engine::COUNT],
}

impl Core {
    pub fn stream(&self, engine: Engine) -> &[Step] {
        &self.streams[engine as usize]
    }

    /// Appends `step` to the stream of its instruction's engine.
    pub fn push(&mut self, step: Step) {
        self.streams[step.instruction.engine() as usize].push(step);
    }
}

/// An instruction in a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub instruction: Instruction<Operand>,
    /// Holds up the stream until it is met.
    pub wait: Option<Condition>,
    /// Applied on completion. A transfer can only add 16: each DMA engine adds 1 when it has done its part.
    pub update: Option<Update>,
    /// A position in [`Executable::sources`].
    pub source: Option<u32>,
    /// Whether it spills or reloads a tile. This only tells the profile where to count its bytes.
    pub spill: bool,
    /// The number of a transfer's queue, if it has another than the one that its instruction implies.
    pub declared_queue: Option<u8>,
    /// Whether it is a further part of the transfer before it, and so needs no issue of its own.
    pub chained: bool,
}

impl Step {
    pub fn new(instruction: impl Into<Instruction<Operand>>) -> Self {
        let instruction = instruction.into();
        Self { instruction, wait: None, update: None, source: None, spill: false, declared_queue: None, chained: false }
    }

    /// Whether it does nothing at all.
    pub fn is_idle(&self) -> bool {
        matches!(self.instruction, Instruction::Wait(_)) && self.conditions().next().is_none() && self.update.is_none()
    }

    /// The queue that it joins, if it is a transfer but no swap.
    pub fn queue(&self) -> Option<Queue> {
        let implied = self.instruction.queue()?;
        Some(self.declared_queue.map_or(implied, Queue::declared))
    }

    /// Waits until `semaphore` has reached `count`.
    #[must_use]
    pub fn after(self, semaphore: u16, count: u32) -> Self {
        Self { wait: Some(Condition { semaphore, threshold: Threshold::Constant(count) }), ..self }
    }

    /// Adds `value` to `semaphore` on completion.
    #[must_use]
    pub fn then_add(self, semaphore: u16, value: u32) -> Self {
        Self { update: Some(Update { semaphore, change: Change::Add, value }), ..self }
    }

    /// Its wait, and the second one that a `wait` instruction may hold. Its fields must have passed the rules.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> + use<> {
        let second = match &self.instruction {
            Instruction::Wait(wait) => wait.semaphore.map(|semaphore| Condition {
                semaphore: semaphore as u16,
                threshold: wait
                    .threshold_register
                    .map_or(Threshold::Constant(wait.threshold as u32), Threshold::Register),
            }),
            _ => None,
        };
        self.wait.into_iter().chain(second)
    }
}

/// Met while the semaphore's count is at least the threshold, both unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub semaphore: u16,
    pub threshold: Threshold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    Constant(u32),
    Register(Register),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub semaphore: u16,
    pub change: Change,
    pub value: u32,
}

impl Update {
    pub fn applied_to(self, count: u32) -> u32 {
        match self.change {
            Change::Add => count.wrapping_add(self.value),
            Change::Subtract => count.wrapping_sub(self.value),
            Change::Set => self.value,
        }
    }
}

/// Counts wrap at 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Subtract,
    Set,
}

/// Elements at a physical address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub space: Space,
    /// The first partition; 0 in HBM.
    pub partition: u8,
    /// The byte address of the first element. On chip it is an address within a partition.
    pub address: u64,
    /// Holds a signed number of elements by which the address moves when the instruction starts.
    pub offset: Option<Register>,
    /// In HBM, holds an unsigned number of [`Self::BASE_UNIT`]s by which it moves too. That reaches all of HBM.
    pub base: Option<Register>,
    /// Shared, because millions of operands have only hundreds of patterns. See [`Patterns`].
    pub pattern: Arc<Pattern>,
}

impl Operand {
    pub const BASE_UNIT: u64 = 32;

    /// An operand that starts on partition 0.
    pub fn new(space: Space, address: u64, pattern: impl Into<Arc<Pattern>>) -> Self {
        Self { space, partition: 0, address, offset: None, base: None, pattern: pattern.into() }
    }

    /// The registers that move it.
    pub fn registers(&self) -> impl Iterator<Item = Register> + use<> {
        self.base.into_iter().chain(self.offset)
    }

    /// Whether `address` is where it lies.
    pub fn is_fixed(&self) -> bool {
        self.base.is_none() && self.offset.is_none()
    }
}

impl floe_isa::Operand for Operand {
    fn view(&self) -> View<'_> {
        let Self { space, partition, address, ref pattern, .. } = *self;
        View {
            space,
            partition,
            address: self.is_fixed().then_some(address),
            runtime_offset: !self.is_fixed(),
            pattern,
        }
    }
}

/// Hands out one copy of each distinct pattern.
#[derive(Default)]
pub struct Patterns(FxHashSet<Arc<Pattern>>);

impl Patterns {
    pub fn share(&mut self, pattern: &Pattern) -> Arc<Pattern> {
        self.0.get(pattern).cloned().unwrap_or_else(|| {
            let shared = Arc::new(pattern.clone());
            self.0.insert(Arc::clone(&shared));
            shared
        })
    }
}
