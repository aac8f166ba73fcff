//! What a step does, apart from which buffers it does it to and where in them.
//!
//! The trips of an unrolled loop differ in nothing else, so millions of steps share a few thousand forms, and each
//! form's roles and costs are worked out once.

use std::ops::{Index, Range};

use floe_isa::cost::Cost;
use floe_isa::{DType, Instruction, Operand, Pattern, Role, Space, View};
use floe_walrus::model::{Access, Buffer, IndexId};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::scheduling::Timing;

/// A step that is not an instruction is a *mark*. A kept loop is `For`, `End`; a loop that tests a word is `While`,
/// `Test`, `End`; and a choice is `If`, `Else`, `End`, all with steps between them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::large_enum_variant, reason = "nearly every action is an instruction")]
pub enum Action {
    Run(Instruction<Slot>),
    For {
        index: IndexId,
        trips: u64,
    },
    While,
    Test(Slot),
    If(Slot),
    Else,
    End,
    /// Of a function that is compiled on its own, and may use all of SBUF and PSUM.
    Call(String, Vec<Slot>),
}

/// The part of an operand that belongs to the form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// Its position among the operands of the step.
    pub index: usize,
    pub space: Space,
    /// The first partition, counted from the memory's first.
    pub partition: u8,
    pub pattern: Pattern,
    /// How the kept loops around it move it.
    pub motion: Vec<Motion>,
}

/// Each of the `trips` of the loop over `index` moves an operand by `elements`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Motion {
    pub index: IndexId,
    pub trips: u64,
    pub elements: i64,
}

impl Slot {
    /// The slot of `access`, which is to `buffer`. `kept` gives the motion of one element in each loop that is kept.
    pub fn new(index: usize, access: &Access, buffer: &Buffer, kept: impl Fn(IndexId) -> Option<Motion>) -> Self {
        let motion = access.offset.terms.iter().filter_map(|&(loop_index, multiple)| {
            let unit = kept(loop_index)?;
            Some(Motion { elements: unit.elements * multiple, ..unit })
        });
        Self {
            index,
            space: buffer.space,
            partition: buffer.first_partition + access.partition,
            pattern: access.pattern.clone(),
            motion: motion.collect(),
        }
    }

    /// Stands for all of `buffer`, which is in HBM. Its pattern only gives the size.
    pub fn whole(index: usize, buffer: &Buffer) -> Self {
        let pattern = Pattern::row_major(DType::U8, &[buffer.bytes().try_into().unwrap_or(u32::MAX)]);
        Self { index, space: Space::Hbm, partition: 0, pattern, motion: Vec::new() }
    }

    pub fn partitions(&self) -> Range<u32> {
        let first = self.partition.into();
        let count = if self.space == Space::Hbm { 1 } else { self.pattern.partitions() };
        first..first + count
    }

    /// The bytes that hold it on all trips of the kept loops, relative to its first element on their first.
    fn span(&self) -> Range<i64> {
        let width = self.pattern.dtype.bytes() as i64;
        self.motion.iter().fold(self.pattern.byte_span(self.space), |span, motion| {
            let reach = motion.elements * width * (motion.trips as i64 - 1);
            span.start + reach.min(0)..span.end + reach.max(0)
        })
    }
}

impl Operand for Slot {
    fn view(&self) -> View<'_> {
        View { partition: self.partition, ..View::unplaced(self.space, &self.pattern) }
    }
}

/// A slot, with what follows from its action.
#[derive(Clone, Debug)]
pub struct Port {
    pub slot: Slot,
    pub role: Role,
    /// The bytes that hold it, relative to its first element. `None` if it may be anywhere in its buffer.
    pub span: Option<Range<i64>>,
}

#[derive(Clone, Debug)]
pub struct Form {
    pub action: Action,
    /// One for each operand.
    pub ports: Vec<Port>,
    pub timing: Timing,
}

impl Form {
    fn new(action: Action, cost: impl FnOnce(&Instruction<Slot>) -> Cost) -> Self {
        let port = |slot: &Slot, role, roams: bool| Port {
            slot: slot.clone(),
            role,
            span: if roams { None } else { Some(slot.span()) },
        };
        let (ports, timing) = match &action {
            Action::Run(instruction) => {
                let roams = instruction.indirection().is_some() || matches!(instruction, Instruction::ScalarProgram(_));
                let ports = instruction.operands().into_iter();
                let ports = ports.map(|(slot, role)| port(slot, role, roams && slot.space == Space::Hbm));
                (ports.collect(), Timing::new(instruction, &cost(instruction)))
            }
            Action::Test(condition) | Action::If(condition) => {
                (vec![port(condition, Role::Read, false)], Timing::none())
            }
            Action::Call(_, slots) => {
                (slots.iter().map(|slot| port(slot, Role::ReadWrite, true)).collect(), Timing::none())
            }
            Action::For { .. } | Action::While | Action::Else | Action::End => (Vec::new(), Timing::none()),
        };
        Self { action, ports, timing }
    }

    pub fn instruction(&self) -> Option<&Instruction<Slot>> {
        if let Action::Run(instruction) = &self.action { Some(instruction) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FormId(u32);

/// Each form once.
#[derive(Clone, Default)]
pub struct Forms(IndexMap<Action, Form, FxBuildHasher>);

impl Forms {
    pub fn intern(&mut self, action: Action, cost: impl FnOnce(&Instruction<Slot>) -> Cost) -> FormId {
        let entry = self.0.entry(action);
        let id = FormId(entry.index() as u32);
        entry.or_insert_with_key(|action| Form::new(action.clone(), cost));
        id
    }
}

impl Index<FormId> for Forms {
    type Output = Form;

    fn index(&self, id: FormId) -> &Form {
        &self.0[id.0 as usize]
    }
}
