//! What a walrus program does: its instructions one after another, at their addresses.

use fastrand::Rng;
use floe_executable::Operand;
use floe_isa::{Engine, Instruction, RegisterLoad};
use floe_walrus::model::{Access, Function, Module, Statement};

pub struct Event {
    pub instruction: Instruction<Operand>,
    /// What it loads, if it is the condition of a branch.
    pub loaded: u32,
}

/// `seed` decides the conditions.
pub fn of(module: &Module, seed: u64) -> Vec<Event> {
    let mut interpreter = Interpreter { module, rng: Rng::with_seed(seed), events: Vec::new() };
    let main = &module.functions[0];
    interpreter.body(&mut Frame { function: main, arguments: Vec::new(), indices: [0; 8] }, &main.body);
    interpreter.events
}

struct Frame<'a> {
    function: &'a Function,
    arguments: Vec<u64>,
    indices: [i64; 8],
}

impl Frame<'_> {
    fn operand(&self, access: &Access) -> Operand {
        let buffer = &self.function[access.buffer];
        let start = buffer.address.unwrap_or_else(|| self.arguments[access.buffer.index()]);
        let elements = access.offset.evaluate(|index| self.indices[index.0 as usize]) as u64;
        let operand = Operand::new(buffer.space, start + 4 * elements, access.pattern.clone());
        Operand { partition: access.partition, ..operand }
    }
}

struct Interpreter<'a> {
    module: &'a Module,
    rng: Rng,
    events: Vec<Event>,
}

impl Interpreter<'_> {
    fn body(&mut self, frame: &mut Frame, body: &[Statement]) {
        body.iter().for_each(|statement| self.statement(frame, statement));
    }

    fn statement(&mut self, frame: &mut Frame, statement: &Statement) {
        match statement {
            Statement::Instruction(instruction, _) => {
                self.events.push(Event { instruction: instruction.map(|access| frame.operand(access)), loaded: 0 });
            }
            Statement::For { index, trips, body, .. } => (0..*trips as i64).for_each(|trip| {
                frame.indices[index.0 as usize] = trip;
                self.body(frame, body);
            }),
            Statement::While { before, condition, body, .. } => loop {
                self.body(frame, before);
                if !self.holds(frame, condition) {
                    break;
                }
                self.body(frame, body);
            },
            Statement::If { condition, then_body, else_body, .. } => {
                let taken = if self.holds(frame, condition) { then_body } else { else_body };
                self.body(frame, taken);
            }
            Statement::Call { callee, arguments, .. } => {
                let function = self.module.function(callee).unwrap();
                let arguments = arguments.iter().map(|&id| frame.function[id].address.unwrap()).collect();
                self.body(&mut Frame { function, arguments, indices: [0; 8] }, &function.body);
            }
            Statement::Alloc(_) | Statement::ScalarProgram { .. } => unreachable!("no random program has one"),
        }
    }

    fn holds(&mut self, frame: &Frame, word: &Access) -> bool {
        let (holds, load) = (self.rng.bool(), RegisterLoad::new(floe_isa::Register(0), frame.operand(word)));
        let event = |engine| Event { instruction: load.clone().engine(engine).into(), loaded: holds.into() };
        self.events.extend(Engine::ALL.map(event));
        holds
    }
}
