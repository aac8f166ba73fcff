//! What the two cores of a kernel must have in common: their branches on data, and the places where they meet.

use floe_isa::Instruction;
use floe_mlir::{Error, LocId, Locations, Result};
use floe_walrus::model::{Buffer, Function, Module, Role, Statement};

/// The course of one core through its calls, without the work.
#[derive(PartialEq)]
enum Mark {
    /// On this many tensors, all of which both cores reach.
    Barrier(usize),
    /// One that names a tensor of its own core, or none.
    LooseBarrier,
    Repeat(u64),
    While,
    If,
    EndOfBody,
}

/// Which tensors a barrier names in NKI, where each takes a call of its own and the calls of the cores pair up.
#[derive(Clone, Copy, PartialEq)]
pub enum Barriers {
    /// Its own, since the other core's barrier has as many.
    AsWritten,
    /// All that the cores share.
    OnEverything,
}

/// Refuses a module whose two entry functions do not take the same branches on data.
pub fn check(module: &Module, locations: &Locations) -> Result<Barriers> {
    let [first, second] = module.entries()[..] else { return Ok(Barriers::AsWritten) };
    let [first, second] = [first, second].map(|entry| {
        let mut course = Course { module, marks: Vec::new(), open: Vec::new() };
        course.function(entry);
        course.marks
    });
    let branches = |marks: &[(Mark, LocId)]| -> Vec<(bool, LocId)> {
        let branches = marks.iter().filter(|(mark, _)| matches!(mark, Mark::While | Mark::If));
        branches.map(|(mark, location)| (*mark == Mark::While, *location)).collect()
    };
    let (own, other) = (branches(&first), branches(&second));
    let common = own.iter().zip(&other).take_while(|(a, b)| a.0 == b.0).count();
    if let Some(&(_, location)) = own.get(common).or(other.get(common)) {
        return Err(Error::new(locations[location], "only one core takes this branch on data, but in NKI both must")
            .help("keep its condition in HBM, or give `--lnc 1`"));
    }
    let pair_up = first.iter().map(|it| &it.0).eq(second.iter().map(|it| &it.0));
    let are_tight = first.iter().all(|(mark, _)| *mark != Mark::LooseBarrier);
    Ok(if pair_up && are_tight { Barriers::AsWritten } else { Barriers::OnEverything })
}

struct Course<'a> {
    module: &'a Module,
    marks: Vec<(Mark, LocId)>,
    /// The functions that are being walked. Recursion has been refused by now, or will be by AWS's compiler.
    open: Vec<&'a str>,
}

impl<'a> Course<'a> {
    fn function(&mut self, function: &'a Function) {
        if !self.open.contains(&function.name.as_str()) {
            self.open.push(&function.name);
            function.body.iter().for_each(|statement| self.statement(function, statement));
            self.open.pop();
        }
    }

    fn statement(&mut self, function: &'a Function, statement: &'a Statement) {
        let mark = match statement {
            Statement::Call { callee, .. } => {
                return self.function(self.module.function(callee).expect("reading the module checks its calls"));
            }
            Statement::Instruction(Instruction::CoreBarrier(barrier), _) => {
                let is_private = |it: &Buffer| matches!(it.role, Role::Temporary | Role::Spill) && it.address.is_none();
                let is_loose =
                    barrier.data.is_empty() || barrier.data.iter().any(|it| is_private(&function[it.buffer]));
                if is_loose { Mark::LooseBarrier } else { Mark::Barrier(barrier.data.len()) }
            }
            &Statement::For { trips, .. } => Mark::Repeat(trips),
            Statement::While { .. } => Mark::While,
            Statement::If { .. } => Mark::If,
            _ => return,
        };
        let (start, location) = (self.marks.len(), statement.location().unwrap_or_default());
        self.marks.push((mark, location));
        for body in statement.bodies() {
            body.iter().for_each(|nested| self.statement(function, nested));
            self.marks.push((Mark::EndOfBody, location));
        }
        // A static loop matters only for what it repeats.
        if let [(Mark::Repeat(_), _), (Mark::EndOfBody, _)] = self.marks[start..] {
            self.marks.truncate(start);
        }
    }
}
