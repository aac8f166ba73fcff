//! Walrus functions and their control as Python.

use std::collections::BTreeSet;
use std::fmt::Display;

use floe_isa::{Space, Value};
use floe_mlir::{Error, LocId, Locations, Result};
use floe_walrus::model::{Access, Buffer, BufferId, Function, Module, Role, Statement, walk};
use rustc_hash::FxHashMap;

use crate::calls::{call, register_name};
use crate::operands::{Scope, allocation};
use crate::python::{Python, tuple};

/// What all the functions of a module share.
pub struct Program<'a> {
    locations: &'a Locations<'a>,
    /// The kernel takes these after its inputs, and hands them all to the functions that it calls.
    pub constants: Vec<&'a Buffer>,
    names: FxHashMap<&'a str, String>,
    /// Whether some call passes a buffer of another type than its parameter's.
    is_retyped: bool,
}

impl<'a> Program<'a> {
    pub fn new(module: &'a Module, locations: &'a Locations<'a>) -> Self {
        let buffers = module.functions.iter().flat_map(|function| &function.buffers);
        let constants = buffers.filter(|buffer| matches!(buffer.role, Role::Constant(_))).collect();
        let (mut names, mut is_retyped) = (FxHashMap::default(), false);
        for (number, function) in module.functions.iter().enumerate() {
            // The number keeps names apart from each other, from Python's keywords and from the local names.
            let stem = function.name.replace(|letter: char| !letter.is_ascii_alphabetic(), "");
            names.insert(function.name.as_str(), format!("{stem}_{number}"));
            walk(&function.body, &mut |statement| {
                let Statement::Call { callee, arguments, .. } = statement else { return };
                let callee = module.function(callee).expect("reading the module checks its calls");
                let mut pairs = arguments.iter().zip(&callee.parameters);
                is_retyped |= pairs.any(|(&given, &taken)| {
                    function[given].element != callee[taken].element
                        || matches!(function[given].role, Role::Constant(_))
                });
            });
        }
        Self { locations, constants, names, is_retyped }
    }
}

pub fn write_function(python: &mut Python, program: &Program, function: &Function) -> Result<()> {
    let names = buffer_names(program, function);
    let scope = Scope { function, names, indices: Vec::new(), is_retyped: program.is_retyped && !function.public };
    let mut writer = Writer { python, program, scope, commented: LocId::UNKNOWN, loops: 0 };
    if function.public { writer.entry() } else { writer.kernel() }
}

fn buffer_names(program: &Program, function: &Function) -> Vec<String> {
    let mut counts = FxHashMap::<&str, usize>::default();
    let name = |buffer: &Buffer| {
        let stem = match (&buffer.role, buffer.space) {
            (Role::Constant(_), _) => {
                let position = program.constants.iter().position(|&listed| std::ptr::eq(listed, buffer));
                return format!("constants[{}]", position.expect("every constant is listed"));
            }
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

struct Writer<'a> {
    python: &'a mut Python,
    program: &'a Program<'a>,
    scope: Scope<'a>,
    /// The source op that the last comment named.
    commented: LocId,
    /// How many run-time loops have been written.
    loops: usize,
}

impl Writer<'_> {
    fn names(&self, buffers: &[BufferId]) -> Vec<String> {
        buffers.iter().map(|id| self.scope.names[id.index()].clone()).collect()
    }

    fn with_constants(&self, buffers: &[BufferId]) -> Vec<String> {
        let constants = (!self.program.constants.is_empty()).then(|| "constants".to_owned());
        self.names(buffers).into_iter().chain(constants).collect()
    }

    fn entry(&mut self) -> Result<()> {
        let function = self.scope.function;
        let (inputs, outputs): (Vec<_>, Vec<_>) =
            function.parameters.iter().partition(|&&id| function[id].role == Role::Input);
        let constants: Vec<String> = (0..self.program.constants.len()).map(|at| format!("constant{at}")).collect();
        self.python.line("@nki.jit");
        self.python.list("def kernel", &[self.names(&inputs), constants.clone()].concat(), ":");
        self.python.indent();
        for &id in &inputs {
            let (name, input) = (&self.scope.names[id.index()], &function[id]);
            self.python.comment(&format!("{name}: {}{:?}", input.element, input.shape));
        }
        if !constants.is_empty() {
            self.python.line(format!("constants = {}", tuple(constants)));
        }
        outputs.iter().try_for_each(|&output| self.allocate(output))?;
        self.function_body()?;
        self.python.line(format!("return {}", self.names(&outputs).join(", ")).trim_end());
        self.python.dedent();
        Ok(())
    }

    fn kernel(&mut self) -> Result<()> {
        let function = self.scope.function;
        let parameters = self.with_constants(&function.parameters);
        self.python.list(&format!("def {}", self.program.names[function.name.as_str()]), &parameters, ":");
        self.python.indent();
        self.function_body().map(|()| self.python.dedent())
    }

    fn function_body(&mut self) -> Result<()> {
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
        self.body(body)
    }

    fn body(&mut self, body: &[Statement]) -> Result<()> {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    fn refuse(&self, location: LocId, reason: impl Display) -> Error {
        let location = self.program.locations[location];
        let op = location.place().name.map_or("this op".to_owned(), |name| format!("`{name}`"));
        Error::new(location, format!("{op} cannot be written in NKI: {reason}"))
    }

    fn allocate(&mut self, id: BufferId) -> Result<()> {
        let buffer = &self.scope.function[id];
        let call = allocation(buffer).map_err(|error| self.refuse(buffer.location, error))?;
        self.python.line(format!("{} = {call}", self.scope.names[id.index()]));
        Ok(())
    }

    fn comment(&mut self, location: LocId) {
        if std::mem::replace(&mut self.commented, location) != location && location != LocId::UNKNOWN {
            self.python.comment(&self.program.locations[location].place().to_string());
        }
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match *statement {
            Statement::Alloc(id) if matches!(self.scope.function[id].role, Role::Constant(_)) => {}
            Statement::Alloc(id) => self.allocate(id)?,
            Statement::Instruction(ref instruction, location) => {
                let (name, arguments) = call(instruction, &self.scope).map_err(|error| self.refuse(location, error))?;
                self.comment(location);
                self.python.list(&name, &arguments, "");
            }
            Statement::For { index, trips, ref body, .. } => {
                self.python.line(format!("for i{} in range({trips}):", self.scope.indices.len()));
                self.python.indent();
                self.scope.indices.push(index);
                self.body(body)?;
                self.scope.indices.pop();
                self.python.dedent();
            }
            Statement::While { ref before, ref condition, ref body, location } => {
                self.comment(location);
                self.while_loop(before, condition, body)?;
            }
            Statement::Call { ref callee, ref arguments, location } => {
                self.comment(location);
                let arguments = self.with_constants(arguments);
                self.python.list(&self.program.names[callee.as_str()], &arguments, "");
            }
            Statement::If { location, .. } => return Err(self.refuse(location, "NKI documents no branch on data")),
            Statement::ScalarProgram { location, .. } => {
                return Err(self.refuse(location, "it runs as a scalar program, since no instruction computes it"));
            }
        }
        Ok(())
    }

    /// NKI tests a register before the first trip, and then the one that each trip returns.
    fn while_loop(&mut self, before: &[Statement], condition: &Access, body: &[Statement]) -> Result<()> {
        let (test, trip) = (format!("test{}", self.loops), format!("trip{}", self.loops));
        self.loops += 1;
        self.python.line(format!("def {test}():"));
        self.python.indent();
        self.body(before)?;
        self.python.line("holds = nisa.register_alloc()");
        self.python.line(format!("nisa.register_load(dst=holds, src={})", self.scope.view(condition)));
        self.python.line("return holds");
        self.python.dedent();
        self.python.line(format!("def {trip}(_):"));
        self.python.indent();
        self.body(body)?;
        self.python.line(format!("return {test}()"));
        self.python.dedent();
        self.python.line(format!("nl.while_loop({test}(), {trip})"));
        Ok(())
    }
}
