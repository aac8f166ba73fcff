//! From a list of steps back to a function of the walrus model.

use std::mem;

use floe_isa::Instruction;
use floe_walrus::model::{Access, BufferId, Function, Offset, Role, Statement};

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
    /// The function, with each buffer allocated just before its life starts.
    pub fn into_function(self) -> Function {
        let liveness = Liveness::of(&self);
        let is_parameter = |buffer: BufferId| matches!(self[buffer].role, Role::Input | Role::Output);
        let mut births: Vec<BufferId> = liveness.used().filter(|&buffer| !is_parameter(buffer)).collect();
        births.sort_by_key(|&buffer| liveness.life(buffer).start);
        let mut body = Vec::with_capacity(self.steps.len() + births.len());
        let (mut births, mut open) = (births.into_iter().peekable(), Vec::new());
        for (position, &step) in (0..).zip(&self.steps) {
            while let Some(buffer) = births.next_if(|&buffer| liveness.life(buffer).start == position) {
                body.push(Statement::Alloc(buffer));
            }
            self.emit(step, &mut body, &mut open);
        }
        Function { body, ..self.function }
    }

    fn emit(&self, step: Step, body: &mut Vec<Statement>, open: &mut Vec<Open>) {
        let location = step.location;
        let buffers = |slots: &[Slot]| slots.iter().map(|slot| self.operands(step)[slot.index].buffer).collect();
        let mut begin = |statement| open.push(Open { outer: mem::take(body), statement });
        match &self.form(step).action {
            Action::Run(Instruction::ScalarProgram(call)) => {
                let callee = self.scalar_programs[call.program as usize].clone();
                let (inputs, outputs) = (buffers(&call.inputs), buffers(&call.outputs));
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
                let (before, condition) = (mem::take(body), self.access(step, condition));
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
