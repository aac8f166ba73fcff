//! Deals the statements of one function out to the cores, with a barrier wherever one core needs another.
//!
//! Each core has *pending* touches: those since the last barrier that named their buffer. A statement that conflicts
//! with a pending touch of another core gets a barrier on that buffer first. So two kernels that are cut alike need
//! none between them. Control starts with nothing pending on its buffers, and each of its bodies ends so, which makes one division
//! right for every trip and every branch.
//!
//! Every core triggers a collective once its own part of the sources is written, and the collective waits for them all.
//! So it needs no barrier on either side.

use std::collections::{BTreeMap, BTreeSet};
use std::{iter, mem, slice};

use floe_isa::{Collective, CoreBarrier, Engine, Space};
use floe_mlir::LocId;
use floe_walrus::model::{Access, BufferId, Function, Statement, walk};
use itertools::Itertools;

use super::Spread;
use super::pieces::pieces;
use crate::touches::{Touch, any_conflict, calls};

/// A barrier holds up its engine's stream, and this one has the least else to do.
const ENGINE: Engine = Engine::GpSimd;

pub struct Division {
    /// For each core.
    pub bodies: Vec<Vec<Statement>>,
    /// The buffers that pass from one core to another.
    pub handed_over: BTreeSet<BufferId>,
}

pub(super) fn divide(function: &Function, spread: &Spread) -> Division {
    let touches = spread.effects.touches(function, &function.body);
    let mut divider = Divider {
        function,
        spread,
        written: touches.iter().filter(|touch| touch.writes).map(|touch| touch.buffer).collect(),
        is_shared: !spread.lockstep && spread.reaches_further_core(&function.body),
        pending: BTreeMap::new(),
        latest: Latest::default(),
        division: Division { bodies: vec![Vec::new(); spread.cores], handed_over: BTreeSet::new() },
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
    /// Whether every core triggers its collectives. That takes work for them all, and NKI has no way to say it.
    is_shared: bool,
    /// Each touch with the core that makes it.
    pending: BTreeMap<BufferId, Vec<(usize, Touch)>>,
    latest: Latest,
    division: Division,
}

/// The kernel that has just been dealt out, if nothing has come since.
#[derive(Default)]
struct Latest {
    parts: Vec<Statement>,
    /// The buffers that it touches, and for each whether no earlier touch is pending.
    touched: BTreeMap<BufferId, bool>,
}

impl Divider<'_> {
    fn body(&mut self, mut body: &[Statement]) {
        while let Some((statement, rest)) = body.split_first() {
            body = rest;
            match statement {
                &Statement::Alloc(id) => {
                    let cores = if self.function[id].space == Space::Hbm { self.spread.cores } else { 1 };
                    self.division.bodies[..cores].iter_mut().for_each(|body| body.push(statement.clone()));
                }
                Statement::Call { callee, arguments, location } if self.spread.copies.contains_key(callee.as_str()) => {
                    let call = |callee| Statement::Call { callee, arguments: arguments.clone(), location: *location };
                    let touches = self.touches(statement);
                    self.division.handed_over.extend(touches.iter().map(|touch| touch.buffer));
                    self.prepare(&vec![touches; self.spread.cores], *location);
                    self.push(self.spread.copies[callee.as_str()].iter().cloned().map(call));
                }
                Statement::Instruction(instruction, location)
                    if let Some(collective) = instruction.collective()
                        && self.is_shared
                        && self.function[collective.srcs[0].buffer].space == Space::Hbm =>
                {
                    self.collective(collective, *location)
                }
                _ if self.spread.includes(self.function, statement) => self.control(statement),
                _ => {
                    // One barrier comes before all the parts of a kernel, so that none waits for another.
                    let (mut parts, mut touched) = (vec![statement], self.touches(statement));
                    while let Some((next, rest)) = body.split_first()
                        && self.core_of(next) > self.core_of(parts[parts.len() - 1])
                        && !any_conflict(&touched, &self.touches(next))
                    {
                        touched.extend(self.touches(next));
                        parts.push(next);
                        body = rest;
                    }
                    self.side_by_side(&parts);
                }
            }
        }
    }

    fn core_of(&self, statement: &Statement) -> usize {
        if let Statement::Call { callee, .. } = statement {
            self.spread.effects.function(callee).core.into()
        } else {
            0
        }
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

    /// No two of `parts` are for the same core.
    fn side_by_side(&mut self, parts: &[&Statement]) {
        let mut touches = vec![Vec::new(); self.spread.cores];
        parts.iter().for_each(|part| touches[self.core_of(part)] = self.touches(part));
        self.prepare(&touches, parts[0].location().unwrap_or(self.function.location));
        for &part in parts {
            let core = self.core_of(part);
            self.division.bodies[core].push(part.clone());
        }
        let own = touches.iter().flatten().map(|touch| touch.buffer).counts();
        let touched = own.into_iter().map(|(buffer, count)| (buffer, self.pending[&buffer].len() == count)).collect();
        self.latest = Latest { parts: parts.iter().map(|&part| part.clone()).collect(), touched };
    }

    fn collective(&mut self, collective: Collective<Access>, location: LocId) {
        let buffers = |operands: &[Access]| Vec::from_iter(operands.iter().map(|operand| operand.buffer));
        let statement = Statement::Instruction(Collective { all_cores: true, ..collective }.into(), location);
        let overwrites = |touch: &Touch| {
            touch.writes
                && self.pending.get(&touch.buffer).is_some_and(|all| all.iter().any(|it| touch.conflicts_with(&it.1)))
        };
        self.barrier(
            self.touches(&statement).into_iter().filter(overwrites).map(|touch| touch.buffer).collect(),
            location,
        );
        self.division.handed_over.extend([collective.dsts, collective.srcs].into_iter().flat_map(buffers));
        self.push(iter::repeat(statement));
    }

    /// Gives each core the next of `statements`.
    fn push(&mut self, statements: impl IntoIterator<Item = Statement>) {
        self.latest = Latest::default();
        self.division.bodies.iter_mut().zip(statements).for_each(|(body, statement)| body.push(statement));
    }

    fn take_bodies(&mut self) -> Vec<Vec<Statement>> {
        self.latest = Latest::default();
        self.division.bodies.iter_mut().map(mem::take).collect()
    }

    /// Adds the barrier that the cores need before each makes its `touches`, which are then pending.
    fn prepare(&mut self, touches: &[Vec<Touch>], location: LocId) {
        let each = || touches.iter().enumerate().flat_map(|(core, touches)| touches.iter().map(move |it| (core, it)));
        let crosses = |&(core, touch): &(usize, &Touch)| {
            let mut earlier = self.pending.get(&touch.buffer).into_iter().flatten();
            earlier.any(|(other, pending)| *other != core && touch.conflicts_with(pending))
        };
        self.barrier(each().filter(crosses).map(|(_, touch)| touch.buffer).collect(), location);
        self.latest = Latest::default();
        each().for_each(|(core, touch)| self.pending.entry(touch.buffer).or_default().push((core, touch.clone())));
    }

    fn barrier(&mut self, buffers: BTreeSet<BufferId>, location: LocId) {
        if buffers.is_empty() {
            return;
        }
        let whole = || vec![buffers.iter().map(|&id| self.function.all_of(id)).collect()];
        for ranges in self.in_pieces(&buffers).unwrap_or_else(whole) {
            self.push(iter::repeat(Statement::Instruction(CoreBarrier::new(ranges).engine(ENGINE).into(), location)));
        }
        self.pending.retain(|buffer, _| !buffers.contains(buffer));
        self.division.handed_over.extend(buffers);
    }

    /// The ranges of each piece of a barrier on `buffers`, if the latest kernel alone has written one of them.
    fn in_pieces(&self, buffers: &BTreeSet<BufferId>) -> Option<Vec<Vec<Access>>> {
        let Latest { parts, touched } = &self.latest;
        if self.spread.lockstep || !parts.iter().all(|part| matches!(part, Statement::Call { .. })) {
            return None;
        }
        let tensor = *buffers.iter().find(|buffer| touched.get(buffer) == Some(&true))?;
        let calls =
            calls(parts).into_iter().map(|(callee, arguments)| (self.spread.effects.function(callee), arguments));
        let mut pieces = pieces(tensor, calls)?;
        for &other in buffers.iter().filter(|&&other| other != tensor) {
            let piece = if touched.contains_key(&other) { pieces.last_mut() } else { pieces.first_mut() };
            piece?.push(self.function.all_of(other));
        }
        Some(pieces)
    }

    fn settle(&mut self, location: LocId) {
        self.barrier(self.pending.keys().copied().collect(), location);
    }

    fn control(&mut self, control: &Statement) {
        let location = control.location().expect("control has a location");
        let touched = self.touches(control).into_iter().map(|touch| touch.buffer);
        self.barrier(touched.filter(|buffer| self.pending.contains_key(buffer)).collect(), location);
        let control = &self.with_condition_outside(control);
        let outer = (self.take_bodies(), mem::take(&mut self.pending));
        let mut copies = vec![control.clone(); self.spread.cores];
        for (position, body) in control.bodies().enumerate() {
            // Only the first body of a `while` comes before the condition.
            if position > 0 || !matches!(control, Statement::While { .. }) {
                self.read_condition(control, location);
            }
            self.body(body);
            self.forget_private(body);
            self.settle(location);
            for (copy, divided) in copies.iter_mut().zip(self.take_bodies()) {
                *copy.bodies_mut().nth(position).expect("a copy has the same bodies") = divided;
            }
        }
        (self.division.bodies, self.pending) = outer;
        self.push(copies);
        self.read_condition(control, location);
    }

    /// Each core has its own copy of a temporary that `body` allocates and never hands over.
    fn forget_private(&mut self, body: &[Statement]) {
        for statement in body {
            if let Statement::Alloc(id) = statement
                && self.function[*id].address.is_none()
                && !self.division.handed_over.contains(id)
            {
                self.pending.remove(id);
            }
        }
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
            self.prepare(&vec![read; self.spread.cores], location);
        }
    }
}
