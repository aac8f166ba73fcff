//! What is due to happen, soonest first. Events at the same time come in the order in which they were scheduled.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use floe_executable::Update;
use floe_isa::Engine;

use crate::timeline::{Cause, SpanId};

pub enum Event {
    /// A stream may try to start its next instruction.
    Ready { core: usize, engine: Engine, cause: Cause },
    /// An update becomes visible to the streams that wait for it.
    Update { core: usize, update: Update, by: SpanId },
}

#[derive(Default)]
pub struct Events {
    heap: BinaryHeap<Entry>,
    scheduled: u64,
}

impl Events {
    pub fn push(&mut self, time: f64, event: Event) {
        self.heap.push(Entry { time, turn: self.scheduled, event });
        self.scheduled += 1;
    }

    pub fn pop(&mut self) -> Option<(f64, Event)> {
        self.heap.pop().map(|entry| (entry.time, entry.event))
    }
}

struct Entry {
    time: f64,
    turn: u64,
    event: Event,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        other.time.total_cmp(&self.time).then(other.turn.cmp(&self.turn))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.turn == other.turn
    }
}

impl Eq for Entry {}
