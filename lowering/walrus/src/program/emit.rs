//! From a list of steps back to a function of the walrus model.

use std::mem;

use floe_isa::{Instruction, Space};
use floe_walrus::model::{Access, BufferId, Function, Hints, Offset, Role, Statement, walk};

use super::{Action, Program, Slot, Step};
use crate::liveness::Liveness;

/// A loop or a choice that has not reached its end.
struct Open {
    /// The body around it, so far.
    outer: Vec<Statement>,
    /// With all its bodies but the last, once those are known.
    statement: Option<Statement>,
}

impl Program {
    /// The function, with each buffer allocated just before its live range starts.
    pub fn into_function(self) -> Function {
        Function { body: self.body(), ..self.function }
    }

    /// As [`Self::into_function`], with the hints from which [`super::flatten`] makes this program again.
    pub fn into_function_with_hints(mut self) -> Function {
        let body = self.body();
        let mut declared = Vec::new();
        walk(&body, &mut |statement| {
            if let Statement::Alloc(buffer) = *statement {
                declared.push(buffer);
            }
        });
        let mut by_making = declared.clone();
        by_making.sort_unstable();
        let needs_ids = by_making != declared;
        for (id, buffer) in (0..).zip(by_making) {
            let hints = Hints { id: if needs_ids { Some(id) } else { None }, ..self.hints(buffer) };
            self.function.set_hints(buffer, hints);
        }
        Function { body, ..self.function }
    }

    /// Of the notes on `buffer`, those that a later pass may read.
    fn hints(&self, buffer: BufferId) -> Hints {
        let notes = self.notes[buffer.index()];
        let none = Hints::default();
        match (self[buffer].space, self[buffer].address) {
            (Space::Hbm, _) => none,
            (_, None) => Hints { frame: notes.frame, reuse_distance: notes.reuse_distance, ..none },
            (_, Some(_)) if notes.is_movable => Hints { is_movable: true, ..none },
            (_, Some(_)) => Hints { frame: notes.frame, ..none },
        }
    }

    fn body(&self) -> Vec<Statement> {
        let liveness = Liveness::of(self);
        let is_parameter = |buffer: BufferId| matches!(self[buffer].role, Role::Input | Role::Output);
        let mut births: Vec<BufferId> = liveness.used().filter(|&buffer| !is_parameter(buffer)).collect();
        births.sort_by_key(|&buffer| liveness.life(buffer).start);
        let mut body = Vec::with_capacity(self.steps.len() + births.len());
        body.extend(self.reservations(&liveness).map(Statement::Alloc));

        let mut births = births.into_iter().peekable();
        let mut open = Vec::new();
        for (position, &step) in (0..).zip(&self.steps) {
            while let Some(buffer) = births.next_if(|&buffer| liveness.life(buffer).start == position) {
                body.push(Statement::Alloc(buffer));
            }
            self.emit(step, &mut body, &mut open);
        }
        body
    }

    /// The buffers that nothing uses, but whose addresses in HBM no other buffer may be given.
    pub fn reservations(&self, liveness: &Liveness) -> impl Iterator<Item = BufferId> {
        self.buffer_ids().filter(|&id| {
            let buffer = &self[id];
            let is_parameter = matches!(buffer.role, Role::Input | Role::Output);
            buffer.space == Space::Hbm && buffer.address.is_some() && !is_parameter && liveness.uses(id).is_empty()
        })
    }

    fn emit(&self, step: Step, body: &mut Vec<Statement>, open: &mut Vec<Open>) {
        let location = step.location;
        let buffers = |slots: &[Slot]| slots.iter().map(|slot| self.operands(step)[slot.index].buffer).collect();
        let mut begin = |statement| open.push(Open { outer: mem::take(body), statement });
        match &self.form(step).action {
            Action::Run(Instruction::ScalarProgram(call)) => {
                let callee = self.scalar_programs[call.program as usize].clone();
                let inputs = buffers(&call.inputs);
                let outputs = buffers(&call.outputs);
                body.push(Statement::ScalarProgram { callee, inputs, outputs, location });
            }
            Action::Run(instruction) => {
                body.push(Statement::Instruction(instruction.map(|slot| self.access(step, slot)), location));
            }
            Action::Call(callee, slots) => {
                body.push(Statement::Call { callee: callee.clone(), arguments: buffers(slots), location });
            }
            &Action::For { index, trips } => begin(Some(Statement::For { index, trips, body: Vec::new(), location })),
            Action::While => begin(None),
            Action::If(condition) => {
                let condition = self.access(step, condition);
                begin(Some(Statement::If { condition, then_body: Vec::new(), else_body: Vec::new(), location }));
            }
            Action::Test(condition) => {
                let before = mem::take(body);
                let condition = self.access(step, condition);
                let inner = open.last_mut().expect("a test is in a loop");
                inner.statement = Some(Statement::While { before, condition, body: Vec::new(), location });
            }
            Action::Else => {
                let choice = open.last_mut().and_then(|inner| inner.statement.as_mut()).expect("an else is in an if");
                *choice.bodies_mut().next().expect("an if has bodies") = mem::take(body);
            }
            Action::End => {
                let Open { outer, statement } = open.pop().expect("an end closes something");
                let mut statement = statement.expect("a loop has its test");
                *statement.bodies_mut().last().expect("control has a body") = mem::replace(body, outer);
                body.push(statement);
            }
        }
    }

    /// The operand of `step` in `slot`, as the walrus model has it.
    pub fn access(&self, step: Step, slot: &Slot) -> Access {
        let operand = self.operands(step)[slot.index];
        let constant = operand.offset / slot.pattern.dtype.bytes() as i64;
        Access {
            buffer: operand.buffer,
            partition: slot.partition - self[operand.buffer].first_partition,
            offset: Offset {
                constant,
                terms: slot.motion.iter().map(|motion| (motion.index, motion.elements)).collect(),
            },
            pattern: slot.pattern.clone(),
        }
    }
}
