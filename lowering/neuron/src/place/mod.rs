//! Turns walrus into a listing: buffers become addresses, and a call is either inlined or sent to a routine.
//!
//! Assumes that every buffer in use has an address, but for the parameters of functions that are called.

mod memory;
mod sharing;

use std::mem;

use floe_executable::{Operand, Patterns};
use floe_isa::{DgeMode, Dim, Instruction, ScalarProgram, Space};
use floe_mlir::LocId;
use floe_walrus::model::{Access, BufferId, Function, IndexId, Module, Role, Statement};
use indexmap::IndexSet;

pub use self::memory::Hbm;
use crate::listing::{Listing, Motion, Node, Place, Refusal, Run, Term};

/// The listing of one core. The scalar programs that it runs are numbered by their positions in `scalar_programs`.
pub fn place(
    module: &Module,
    entry: &Function,
    hbm: &Hbm,
    scalar_programs: &mut IndexSet<String>,
) -> Result<Listing, Refusal> {
    let mut placer = Placer {
        module,
        hbm,
        patterns: Patterns::default(),
        scalar_programs,
        loops: Vec::new(),
        callers: vec![&entry.name],
    };
    let mut frame = Frame::new(entry, &[]);
    let routines = sharing::share(&mut placer, &mut frame)?;
    let mut nodes = Vec::new();
    placer.body(&frame, &entry.body, &mut nodes)?;
    Ok(Listing { entry: nodes, routines })
}

/// Where a buffer starts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Address(u64),
    /// Wherever the caller of the routine says.
    Parameter(u32),
}

/// One expansion of a function.
struct Frame<'a> {
    function: &'a Function,
    /// For each buffer.
    origins: Vec<Option<Origin>>,
    /// The calls that go to a routine. Statements are told apart by their addresses.
    shared_calls: Vec<(&'a Statement, usize)>,
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, arguments: &[Origin]) -> Self {
        let mut origins: Vec<_> = function.buffers.iter().map(|buffer| buffer.address.map(Origin::Address)).collect();
        for (parameter, &argument) in function.parameters.iter().zip(arguments) {
            origins[parameter.index()] = Some(argument);
        }
        Self { function, origins, shared_calls: Vec::new() }
    }

    fn origin(&self, id: BufferId) -> Result<Origin, Refusal> {
        let unplaced = || Refusal::new(self.function[id].location, memory::unplaced(&self.function[id]));
        self.origins[id.index()].ok_or_else(unplaced)
    }

    fn addresses(&self, buffers: &[BufferId]) -> Result<Vec<u64>, Refusal> {
        let address = |&id| match self.origin(id)? {
            Origin::Address(address) => Ok(address),
            Origin::Parameter(_) => unreachable!("only the entry function calls routines"),
        };
        buffers.iter().map(address).collect()
    }
}

struct Placer<'a> {
    module: &'a Module,
    hbm: &'a Hbm,
    patterns: Patterns,
    scalar_programs: &'a mut IndexSet<String>,
    /// The index and the trips of each enclosing loop that is kept.
    loops: Vec<(IndexId, u32)>,
    /// The functions being expanded.
    callers: Vec<&'a str>,
}

impl<'a> Placer<'a> {
    fn body(&mut self, frame: &Frame<'a>, body: &'a [Statement], nodes: &mut Vec<Node>) -> Result<(), Refusal> {
        body.iter().try_for_each(|statement| self.statement(frame, statement, nodes))
    }

    fn nested(&mut self, frame: &Frame<'a>, body: &'a [Statement]) -> Result<Vec<Node>, Refusal> {
        let mut nodes = Vec::new();
        self.body(frame, body, &mut nodes).map(|()| nodes)
    }

    fn statement(&mut self, frame: &Frame<'a>, statement: &'a Statement, nodes: &mut Vec<Node>) -> Result<(), Refusal> {
        let node = match *statement {
            Statement::Alloc(_) | Statement::For { trips: 0, .. } => return Ok(()),
            Statement::Instruction(ref instruction, location) => self.instruction(frame, instruction, location)?.into(),
            Statement::For { trips: 1, ref body, .. } => return self.body(frame, body, nodes),
            Statement::For { index, trips, ref body, location } => {
                let too_many = |_| Refusal::new(location, format!("a loop of {trips} trips cannot count in 31 bits"));
                let trips = i32::try_from(trips).map_err(too_many)? as u32;
                self.loops.push((index, trips));
                let body = self.nested(frame, body)?;
                self.loops.pop();
                Node::For { trips, body, location }
            }
            Statement::While { ref before, ref condition, ref body, location } => Node::While {
                before: self.nested(frame, before)?,
                condition: self.access(frame, condition, location)?,
                body: self.nested(frame, body)?,
                location,
            },
            Statement::If { ref condition, ref then_body, ref else_body, location } => Node::If {
                condition: self.access(frame, condition, location)?,
                then_body: self.nested(frame, then_body)?,
                else_body: self.nested(frame, else_body)?,
                location,
            },
            Statement::Call { ref callee, ref arguments, location } => {
                let Some(&(_, routine)) = frame.shared_calls.iter().find(|(call, _)| std::ptr::eq(*call, statement))
                else {
                    let arguments = arguments.iter().map(|&id| frame.origin(id)).collect::<Result<Vec<_>, _>>()?;
                    return self.expand(callee, &arguments, location, nodes);
                };
                Node::Call { routine, arguments: frame.addresses(arguments)?, location }
            }
            Statement::ScalarProgram { ref callee, ref inputs, ref outputs, location } => {
                let program = self.scalar_programs.insert_full(callee.clone()).0 as i64;
                let mut whole = |ids: &[BufferId]| {
                    ids.iter().map(|&id| self.access(frame, &frame.function.all_of(id), location)).collect()
                };
                let (inputs, outputs): (Result<_, _>, Result<_, _>) = (whole(inputs), whole(outputs));
                Run::new(ScalarProgram::new(program, inputs?, outputs?), location).into()
            }
        };
        nodes.push(node);
        Ok(())
    }

    fn expand(&mut self, name: &'a str, arguments: &[Origin], at: LocId, nodes: &mut Vec<Node>) -> Result<(), Refusal> {
        if self.callers.contains(&name) {
            return Err(Refusal::new(at, format!("`@{name}` calls itself, but the engines have no stack")));
        }
        let callee = self.module.function(name).expect("reading the module checks its calls");
        // The caller's loops still count towards the depth, but the callee may number its own indices alike.
        let hidden = self.loops.iter().map(|&(_, trips)| (IndexId(u32::MAX), trips)).collect();
        let loops = mem::replace(&mut self.loops, hidden);
        self.callers.push(name);
        self.body(&Frame::new(callee, arguments), &callee.body, nodes)?;
        self.callers.pop();
        self.loops = loops;
        Ok(())
    }

    fn instruction(&mut self, frame: &Frame, given: &Instruction<Access>, location: LocId) -> Result<Run, Refusal> {
        if given.dge_mode() == Some(DgeMode::Unknown) {
            let message = format!("`{}` has no `dge_mode`, which the back end chooses", given.mnemonic());
            return Err(Refusal::new(location, message));
        }
        let is_indirect = given.indirection().is_some();
        let mut spill = false;
        let instruction = given.try_map(|access| {
            let (mut place, buffer) = (self.access(frame, access, location)?, &frame.function[access.buffer]);
            spill |= buffer.role == Role::Spill;
            if is_indirect && buffer.space == Space::Hbm {
                let start = place.operand.address - byte_offset(access);
                let swept = access.pattern.clone();
                let still = Motion { parameter: None, terms: Vec::new(), swept, reach: None };
                place.motion.get_or_insert(Box::new(still)).reach = Some(start..start + buffer.bytes());
            }
            Ok(place)
        })?;
        Ok(Run { spill, ..Run::new(instruction, location) })
    }

    fn access(&mut self, frame: &Frame, access: &Access, location: LocId) -> Result<Place, Refusal> {
        let buffer = &frame.function[access.buffer];
        let (start, parameter) = match frame.origin(access.buffer)? {
            Origin::Address(address) => (address, None),
            Origin::Parameter(parameter) => (0, Some(parameter)),
        };
        let mut operand = Operand::new(buffer.space, start + byte_offset(access), self.patterns.share(&access.pattern));
        operand.partition = buffer.first_partition + access.partition;
        let read_only = buffer.space == Space::Hbm && parameter.is_none() && self.hbm.is_read_only(start);
        let moves = parameter.is_some() || !access.offset.terms.is_empty();
        let motion = moves.then(|| self.motion(access, parameter, location)).transpose()?.flatten();
        Ok(Place { operand, read_only, motion })
    }

    fn motion(&self, access: &Access, parameter: Option<u32>, at: LocId) -> Result<Option<Box<Motion>>, Refusal> {
        let (mut terms, mut swept, mut travel) = (Vec::new(), access.pattern.clone(), 0u64);
        for (depth, &(index, trips)) in self.loops.iter().enumerate() {
            if let Some(&(_, multiple)) = access.offset.terms.iter().find(|&&(moving, _)| moving == index) {
                terms.push(Term { depth, multiple });
                swept.dims.push(Dim::new(multiple, trips));
                travel += multiple.unsigned_abs() * u64::from(trips - 1);
            }
        }
        if i32::try_from(travel).is_err() {
            return Err(Refusal::new(at, format!("an operand moves by {travel} elements, but a register has 31 bits")));
        }
        let moves = parameter.is_some() || !terms.is_empty();
        Ok(moves.then(|| Box::new(Motion { parameter, terms, swept, reach: None })))
    }
}

fn byte_offset(access: &Access) -> u64 {
    access.offset.constant as u64 * access.pattern.dtype.bytes()
}
