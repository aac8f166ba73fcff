//! Removes the statements of a rolled kernel whose results nothing needs.
//!
//! It works on whole buffers. The back end does the same on their pieces, once it has unrolled the loops.

use floe_isa::{Engine, Instruction, Role, Space};
use floe_walrus::model::{Access, Function, Statement};

/// What later statements read: each buffer, and then each engine's reduce accumulators.
#[derive(Clone)]
pub struct Wanted<'a> {
    kernel: &'a Function,
    state: Vec<bool>,
}

impl<'a> Wanted<'a> {
    /// At the end of `kernel`.
    pub fn stores_of(kernel: &'a Function) -> Self {
        let mut state = vec![false; kernel.buffers.len() + Engine::COUNT];
        kernel.parameters.iter().for_each(|parameter| state[parameter.index()] = true);
        Self { kernel, state }
    }

    pub fn but_no_stores(mut self) -> Self {
        self.kernel.parameters.iter().for_each(|parameter| self.state[parameter.index()] = false);
        self
    }

    /// Goes from what is wanted after `body` to what is wanted before it.
    pub fn prune(&mut self, body: &mut Vec<Statement>) {
        body.reverse();
        body.retain_mut(|statement| {
            let Statement::For { body, .. } = statement else { return self.pass(statement) };
            self.settle(body);
            self.clone().prune(body);
            body.iter().any(|statement| !matches!(statement, Statement::Alloc(_)))
        });
        body.reverse();
    }

    /// Adds what any trip of a loop wants from the trips before it.
    fn settle(&mut self, body: &[Statement]) {
        loop {
            let mut earlier = self.clone();
            body.iter().rev().for_each(|statement| _ = earlier.pass(statement));
            if std::iter::zip(&self.state, &earlier.state).all(|(&known, &found)| known || !found) {
                return;
            }
            std::iter::zip(&mut self.state, earlier.state).for_each(|(known, found)| *known |= found);
        }
    }

    /// Steps back over `statement`, and returns whether it is needed.
    fn pass(&mut self, statement: &Statement) -> bool {
        match statement {
            Statement::Instruction(instruction, _) => return self.pass_instruction(instruction),
            Statement::Alloc(buffer) => self.state[buffer.index()] = false,
            _ => statement.bodies().for_each(|body| self.settle(body)),
        }
        true
    }

    fn pass_instruction(&mut self, instruction: &Instruction<Access>) -> bool {
        let (operands, role) = (instruction.operands(), instruction.accumulators());
        let accumulators = self.kernel.buffers.len() + instruction.engine() as usize;
        // Another buffer may overlap a tile that has its address.
        let is_wanted = |access: &Access| {
            let buffer = &self.kernel[access.buffer];
            self.state[access.buffer.index()] || buffer.space != Space::Hbm && buffer.address.is_some()
        };
        let is_needed = operands.iter().any(|(access, role)| role.writes() && is_wanted(access))
            || self.state[accumulators] && role.is_some_and(Role::writes);
        if is_needed {
            operands
                .iter()
                .filter(|(_, role)| role.reads())
                .for_each(|(read, _)| self.state[read.buffer.index()] = true);
            self.state[accumulators] = role.map_or(self.state[accumulators], Role::reads);
        }
        is_needed
    }
}
