//! From the walrus model to lists of steps, with every loop and call as it stands.
//!
//! This undoes [`Program::into_function_with_hints`], so a pass that reads what another wrote has the same tables.

use std::sync::Arc;

use floe_isa::ScalarProgram;
use floe_walrus::model::{Access, BufferId, Function, IndexId, LocId, Module, Role, Statement, walk};
use rustc_hash::FxHashSet;

use super::{Action, CostModel, Motion, Notes, Operand, Program, Slot};
use crate::stage::Result;
use crate::unroll_plan::{UnrollPlan, Unrolling};

/// A program for each function, in order. It refuses recursion.
pub fn flatten(mut module: Module, costs: &Arc<CostModel>) -> Result<Vec<Program>> {
    module.share_parameters();
    let aliased = functions_with_aliased_parameters(&module)?;
    let flatten = |(position, function)| {
        let mut program = Flattener::function(&function, costs);
        program.parameters_may_alias = aliased.contains(&position);
        program
    };
    Ok(module.functions.into_iter().enumerate().map(flatten).collect())
}

/// The positions of those that some call gives one tensor twice and that write it, and of all that they lead to.
fn functions_with_aliased_parameters(module: &Module) -> Result<FxHashSet<usize>> {
    let all: Vec<usize> = (0..module.functions.len()).collect();
    let plan = UnrollPlan::new(module, &all, Unrolling::FULL)?;
    let mut callees = FxHashSet::default();
    for function in &module.functions {
        walk(&function.body, &mut |statement| {
            if let Statement::Call { callee, arguments, .. } = statement
                && plan.has_aliased_arguments(plan.function(callee), arguments)
            {
                callees.insert(callee);
            }
        });
    }
    let roots = all.into_iter().filter(|&position| callees.contains(&module.functions[position].name));
    Ok(roots.flat_map(|root| module.callees_first(root)).collect())
}

struct Flattener<'a> {
    function: &'a Function,
    program: Program,
    /// What each of the function's buffers is in the program.
    buffers: Vec<BufferId>,
    /// How many loops and choices are open.
    depth: u32,
    /// The open static loops, by their indices in the function.
    loops: Vec<(IndexId, Motion)>,
    /// Those of the next step.
    operands: Vec<Operand>,
}

impl<'a> Flattener<'a> {
    fn function(function: &'a Function, costs: &Arc<CostModel>) -> Program {
        let mut program = Program::new(function, costs);
        let mut buffers = vec![BufferId(0); function.buffers.len()];
        for id in in_order_of_making(function) {
            let made = program.add_buffer(function[id].clone(), 0);
            let hints = function.hints_of(id);
            program.notes[made.index()] = Notes {
                depth: 0,
                frame: hints.frame,
                is_movable: hints.is_movable,
                reuse_distance: hints.reuse_distance,
            };
            buffers[id.index()] = made;
        }
        program.function.parameters = function.parameters.iter().map(|id| buffers[id.index()]).collect();

        let mut flattener = Self { function, program, buffers, depth: 0, loops: Vec::new(), operands: Vec::new() };
        flattener.body(&function.body);
        flattener.program
    }

    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            self.statement(statement);
        }
    }

    fn nested(&mut self, body: &[Statement]) {
        self.depth += 1;
        self.body(body);
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            // A constant keeps its contents throughout the function, wherever it is written.
            Statement::Alloc(id) if matches!(self.function[id].role, Role::Constant(_)) => {}
            Statement::Alloc(id) => self.program.notes[self.buffers[id.index()].index()].depth = self.depth,
            Statement::Instruction(ref instruction, location) => {
                let slots = instruction.map(|access| self.operand(access));
                self.push(Action::Run(slots), location);
            }
            // The operands of a loop that never runs need not lie in their buffers, so no analysis could take them.
            Statement::For { trips: 0, .. } => {}
            Statement::For { index, trips, ref body, location } => {
                let motion = Motion { index: IndexId(self.depth), trips, elements: 1 };
                self.push(Action::For { index: motion.index, trips }, location);
                self.loops.push((index, motion));
                self.nested(body);
                self.loops.pop();
                self.push(Action::End, location);
            }
            Statement::While { ref before, ref condition, ref body, location } => {
                self.push(Action::While, location);
                self.nested(before);
                let condition = self.operand(condition);
                self.push(Action::Test(condition), location);
                self.nested(body);
                self.push(Action::End, location);
            }
            Statement::If { ref condition, ref then_body, ref else_body, location } => {
                let condition = self.operand(condition);
                self.push(Action::If(condition), location);
                self.nested(then_body);
                self.push(Action::Else, location);
                self.nested(else_body);
                self.push(Action::End, location);
            }
            Statement::Call { ref callee, ref arguments, location } => {
                let arguments = self.whole_buffers(arguments);
                self.push(Action::Call(callee.clone(), arguments), location);
            }
            Statement::ScalarProgram { ref callee, ref inputs, ref outputs, location } => {
                let number = self.program.scalar_programs.len() as i64;
                self.program.scalar_programs.push(callee.clone());
                let call = ScalarProgram::new(number, self.whole_buffers(inputs), self.whole_buffers(outputs));
                self.push(Action::Run(call.into()), location);
            }
        }
    }

    fn push(&mut self, action: Action, location: LocId) {
        let form = self.program.intern(action);
        let step = self.program.new_step(form, self.operands.drain(..), location);
        self.program.steps.push(step);
    }

    /// Adds an operand to the next step.
    fn operand(&mut self, access: &Access) -> Slot {
        let offset = access.offset.constant * access.pattern.dtype.bytes() as i64;
        self.operands.push(Operand { buffer: self.buffers[access.buffer.index()], offset });
        let motion = |index| self.loops.iter().rfind(|&&(open, _)| open == index).map(|&(_, motion)| motion);
        Slot::new(self.operands.len() - 1, access, &self.function[access.buffer], motion)
    }

    fn whole_buffers(&mut self, ids: &[BufferId]) -> Vec<Slot> {
        let whole = |&id: &BufferId| {
            self.operands.push(Operand { buffer: self.buffers[id.index()], offset: 0 });
            Slot::whole(self.operands.len() - 1, &self.function[id])
        };
        ids.iter().map(whole).collect()
    }
}

/// The parameters, then the buffers that have an `id` by that, and then the others as they are written.
fn in_order_of_making(function: &Function) -> Vec<BufferId> {
    let is_parameter = |id: BufferId| matches!(function[id].role, Role::Input | Role::Output);
    let mut ids: Vec<BufferId> = (0..function.buffers.len() as u32).map(BufferId).collect();
    ids.sort_by_cached_key(|&id| (!is_parameter(id), function.hints_of(id).id.unwrap_or(u32::MAX)));
    ids
}
