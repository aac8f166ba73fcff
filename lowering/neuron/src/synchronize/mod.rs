//! Adds the waits and updates that keep every conflicting pair of instructions in the order of the listing.
//!
//! A *segment* is a run of instructions and `For` loops, so that how often each instruction runs is known. Within one:
//!
//! - Every instruction counts on a semaphore whose users complete in order ([`counters`]). So "this instruction is
//!   done" is a threshold, and inside loops that threshold is linear in their indices.
//! - [`hazards`] finds what each instruction must follow, and [`knowledge`] drops whatever other waits already imply.
//!
//! Every wait is for something earlier in the listing, so there is no deadlock.
//!
//! Where data or a caller decides what runs next, a segment ends with a barrier. All work completes, the streams meet,
//! they zero the semaphores and load any condition, and they meet again. So each segment starts from nothing.

mod counters;
mod hazards;
mod knowledge;

use std::mem;

use floe_executable::{Change, Update};
use floe_isa::{Engine, RegisterLoad, Target};
use floe_mlir::LocId;

use self::counters::{BARRIER, Counters};
use crate::listing::{Listing, Node, Place, Refusal, Run, for_each_run_mut};

pub fn synchronize(listing: &mut Listing, target: &Target) -> Result<(), Refusal> {
    let scope = Scope { target, depth: 0 };
    body(&mut listing.entry, Ending::Program, scope)?;
    listing.routines.iter_mut().try_for_each(|routine| body(&mut routine.body, Ending::Barrier, scope))
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    target: &'a Target,
    /// How many `For` loops lie around, and outside any segment.
    depth: usize,
}

/// What follows a segment.
#[derive(Clone, Copy)]
enum Ending<'a> {
    Program,
    Barrier,
    Branch(&'a Place, LocId),
}

fn body(nodes: &mut Vec<Node>, ending: Ending, scope: Scope) -> Result<(), Refusal> {
    let mut segment = Vec::new();
    for mut node in mem::take(nodes) {
        if node.is_static() {
            segment.push(node);
            continue;
        }
        let ending = match &node {
            Node::If { condition, location, .. } => Ending::Branch(condition, *location),
            _ => Ending::Barrier,
        };
        append_segment(nodes, mem::take(&mut segment), ending, scope)?;
        if let Node::While { before, condition, body: repeated, location } = &mut node {
            body(before, Ending::Branch(condition, *location), scope)?;
            body(repeated, Ending::Barrier, scope)?;
        } else {
            let scope = Scope { depth: scope.depth + usize::from(matches!(node, Node::For { .. })), ..scope };
            node.bodies_mut().try_for_each(|nested| body(nested, Ending::Barrier, scope))?;
        }
        nodes.push(node);
    }
    append_segment(nodes, segment, ending, scope)
}

fn append_segment(nodes: &mut Vec<Node>, segment: Vec<Node>, ending: Ending, scope: Scope) -> Result<(), Refusal> {
    let last = segment.last().map(Node::location);
    let used = last.map_or(Ok(Vec::new()), |location| append_synchronized(nodes, segment, location, scope))?;
    let location = match (ending, last) {
        (Ending::Branch(_, location), _) | (Ending::Barrier, Some(location)) => location,
        (Ending::Program, _) | (Ending::Barrier, None) => return Ok(()),
    };
    if !used.is_empty() {
        nodes.push(Node::Meet { semaphore: BARRIER, location });
    }
    for (semaphore, engine) in used.into_iter().zip(Engine::ALL.into_iter().cycle()) {
        let update = Some(Update { semaphore, change: Change::Set, value: 0 });
        nodes.push(Run { update, ..Run::idle(engine, location) }.into());
    }
    // Between the two meetings, no stream can change the word while another has yet to load it.
    if let Ending::Branch(condition, _) = ending {
        let load = RegisterLoad::new(floe_walrus::condition_register(scope.target), condition.clone());
        nodes.extend(Engine::ALL.map(|engine| Run::new(load.clone().engine(engine), location).into()));
    }
    nodes.push(Node::Meet { semaphore: BARRIER, location });
    Ok(())
}

/// Appends `segment`, and then waits for all its work. Returns the semaphores that it has counted on.
fn append_synchronized(
    nodes: &mut Vec<Node>,
    mut segment: Vec<Node>,
    location: LocId,
    scope: Scope,
) -> Result<Vec<u16>, Refusal> {
    let mut counters = Counters::of(&segment, scope)?;
    let awaited = knowledge::choose_waits(&segment, &counters, scope.target);
    for (engine, update) in counters.make_room_for(&awaited.edges) {
        nodes.push(Run { update: Some(update), ..Run::idle(engine, location) }.into());
    }
    let (mut edges, mut position) = (awaited.edges.iter().peekable(), 0);
    for_each_run_mut(&mut segment, &mut |run| {
        while let Some(&edge) = edges.next_if(|edge| edge.waiter == position) {
            run.waits.push(counters.wait(edge));
        }
        run.update = Some(counters.update(position));
        position += 1;
    });
    nodes.append(&mut segment);

    for engine in Engine::ALL {
        let own = awaited.unfinished.iter().rev().filter(|&&awaited| counters[awaited].engine == engine);
        let waits: Vec<_> = own.map(|&awaited| counters.wait(Edge { waiter: position, awaited })).collect();
        if !waits.is_empty() {
            nodes.push(Run { waits, ..Run::idle(engine, location) }.into());
        }
    }
    Ok(counters.semaphores_used())
}

/// An instruction's place in its segment, counted in the order in which they are written.
type Position = u32;

/// Each time that `waiter` runs, the latest earlier run of `awaited` must be complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Edge {
    waiter: Position,
    awaited: Position,
}

impl Edge {
    /// Whether it reaches into the previous trip of a loop.
    fn is_carried(self) -> bool {
        self.awaited >= self.waiter
    }
}
