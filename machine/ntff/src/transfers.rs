//! Finds when each transfer was done, and when its data moved.
//!
//! A trace does not say which semaphore a static transfer has. But each queue has a set of its own, and completes in
//! order, so a set belongs to a queue whose transfers it could be counting. A busy device also loses some records of
//! counts. A transfer whose end is not known for either reason is *untimed*, and is given no movement.

use std::collections::HashMap;

use floe_isa::contention::Movement;
use floe_isa::{Engine, Target};
use floe_simulator::{Span, SpanId};
use itertools::Itertools;

use crate::causes::Completions;
use crate::records::{Count, Packet, Records};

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

/// A semaphore's reaching the count of one more transfer.
#[derive(Clone, Copy)]
struct Completion {
    semaphore: u8,
    count: u32,
    time: f64,
    /// Otherwise that record was lost, and `time` is that of a later one.
    is_recorded: bool,
}

/// `first` is the id of the first of `spans`. Also returns the ids of the untimed transfers, in order.
pub fn complete(
    spans: &mut [Span],
    triggers: &[Trigger],
    records: &Records,
    target: &Target,
    first: SpanId,
) -> (Completions, Vec<SpanId>) {
    let mut pairs = pair(spans, triggers, &completions(records, target.dma.engines, triggers.len()));
    pairs.sort_by(|(_, a), (_, b)| a.time.total_cmp(&b.time));

    let (starts, ends) = (sorted(records, |packet| packet.start), sorted(records, |packet| packet.end));
    let (mut completions, mut previous) = (Completions::new(), None::<(usize, f64)>);
    for (index, Completion { semaphore, count, time, .. }) in pairs.into_iter().filter(|(_, it)| it.is_recorded) {
        let span = &mut spans[index];
        span.done = time.max(span.free());
        completions.entry(semaphore.into()).or_default().push((count, index));

        let last_end = ends[..ends.partition_point(|&end| end <= time)].last();
        let end = last_end.map_or(span.start, |end| end.max(span.start));
        let ready = starts.get(starts.partition_point(|&start| start < span.start)).map_or(end, |start| start.min(end));
        let ahead = previous.filter(|&(other, until)| other < index && until > ready);
        let begin = ahead.map_or(ready, |(_, until)| until.min(end));
        span.movement = Some(Movement { begin, end, behind: ahead.map(|(other, _)| first + other as SpanId) });
        previous = Some((index, end));
    }
    let untimed = triggers.iter().filter(|trigger| spans[trigger.span].movement.is_none());
    (completions, untimed.map(|trigger| first + trigger.span as SpanId).collect())
}

/// In the order of their times. A semaphore counts `each` for a transfer, and no more than `most` transfers.
fn completions(records: &Records, each: u32, most: usize) -> Vec<Completion> {
    let (mut found, mut counted, mut in_all) = (Vec::new(), [0; 256], [0; 256]);
    for &Count { time, semaphore, value } in records.counts.iter().filter(|it| it.semaphore >= FIRST_SEMAPHORE) {
        let (before, room) = (&mut counted[usize::from(semaphore)], &mut in_all[usize::from(semaphore)]);
        for count in (*before..value / each).map(|done| (done + 1) * each).take(most - *room) {
            found.push(Completion { semaphore, count, time, is_recorded: count == value });
            *room += 1;
        }
        *before = value / each;
    }
    found
}

/// The position of each transfer's span, with its completion.
fn pair(spans: &[Span], triggers: &[Trigger], completions: &[Completion]) -> Vec<(usize, Completion)> {
    let started = triggers.iter().map(|trigger| (trigger.signal, trigger.span)).into_group_map();
    let (mut own, mut sets) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for &completion in completions {
        let signal = Signal::Semaphore(completion.semaphore);
        let set = (completion.semaphore - FIRST_SEMAPHORE) / SEMAPHORES_IN_A_SET;
        let group =
            if started.contains_key(&signal) { own.entry(signal).or_default() } else { sets.entry(set).or_default() };
        group.push(completion);
    }
    let mut queues: Vec<_> = started.iter().filter(|(it, _)| matches!(it, Signal::OfQueue { .. })).collect();
    queues.sort_by_key(|(_, transfers)| transfers[0]);

    let mut matched: Vec<_> = own.into_iter().map(|(signal, counts)| (&started[&signal], counts)).collect();
    for (_, counts) in sets.into_iter().sorted_by(|(p, a), (q, b)| a[0].time.total_cmp(&b[0].time).then(p.cmp(q))) {
        let could_be = |transfers: &[usize]| {
            transfers.len() == counts.len()
                && transfers.iter().zip(&counts).all(|(&it, count)| spans[it].start <= count.time)
        };
        if let Some(position) = queues.iter().position(|(_, transfers)| could_be(transfers)) {
            matched.push((queues.remove(position).1, counts));
        }
    }
    matched.sort_by_key(|(transfers, _)| transfers[0]);
    matched.into_iter().flat_map(|(transfers, counts)| transfers.iter().copied().zip(counts)).collect()
}

fn sorted(records: &Records, time: impl Fn(&Packet) -> f64) -> Vec<f64> {
    let mut times: Vec<_> = records.packets.iter().map(time).collect();
    times.sort_by(f64::total_cmp);
    times
}
