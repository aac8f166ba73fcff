//! What is due to happen, soonest first. Events at the same time come in the order in which they were scheduled.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

pub struct Agenda<E> {
    heap: BinaryHeap<Entry<E>>,
    scheduled: u64,
}

impl<E> Default for Agenda<E> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), scheduled: 0 }
    }
}

impl<E> Agenda<E> {
    pub fn push(&mut self, time: f64, event: E) {
        self.heap.push(Entry { time, turn: self.scheduled, event });
        self.scheduled += 1;
    }

    pub fn pop(&mut self) -> Option<(f64, E)> {
        self.heap.pop().map(|entry| (entry.time, entry.event))
    }

    /// The next event, if it is due at `now` or earlier.
    pub fn pop_due(&mut self, now: f64) -> Option<E> {
        self.heap.peek().filter(|entry| entry.time <= now)?;
        self.pop().map(|(_, event)| event)
    }
}

struct Entry<E> {
    time: f64,
    turn: u64,
    event: E,
}

impl<E> Ord for Entry<E> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.time.total_cmp(&self.time).then(other.turn.cmp(&self.turn))
    }
}

impl<E> PartialOrd for Entry<E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<E> PartialEq for Entry<E> {
    fn eq(&self, other: &Self) -> bool {
        self.turn == other.turn
    }
}

impl<E> Eq for Entry<E> {}
