//! Deals the statements of one function out to two cores, with a barrier wherever one core needs the other.
//!
//! Each core has *pending* touches: those since the last barrier that named their buffer. A statement that conflicts
//! with a pending touch of the other core gets a barrier on that buffer first. So two kernels that are cut alike need
//! none between them. Control starts with nothing pending on its buffers, and each of its bodies ends so, which makes one division
//! right for every trip and every branch.

use std::collections::{BTreeMap, BTreeSet};
use std::{mem, slice};

use floe_isa::{CoreBarrier, Engine, Space};
use floe_mlir::LocId;
use floe_walrus::model::{BufferId, Function, Statement, walk};

use super::Spread;
use crate::touches::{Touch, any_conflict};

/// A barrier holds up its engine's stream, and this one has the least else to do.
const ENGINE: Engine = Engine::GpSimd;

pub struct Division {
    pub bodies: [Vec<Statement>; 2],
    /// The buffers that pass from one core to the other.
    pub handed_over: BTreeSet<BufferId>,
}

pub(super) fn divide(function: &Function, spread: &Spread) -> Division {
    let touches = spread.effects.touches(function, &function.body);
    let mut divider = Divider {
        function,
        spread,
        written: touches.iter().filter(|touch| touch.writes).map(|touch| touch.buffer).collect(),
        pending: BTreeMap::new(),
        division: Division { bodies: Default::default(), handed_over: BTreeSet::new() },
    };
    divider.body(&function.body);
    if !function.public {
        // The next call uses the same shared temporaries. The caller sees to the parameters.
        let shared = &divider.division.handed_over;
        divider.pending.retain(|buffer, _| shared.contains(buffer) && !function.parameters.contains(buffer));
        divider.settle(function.location);
    }
    divider.division
}

struct Divider<'a> {
    function: &'a Function,
    spread: &'a Spread<'a>,
    /// No other buffer can conflict.
    written: BTreeSet<BufferId>,
    pending: BTreeMap<BufferId, [Vec<Touch>; 2]>,
    division: Division,
}

impl Divider<'_> {
    fn body(&mut self, mut body: &[Statement]) {
        while let Some((statement, rest)) = body.split_first() {
            body = rest;
            match statement {
                &Statement::Alloc(id) => {
                    let cores = if self.function[id].space == Space::Hbm { 2 } else { 1 };
                    self.division.bodies[..cores].iter_mut().for_each(|body| body.push(statement.clone()));
                }
                Statement::Call { callee, arguments, location } if self.spread.copies.contains_key(callee.as_str()) => {
                    let call = |callee| Statement::Call { callee, arguments: arguments.clone(), location: *location };
                    let touches = self.touches(statement);
                    self.division.handed_over.extend(touches.iter().map(|touch| touch.buffer));
                    self.prepare([touches.clone(), touches], *location);
                    self.push(self.spread.copies[callee.as_str()].clone().map(call).each_ref().map(Some));
                }
                _ if self.spread.includes(self.function, statement) => self.control(statement),
                _ if self.is_for_second_core(statement) => self.side_by_side([None, Some(statement)]),
                _ => {
                    // One barrier comes before both halves of a kernel, so that neither waits for the other.
                    let is_other_half = |next: &&Statement| {
                        self.is_for_second_core(next) && !any_conflict(&self.touches(statement), &self.touches(next))
                    };
                    let second = rest.first().filter(is_other_half);
                    body = &rest[usize::from(second.is_some())..];
                    self.side_by_side([Some(statement), second]);
                }
            }
        }
    }

    fn is_for_second_core(&self, statement: &Statement) -> bool {
        matches!(statement, Statement::Call { callee, .. } if self.spread.effects.function(callee).core == 1)
    }

    fn touches(&self, statement: &Statement) -> Vec<Touch> {
        let mut touches = self.spread.effects.touches(self.function, slice::from_ref(statement));
        // What a statement allocates for itself has no name outside it.
        let mut own = BTreeSet::new();
        walk(slice::from_ref(statement), &mut |nested| {
            own.extend(if let &Statement::Alloc(id) = nested { Some(id) } else { None })
        });
        touches.retain(|touch| self.written.contains(&touch.buffer) && !own.contains(&touch.buffer));
        touches
    }

    fn side_by_side(&mut self, statements: [Option<&Statement>; 2]) {
        let location = statements.iter().flatten().find_map(|it| it.location()).unwrap_or(self.function.location);
        self.prepare(statements.map(|statement| statement.map_or(Vec::new(), |it| self.touches(it))), location);
        self.push(statements);
    }

    fn push(&mut self, statements: [Option<&Statement>; 2]) {
        self.division.bodies.iter_mut().zip(statements).for_each(|(body, statement)| body.extend(statement.cloned()));
    }

    /// Adds the barrier that the cores need before they make `touches`, which are then pending.
    fn prepare(&mut self, touches: [Vec<Touch>; 2], location: LocId) {
        let each = || touches.iter().enumerate().flat_map(|(core, touches)| touches.iter().map(move |it| (core, it)));
        let crosses = |&(core, touch): &(usize, &Touch)| {
            self.pending.get(&touch.buffer).is_some_and(|both| any_conflict(slice::from_ref(touch), &both[1 - core]))
        };
        self.barrier(each().filter(crosses).map(|(_, touch)| touch.buffer).collect(), location);
        each().for_each(|(core, touch)| self.pending.entry(touch.buffer).or_default()[core].push(touch.clone()));
    }

    fn barrier(&mut self, buffers: BTreeSet<BufferId>, location: LocId) {
        if buffers.is_empty() {
            return;
        }
        let barrier = CoreBarrier::new(buffers.iter().map(|&id| self.function.all_of(id)).collect()).engine(ENGINE);
        self.push([Some(&Statement::Instruction(barrier.into(), location)); 2]);
        self.pending.retain(|buffer, _| !buffers.contains(buffer));
        self.division.handed_over.extend(buffers);
    }

    fn settle(&mut self, location: LocId) {
        self.barrier(self.pending.keys().copied().collect(), location);
    }

    fn control(&mut self, control: &Statement) {
        let location = control.location().expect("control has a location");
        let touched = self.touches(control).into_iter().map(|touch| touch.buffer);
        self.barrier(touched.filter(|buffer| self.pending.contains_key(buffer)).collect(), location);
        let control = &self.with_condition_outside(control);
        let outer = (mem::take(&mut self.division.bodies), mem::take(&mut self.pending));
        let mut copies = [control.clone(), control.clone()];
        for (position, body) in control.bodies().enumerate() {
            // Only the first body of a `while` comes before the condition.
            if position > 0 || !matches!(control, Statement::While { .. }) {
                self.read_condition(control, location);
            }
            self.body(body);
            self.settle(location);
            for (copy, divided) in copies.iter_mut().zip(mem::take(&mut self.division.bodies)) {
                *copy.bodies_mut().nth(position).expect("a copy has the same bodies") = divided;
            }
        }
        (self.division.bodies, self.pending) = outer;
        self.push(copies.each_ref().map(Some));
        self.read_condition(control, location);
    }

    /// A barrier names a loop's condition after the body that allocates it has ended, so the allocation moves out.
    fn with_condition_outside(&mut self, control: &Statement) -> Statement {
        let mut control = control.clone();
        if let Statement::While { before, condition, .. } = &mut control {
            let allocation = Statement::Alloc(condition.buffer);
            self.body(&Vec::from_iter(before.extract_if(.., |statement| *statement == allocation)));
        }
        control
    }

    fn read_condition(&mut self, control: &Statement, location: LocId) {
        if let Statement::While { condition, .. } | Statement::If { condition, .. } = control
            && self.written.contains(&condition.buffer)
        {
            let read = self.spread.effects.read_of(self.function, condition);
            self.prepare([read.clone(), read], location);
        }
    }
}
