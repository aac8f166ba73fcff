//! Finds when each transfer was done, and when its data moved.
//!
//! A trace does not say which semaphore a static transfer has. But each queue has a set of its own, and completes in
//! order. So a set is taken to belong to the queue that has waited longest when it first counts a whole transfer.

use std::collections::{BTreeMap, HashMap, VecDeque};

use floe_isa::contention::Movement;
use floe_isa::{Engine, Target};
use floe_simulator::{Span, SpanId};

use crate::causes::Completions;
use crate::records::Records;

/// The semaphores below this count the engines' instructions, or are the runtime's.
const FIRST_SEMAPHORE: u8 = 8;
const SEMAPHORES_IN_A_SET: u8 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueName {
    pub engine: Engine,
    /// The address that starts a static transfer.
    pub doorbell: [u8; 8],
}

pub struct Trigger {
    /// A position among its core's spans.
    pub span: usize,
    pub queue: QueueName,
}

/// `first` is the id of the first of `spans`.
pub fn complete(
    spans: &mut [Span],
    triggers: &[Trigger],
    records: &Records,
    target: &Target,
    first: SpanId,
) -> Completions {
    let mut unclaimed: BTreeMap<QueueName, VecDeque<usize>> = BTreeMap::new();
    triggers.iter().for_each(|trigger| unclaimed.entry(trigger.queue).or_default().push_back(trigger.span));
    let mut unclaimed: Vec<_> = unclaimed.into_values().collect();
    unclaimed.sort_by_key(|queue| queue.front().copied());
    let (mut unclaimed, mut queues) = (unclaimed.into_iter(), HashMap::new());

    let (starts, ends) = (sorted(records, |packet| packet.start), sorted(records, |packet| packet.end));
    let (mut completions, mut previous) = (Completions::new(), None::<(usize, f64)>);
    let is_whole = |value: u32| value > 0 && value.is_multiple_of(target.dma.engines);
    for count in records.counts.iter().filter(|count| count.semaphore >= FIRST_SEMAPHORE && is_whole(count.value)) {
        let set = (count.semaphore - FIRST_SEMAPHORE) / SEMAPHORES_IN_A_SET;
        let queue = queues.entry(set).or_insert_with(|| unclaimed.next().unwrap_or_default());
        let Some(index) = queue.pop_front_if(|index| spans[*index].start < count.time) else { continue };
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
