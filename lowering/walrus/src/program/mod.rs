//! The form that the back end works on: a function as one list of steps.
//!
//! Control is kept as marks in the list, so a position says when a step runs, and the straight-line *regions* are the
//! runs of instructions between marks. There are no allocations: a buffer lives from its first use to its last.

mod costs;
mod dependences;
mod emit;
mod flatten;
mod form;

use std::mem;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use floe_isa::{Instruction, Role, Target};
use floe_walrus::model::{Access, Buffer, BufferId, Function, LocId};

pub use costs::CostModel;
pub use flatten::flatten;
pub use form::{Action, Form, FormId, Motion, Port, Slot};

#[derive(Clone)]
pub struct Program {
    pub target: &'static Target,
    /// Holds the buffers. Its body is empty.
    pub function: Function,
    pub steps: Vec<Step>,
    /// For each buffer.
    pub notes: Vec<Notes>,
    /// The functions that `scalar_program` instructions name by number.
    pub scalar_programs: Vec<String>,
    /// Whether two parameters may be one tensor that it writes, so that its transfers must stay as they are.
    /// Unrolling inlines every such call.
    pub parameters_may_alias: bool,
    costs: Arc<CostModel>,
    forms: form::Forms,
    operands: Vec<Operand>,
    steps_made: u32,
}

/// What the back end knows of a buffer. The IR has the depth in its nesting, and the rest as hints.
#[derive(Clone, Copy)]
pub struct Notes {
    /// How many loops and choices enclose its allocation. It keeps its contents throughout any others.
    pub depth: u32,
    /// The call that allocated it, among those that were inlined.
    pub frame: u32,
    /// Whether an allocator chose its address, and so may choose another.
    pub is_movable: bool,
    /// For how many steps after its last use its space had better stay empty.
    pub reuse_distance: u32,
}

/// The depth of a buffer that is used in one region only, and holds nothing when the region is entered.
pub const LOCAL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Another form may take its place if the operands fit that too.
    pub form: FormId,
    pub location: LocId,
    /// Tells it from every other step of the program, however they are moved.
    pub serial: u32,
    first_operand: u32,
}

/// The part of an operand that belongs to the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub buffer: BufferId,
    /// From the start of the buffer to the first element, in bytes.
    pub offset: i64,
}

impl Operand {
    pub fn moved(self, bytes: i64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// A whole operand.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub buffer: BufferId,
    pub offset: i64,
    pub role: Role,
    pub slot: &'a Slot,
    span: &'a Option<Range<i64>>,
}

impl Use<'_> {
    /// The bytes of its buffer that hold it, unless it may be anywhere.
    pub fn bytes(&self) -> Option<Range<u64>> {
        self.span.as_ref().map(|span| (self.offset + span.start) as u64..(self.offset + span.end) as u64)
    }
}

impl Program {
    /// A program with the name and the attributes of `function`, and nothing else.
    pub fn new(function: &Function, costs: &Arc<CostModel>) -> Self {
        let Function { public, core, is_repeated, opt_level, location, .. } = *function;
        Self {
            target: costs.target,
            function: Function {
                name: function.name.clone(),
                public,
                core,
                is_repeated,
                opt_level,
                location,
                origin: function.origin.clone(),
                ..Function::default()
            },
            steps: Vec::new(),
            notes: Vec::new(),
            scalar_programs: Vec::new(),
            parameters_may_alias: false,
            costs: Arc::clone(costs),
            forms: form::Forms::default(),
            operands: Vec::new(),
            steps_made: 0,
        }
    }

    pub fn add_buffer(&mut self, buffer: Buffer, depth: u32) -> BufferId {
        self.notes.push(Notes { depth, frame: 0, is_movable: false, reuse_distance: 0 });
        self.function.add_buffer(buffer)
    }

    pub fn buffer_ids(&self) -> impl Iterator<Item = BufferId> + use<> {
        (0..self.function.buffers.len() as u32).map(BufferId)
    }

    pub fn intern(&mut self, action: Action) -> FormId {
        self.forms.intern(action, |instruction| self.costs.cost(instruction, &self.scalar_programs))
    }

    /// A step that is not in the list yet.
    pub fn new_step(&mut self, form: FormId, operands: impl IntoIterator<Item = Operand>, location: LocId) -> Step {
        let first_operand = u32::try_from(self.operands.len()).expect("fewer than 2^32 operands");
        self.operands.extend(operands);
        self.steps_made += 1;
        Step { form, location, serial: self.steps_made - 1, first_operand }
    }

    /// A step that runs `instruction`, whose offsets are constants. This is the slow way to make one.
    pub fn new_instruction(&mut self, instruction: impl Into<Instruction<Access>>, location: LocId) -> Step {
        let mut operands = Vec::new();
        let instruction = instruction.into().map(|access| {
            let offset = access.offset.constant * access.pattern.dtype.bytes() as i64;
            operands.push(Operand { buffer: access.buffer, offset });
            Slot::new(operands.len() - 1, access, &self[access.buffer], |_| None)
        });
        let form = self.intern(Action::Run(instruction));
        self.new_step(form, operands, location)
    }

    /// The form of `step`, which is an instruction, once `edit` has changed it.
    pub fn edited(&mut self, step: Step, edit: impl FnOnce(&mut Instruction<Slot>)) -> FormId {
        let mut instruction = self.instruction(step).expect("the step is an instruction").clone();
        edit(&mut instruction);
        self.intern(Action::Run(instruction))
    }

    /// Whether `step`, of this program or of a later copy of it, was made by the time of the copy.
    pub fn has_made(&self, step: Step) -> bool {
        step.serial < self.steps_made
    }

    pub fn form(&self, step: Step) -> &Form {
        &self.forms[step.form]
    }

    pub fn instruction(&self, step: Step) -> Option<&Instruction<Slot>> {
        self.form(step).instruction()
    }

    fn operand_range(&self, step: Step) -> Range<usize> {
        step.first_operand as usize..step.first_operand as usize + self.form(step).ports.len()
    }

    pub fn operands(&self, step: Step) -> &[Operand] {
        &self.operands[self.operand_range(step)]
    }

    pub fn operands_mut(&mut self, step: Step) -> &mut [Operand] {
        let range = self.operand_range(step);
        &mut self.operands[range]
    }

    pub fn uses(&self, step: Step) -> impl Iterator<Item = Use<'_>> + Clone {
        let pairs = self.operands[step.first_operand as usize..].iter().zip(&self.form(step).ports);
        pairs.map(|(&Operand { buffer, offset }, Port { slot, role, span })| Use {
            buffer,
            offset,
            role: *role,
            slot,
            span,
        })
    }

    /// The positions of each straight-line region that is not empty.
    pub fn regions(&self) -> Vec<Range<usize>> {
        let mut regions = Vec::new();
        let mut start = 0;
        for run in self.steps.split(|&step| self.instruction(step).is_none()) {
            if !run.is_empty() {
                regions.push(start..start + run.len());
            }
            start += run.len() + 1;
        }
        regions
    }

    /// Rearranges the steps of `range`. `order` lists their present positions in it.
    pub fn reorder(&mut self, range: Range<usize>, order: &[u32]) {
        let steps = &mut self.steps[range];
        let reordered: Vec<Step> = order.iter().map(|&position| steps[position as usize]).collect();
        steps.copy_from_slice(&reordered);
    }

    /// Puts each step before the one that is now at its position. Those with equal positions keep their order.
    pub fn insert(&mut self, mut additions: Vec<(u32, Step)>) {
        if additions.is_empty() {
            return;
        }
        additions.sort_by_key(|&(position, _)| position);
        let merged = Vec::with_capacity(self.steps.len() + additions.len());
        let mut old = mem::replace(&mut self.steps, merged).into_iter();
        let mut moved = 0;
        for (position, step) in additions {
            self.steps.extend(old.by_ref().take((position - moved) as usize).chain([step]));
            moved = position;
        }
        self.steps.extend(old);
    }

    /// Keeps the steps for which `kept` holds, by position.
    pub fn retain(&mut self, kept: &[bool]) {
        let mut kept = kept.iter();
        self.steps.retain(|_| kept.next() == Some(&true));
    }
}

impl Index<BufferId> for Program {
    type Output = Buffer;

    fn index(&self, id: BufferId) -> &Buffer {
        &self.function[id]
    }
}

impl IndexMut<BufferId> for Program {
    fn index_mut(&mut self, id: BufferId) -> &mut Buffer {
        &mut self.function[id]
    }
}
