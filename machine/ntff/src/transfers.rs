//! Finds when each transfer was done, and when its data moved.
//!
//! A trace does not say which semaphore a static transfer has. But each queue has a set of its own, and completes in
//! order. So the sets are taken to begin counting in the order in which their queues were first used.

use std::collections::{HashMap, VecDeque};

use floe_isa::contention::Movement;
use floe_isa::{Engine, Target};
use floe_simulator::{Span, SpanId};

use crate::causes::Completions;
use crate::records::Records;

/// The semaphores below this count the engines' instructions, or are the runtime's.
const FIRST_SEMAPHORE: u8 = 8;
const SEMAPHORES_IN_A_SET: u8 = 16;

/// How a transfer's completion is told from the others'.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Signal {
    Semaphore(u8),
    /// It has some semaphore of the queue that a write to this address starts.
    OfQueue {
        engine: Engine,
        doorbell: [u8; 8],
    },
}

pub struct Trigger {
    /// A position among its core's spans.
    pub span: usize,
    pub signal: Signal,
}

/// `first` is the id of the first of `spans`.
pub fn complete(
    spans: &mut [Span],
    triggers: &[Trigger],
    records: &Records,
    target: &Target,
    first: SpanId,
) -> Completions {
    let (mut in_flight, mut queues) = (HashMap::<Signal, VecDeque<usize>>::new(), VecDeque::new());
    for &Trigger { span, signal } in triggers {
        if matches!(signal, Signal::OfQueue { .. }) && !in_flight.contains_key(&signal) {
            queues.push_back(signal);
        }
        in_flight.entry(signal).or_default().push_back(span);
    }
    let mut owners = HashMap::new();

    let (starts, ends) = (sorted(records, |packet| packet.start), sorted(records, |packet| packet.end));
    let (mut completions, mut previous) = (Completions::new(), None::<(usize, f64)>);
    for count in records.counts.iter().filter(|count| count.semaphore >= FIRST_SEMAPHORE && count.value > 0) {
        let (own, set) =
            (Signal::Semaphore(count.semaphore), (count.semaphore - FIRST_SEMAPHORE) / SEMAPHORES_IN_A_SET);
        let signal = if in_flight.contains_key(&own) {
            Some(own)
        } else {
            *owners.entry(set).or_insert_with(|| queues.pop_front())
        };
        let is_whole = count.value.is_multiple_of(target.dma.engines);
        let Some(waiting) = signal.and_then(|signal| in_flight.get_mut(&signal)).filter(|_| is_whole) else { continue };
        let Some(index) = waiting.pop_front() else { continue };
        let span = &mut spans[index];
        span.done = count.time.max(span.free());
        completions.entry(count.semaphore.into()).or_default().push((count.value, index));

        let last_end = ends[..ends.partition_point(|&end| end <= count.time)].last();
        let end = last_end.map_or(span.start, |end| end.max(span.start));
        let ready = starts.get(starts.partition_point(|&start| start < span.start)).map_or(end, |start| start.min(end));
        let ahead = previous.filter(|&(other, until)| other < index && until > ready);
        let begin = ahead.map_or(ready, |(_, until)| until.min(end));
        span.movement = Some(Movement { begin, end, behind: ahead.map(|(other, _)| first + other as SpanId) });
        previous = Some((index, end));
    }
    completions
}

fn sorted(records: &Records, time: impl Fn(&crate::records::Packet) -> f64) -> Vec<f64> {
    let mut times: Vec<_> = records.packets.iter().map(time).collect();
    times.sort_by(f64::total_cmp);
    times
}
