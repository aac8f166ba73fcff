//! Walrus functions and their control as Python.

use std::collections::BTreeSet;
use std::path::Path;

use floe_isa::{Instruction, Space, Value, View, rules};
use floe_mlir::{Error, LocId, Place, Result};
use floe_walrus::model::{Access, Buffer, BufferId, Function, Role, Statement, walk};
use rustc_hash::FxHashMap;

use crate::calls::{register_name, write_call};
use crate::lockstep::Barriers;
use crate::operands::Scope;
use crate::program::Program;
use crate::python::Python;
use crate::tensors::{Layout, allocation};

/// Writes the bodies of a function. It goes on after an op that it cannot write, so that one run names them all.
pub struct Writer<'a> {
    python: &'a mut Python,
    program: &'a Program<'a>,
    scope: Scope<'a>,
    /// What the last comment said.
    commented: String,
    /// How many run-time loops and branches have been written.
    controls: usize,
    refusals: Vec<Error>,
}

impl<'a> Writer<'a> {
    pub fn new(python: &'a mut Python, program: &'a Program<'a>, function: &'a Function) -> Self {
        let scope = Scope { function, names: buffer_names(function), loops: Vec::new() };
        Self { python, program, scope, commented: String::new(), controls: 0, refusals: Vec::new() }
    }

    pub fn function(mut self) -> Result<()> {
        let function = self.scope.function;
        let names = function.parameters.iter().map(|&id| self.scope.name(id).to_owned());
        let parameters: Vec<_> = names.chain(self.program.globals()).collect();
        self.python.gap();
        self.python.list(&format!("def {}", self.program.name_of(function)), &parameters, ":");
        self.python.indent();
        self.python.signature(function.parameters.iter().map(|&id| (self.scope.name(id), &function[id])));
        let outcome = self.statements();
        self.python.dedent();
        outcome
    }

    /// Writes what the function does into the Python function that is open, and leaves that open.
    pub fn statements(&mut self) -> Result<()> {
        let (body, mut registers) = (&self.scope.function.body, BTreeSet::new());
        walk(body, &mut |statement| {
            let Statement::Instruction(instruction, _) = statement else { return };
            instruction.for_each_field(|_, value| {
                if let Value::Register(register) = value {
                    registers.insert(register_name(instruction.engine(), register));
                }
            });
        });
        registers.iter().for_each(|name| self.python.line(format!("{name} = nisa.register_alloc()")));
        self.body(body);
        Error::all(self.refusals.drain(..)).map_or(Ok(()), Err)
    }

    /// A tensor is made just before its first use, under the comment of the op that it belongs to.
    fn body(&mut self, body: &[Statement]) {
        self.body_before(body, None);
    }

    /// `tested` is read straight after it.
    fn body_before(&mut self, body: &[Statement], tested: Option<BufferId>) {
        let mut unmade = BTreeSet::new();
        for statement in body {
            match (statement, statement.location()) {
                (Statement::Alloc(id), _) => {
                    unmade.insert(*id);
                    continue;
                }
                // A call is many ops, which its function names. A blank line ends the comment above.
                (Statement::Call { .. }, _) => {
                    if !std::mem::take(&mut self.commented).is_empty() {
                        self.python.blank();
                    }
                }
                (Statement::For { .. }, _) | (_, None) => {}
                (_, Some(location)) => self.comment(location),
            }
            let mut used = Vec::new();
            walk(std::slice::from_ref(statement), &mut |part| part.for_each_buffer(|id| used.extend(unmade.take(&id))));
            used.into_iter().for_each(|id| self.statement(&Statement::Alloc(id)));
            self.statement(statement);
        }
        if let Some(id) = tested.and_then(|id| unmade.take(&id)) {
            self.statement(&Statement::Alloc(id));
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Alloc(id) => {
                let buffer = &self.scope.function[id];
                let tensor = self.program.global(buffer).unwrap_or_else(|| allocation(buffer));
                self.python.line(format!("{} = {tensor}", self.scope.name(id)));
            }
            Statement::Instruction(Instruction::CoreBarrier(ref barrier), _) => self.barrier(&barrier.data),
            Statement::Instruction(ref instruction, location) => {
                let views = instruction.map(|it| View::unplaced(self.scope.function[it.buffer].space, &it.pattern));
                let verdict = rules::check_new(&views, self.program.target);
                if let Err(reason) = verdict.and_then(|()| write_call(self.python, instruction, &self.scope)) {
                    self.refusals.push(self.refusal(location, &reason.to_string()));
                }
            }
            Statement::For { trips: 0, .. } => {}
            Statement::For { trips: 1, ref body, .. } => self.body(body),
            Statement::For { index, trips, ref body, .. } => {
                self.python.open(format!("for i{} in range({trips}):", self.scope.loops.len()));
                self.scope.loops.push((index, trips));
                self.body(body);
                self.scope.loops.pop();
                self.python.dedent();
            }
            Statement::While { ref before, ref condition, ref body, .. } => self.repeat(before, condition, body),
            Statement::If { ref condition, ref then_body, ref else_body, .. } => {
                self.branch(condition, then_body, else_body);
            }
            Statement::Call { ref callee, ref arguments, .. } => self.call(self.program.function(callee), arguments),
            Statement::ScalarProgram { location, .. } => {
                let refusal = self.refusal(location, "no instruction computes it, so it runs as a scalar program");
                self.refusals.push(refusal.help("compute it outside the function that becomes the kernel"));
            }
        }
    }

    fn call(&mut self, callee: &Function, arguments: &[BufferId]) {
        let fit = |(&given, &taken): (&BufferId, &BufferId)| {
            Layout::of(&self.scope.function[given]).fit(self.scope.name(given), &Layout::of(&callee[taken]))
        };
        let arguments: Vec<_> =
            arguments.iter().zip(&callee.parameters).map(fit).chain(self.program.globals()).collect();
        self.python.list(self.program.name_of(callee), &arguments, "");
    }

    /// NKI's barrier names one whole tensor.
    fn barrier(&mut self, data: &[Access]) {
        let call = |tensor: &str| format!("nisa.core_barrier(data={tensor}, cores=(0, 1))");
        match self.program.barriers {
            Barriers::AsWritten => data.iter().for_each(|it| self.python.line(call(self.scope.name(it.buffer)))),
            Barriers::OnEverything => {
                self.python.open("for handed_over in shared:");
                self.python.close(call("handed_over"));
            }
        }
    }

    /// NKI tests a register before the first trip, and then the one that each trip returns. An inner function may only
    /// be a loop's body, and is never called, so the test is written out in both places.
    fn repeat(&mut self, before: &[Statement], condition: &Access, body: &[Statement]) {
        let [first, trip] = self.control_names(["first", "trip"]);
        self.python.line(format!("{first} = nisa.register_alloc()"));
        self.test(before, condition, &first);
        self.python.open(format!("def {trip}(holds):"));
        self.body(body);
        self.test(before, condition, "holds");
        self.python.close("return holds");
        self.python.line(format!("nl.while_loop({first}, {trip})"));
    }

    fn test(&mut self, before: &[Statement], condition: &Access, register: &str) {
        self.body_before(before, Some(condition.buffer));
        self.python.line(format!("nisa.register_load(dst={register}, src={})", self.scope.view(condition)));
    }

    /// NKI has no branch on data, but an arm is a loop that ends after one trip. Loops share state only through memory.
    fn branch(&mut self, condition: &Access, then_body: &[Statement], else_body: &[Statement]) {
        let [then, otherwise, pending] = self.control_names(["then", "otherwise", "pending"]);
        self.python.line(format!("{pending} = nl.ndarray((1, 1), dtype=nl.int32, buffer=nl.sbuf)"));
        self.python.line(format!("nisa.memset(dst={pending}, value=1)"));
        for (arm, test, body) in
            [(then, self.scope.view(condition), then_body), (otherwise, pending.clone(), else_body)]
        {
            self.python.open(format!("def {arm}(holds):"));
            self.body(body);
            self.python.line(format!("nisa.memset(dst={pending}, value=0)"));
            self.python.line("nisa.register_move(dst=holds, src=0)");
            self.python.close("return holds");
            self.python.line("taken = nisa.register_alloc()");
            self.python.line(format!("nisa.register_load(dst=taken, src={test})"));
            self.python.line(format!("nl.while_loop(taken, {arm})"));
        }
    }

    fn control_names<const N: usize>(&mut self, stems: [&str; N]) -> [String; N] {
        self.controls += 1;
        stems.map(|stem| format!("{stem}{}", self.controls - 1))
    }

    /// Names the source op, unless the last comment did.
    fn comment(&mut self, location: LocId) {
        let Place { position, name } = self.program.locations[location].place();
        let line = position.and_then(|at| Some(format!("{}:{}", Path::new(&at.file).file_name()?.display(), at.line)));
        let text = name.into_iter().chain(line).collect::<Vec<_>>().join(", ");
        if !text.is_empty() && text != self.commented {
            self.python.comment(&text);
            self.commented = text;
        }
    }

    fn refusal(&self, location: LocId, reason: &str) -> Error {
        let location = self.program.locations[location];
        let op = location.place().name.map_or("this op".to_owned(), |name| format!("`{name}`"));
        Error::new(location, format!("{op} cannot be written in NKI: {reason}"))
    }
}

pub fn buffer_names(function: &Function) -> Vec<String> {
    let mut counts = FxHashMap::<&str, usize>::default();
    let name = |buffer: &Buffer| {
        let stem = match (&buffer.role, buffer.space) {
            (Role::Constant(_), _) => "constant",
            (Role::Input, _) => "input",
            (Role::Output, _) => "output",
            (_, Space::Hbm) => "tensor",
            (_, Space::Sbuf) => "tile",
            (_, Space::Psum) => "bank",
        };
        format!("{stem}{}", counts.entry(stem).and_modify(|count| *count += 1).or_default())
    };
    function.buffers.iter().map(name).collect()
}
