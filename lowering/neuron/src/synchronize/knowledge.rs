//! Chooses the waits of a segment: those of its hazards that no other wait implies.
//!
//! Waiting for an instruction teaches a stream all that the instruction's own stream knew when it started. A vector
//! clock holds that knowledge. It has no entry for a transfer, of which hundreds are in flight. Instead each transfer
//! has *witnesses*: the first instruction of each stream that waited for it, or for a later one of its queue. Whoever
//! knows that a witness has started knows that the transfer is complete.
//!
//! A position stands for its latest run, so the clocks of a loop's first trip hold on every trip.

use std::iter;

use floe_isa::{Engine, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::counters::Counters;
use super::hazards::{self, Trip};
use super::{Edge, Position};
use crate::listing::Node;

pub struct Awaited {
    /// By waiter. The edges of one waiter start with the one that should be met last.
    pub edges: Vec<Edge>,
    /// In order. Once these are complete, everything is.
    pub unfinished: Vec<Position>,
}

pub fn choose_waits(segment: &[Node], counters: &Counters, target: &Target) -> Awaited {
    let length = counters.len() as usize;
    let mut chooser = Chooser {
        counters,
        streams: Default::default(),
        at_start: Vec::with_capacity(length),
        witnesses: vec![NO_WITNESSES; length],
        edges: Vec::new(),
    };
    let mut later = Vec::new();
    hazards::find(segment, counters, target, |trip, waiter, awaited| match trip {
        Trip::First => chooser.first_trip(waiter, awaited),
        Trip::Later => later.extend(awaited.iter().map(|&awaited| Edge { waiter, awaited })),
    });
    if !later.is_empty() {
        chooser.later_trips(later);
    }
    Awaited { unfinished: chooser.unfinished(), edges: chooser.edges }
}

/// A position for each engine.
type Frontier = [Position; Engine::COUNT];

const NO_WITNESSES: Frontier = [Position::MAX; Engine::COUNT];

/// Before which position each stream's instructions have started, and before which they, but for transfers, are done.
#[derive(Clone, Copy, Default)]
struct Clock {
    started: Frontier,
    completed: Frontier,
}

struct Chooser<'a> {
    counters: &'a Counters,
    streams: [Clock; Engine::COUNT],
    /// For each instruction, what its stream knew when it started.
    at_start: Vec<Clock>,
    witnesses: Vec<Frontier>,
    edges: Vec<Edge>,
}

impl Chooser<'_> {
    fn is_complete(&self, position: Position, clock: &Clock) -> bool {
        let counted = &self.counters[position];
        if counted.is_transfer() {
            self.witnesses[position as usize].iter().zip(clock.started).any(|(&witness, started)| witness < started)
        } else {
            position < clock.completed[counted.engine as usize]
        }
    }

    fn learn(&self, position: Position, clock: &mut Clock) {
        let (counted, mut taught) = (&self.counters[position], self.at_start[position as usize]);
        if !counted.is_transfer() {
            taught.completed[counted.engine as usize] = position + 1;
        }
        for engine in 0..Engine::COUNT {
            clock.started[engine] = clock.started[engine].max(taught.started[engine]);
            clock.completed[engine] = clock.completed[engine].max(taught.completed[engine]);
        }
    }

    /// Only a later instruction can imply an earlier one, so `awaited` comes latest first.
    fn first_trip(&mut self, waiter: Position, awaited: &[Position]) {
        let engine = self.counters[waiter].engine as usize;
        let mut clock = self.streams[engine];
        clock.started[engine] = waiter + 1;
        for &awaited in awaited {
            if !self.is_complete(awaited, &clock) {
                self.learn(awaited, &mut clock);
                self.witness(awaited, engine, waiter);
                self.edges.push(Edge { waiter, awaited });
            }
        }
        self.streams[engine] = clock;
        self.at_start.push(clock);
    }

    fn witness(&mut self, awaited: Position, engine: usize, waiter: Position) {
        for proved in iter::successors(Some(awaited), |&position| self.counters[position].predecessor) {
            match &mut self.witnesses[proved as usize][engine] {
                witness @ &mut Position::MAX => *witness = waiter,
                _ => break,
            }
        }
    }

    /// Adds the edges that only later trips have. These need the clocks of instructions that follow their waiters.
    fn later_trips(&mut self, mut edges: Vec<Edge>) {
        edges.sort_unstable_by_key(|edge| (edge.waiter, !edge.awaited));
        edges.dedup();
        // For a loop and a stream: what the stream has so far learnt of the previous trip, and which it has waited for.
        let mut previous_trips: FxHashMap<_, (Clock, FxHashSet<Position>)> = FxHashMap::default();
        for edge in edges {
            let (this_trip, awaited) = (&self.at_start[edge.waiter as usize], &self.counters[edge.awaited]);
            if !edge.is_carried() {
                self.edges.extend((!self.is_complete(edge.awaited, this_trip)).then_some(edge));
                continue;
            }
            let body = self.counters.carrier(edge).positions.clone();
            let overtaken = !awaited.is_transfer() && this_trip.completed[awaited.engine as usize] > body.start;
            let (clock, waited) = previous_trips.entry((body, self.counters[edge.waiter].engine)).or_default();
            if !overtaken && !self.is_complete(edge.awaited, clock) && waited.insert(edge.awaited) {
                self.learn(edge.awaited, clock);
                self.edges.push(edge);
            }
        }
        self.edges.sort_by_key(|edge| edge.waiter);
    }

    /// The last user of each semaphore, unless some stream has waited for it.
    fn unfinished(&self) -> Vec<Position> {
        let last: FxHashMap<u16, Position> =
            (0..self.counters.len()).map(|position| (self.counters[position].semaphore, position)).collect();
        let is_unseen = |&position: &Position| self.witnesses[position as usize] == NO_WITNESSES;
        let mut unfinished: Vec<Position> = last.into_values().filter(is_unseen).collect();
        unfinished.sort_unstable();
        unfinished
    }
}
