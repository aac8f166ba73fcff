//! The DMA engines of one core. Each does its part of the transfers in the order in which they were issued.
//!
//! A collective does not queue among those. While it runs it takes a share of every engine, and transfers have the rest.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Held, SharedHbm, Time};
use crate::cost::Transfer;
use crate::{DgeMode, Queue, Target};

/// The most DMA engines that a target may have.
const MOST_ENGINES: usize = u16::BITS as usize;

/// A [`Transfer`], in the form that is booked.
#[derive(Clone, Debug)]
pub struct DmaDemand<T> {
    /// For how long it holds each DMA engine.
    shares: [T; MOST_ENGINES],
    hbm_bytes: u64,
    queue: Option<Queue>,
    /// From the start of the issue until data can move.
    start: T,
    /// From the last byte until the transfer is done.
    completion: T,
    /// How long it runs, if it is a collective.
    collective: Option<T>,
}

impl<T: Time> From<&Transfer> for DmaDemand<T> {
    fn from(transfer: &Transfer) -> Self {
        let mut shares = [T::default(); MOST_ENGINES];
        for (share, ns) in shares.iter_mut().zip(transfer.shares_ns()) {
            *share = T::from_ns(ns);
        }
        let (start, completion) = (T::from_ns(transfer.issue.start_ns), T::from_ns(transfer.completion_ns));
        let collective = transfer.collective_ns.map(T::from_ns);
        Self { shares, hbm_bytes: transfer.hbm_bytes, queue: transfer.queue, start, completion, collective }
    }
}

impl<T: Time> DmaDemand<T> {
    /// The DMA engines that it queues on, with a bit for each.
    pub fn engines(&self) -> u16 {
        if self.collective.is_some() {
            return 0;
        }
        self.shares.iter().rfold(0, |bits, &share| bits << 1 | u16::from(share > T::default()))
    }

    /// For how long it holds the engine that has most to do for it.
    pub fn longest(&self) -> T {
        self.shares.into_iter().fold(T::default(), T::later)
    }
}

/// When a transfer's data moves, on the DMA engine that ends last.
#[derive(Clone, Copy, Debug)]
pub struct Movement<T, Id> {
    pub begin: T,
    pub end: T,
    /// The transfer that it was queued behind.
    pub behind: Option<Id>,
}

pub struct DmaEngines<T, Id> {
    engines: Vec<Held<T, Id>>,
    /// For each queue, when its last transfer is done.
    queues: Vec<T>,
    /// The longest from the start of an issue until data can move.
    start: T,
    /// The last collective.
    collective: Held<T, Id>,
    squeezes: Squeezes,
}

/// When collectives run, in order, each with the share of a DMA engine that it leaves.
#[derive(Default)]
struct Squeezes(VecDeque<(Range<f64>, f64)>);

impl Squeezes {
    /// When an engine that begins `work` at `begin` has done it.
    fn finish<T: Time>(&self, begin: T, work: T) -> T {
        if self.0.back().is_none_or(|(last, _)| last.end <= begin.ns()) {
            return begin + work;
        }
        let (mut now, mut left) = (begin.ns(), work.ns());
        for (during, spare) in self.0.iter().filter(|(during, _)| during.end > begin.ns()) {
            let before = (during.start - now).max(0.0);
            if left <= before {
                break;
            }
            (now, left) = (now + before, left - before);
            let possible = (during.end - now) * spare;
            if left <= possible {
                left /= spare;
                break;
            }
            (now, left) = (during.end, left - possible);
        }
        T::from_ns(now + left).later(begin + work)
    }
}

impl<T: Time, Id: Copy> DmaEngines<T, Id> {
    pub fn new(target: &Target) -> Self {
        assert!(target.dma.engines as usize <= MOST_ENGINES, "a demand has a share for every DMA engine");
        Self {
            engines: vec![Held::by_nothing(); target.dma.engines as usize],
            queues: Vec::new(),
            start: T::from_ns(
                DgeMode::ALL.map(|mode| target.timing.dma.issue(mode).start_ns).into_iter().fold(0.0, f64::max),
            ),
            collective: Held::by_nothing(),
            squeezes: Squeezes::default(),
        }
    }

    pub fn unqueued_issue(&self, engines: u16) -> T {
        let used = self.engines.iter().enumerate().filter(|(number, _)| engines >> number & 1 == 1);
        let idlest = used.map(|(_, engine)| engine.until).reduce(|a, b| if b < a { b } else { a });
        idlest.unwrap_or_default().later(self.start) - self.start
    }

    pub fn collectives_done(&self) -> T {
        self.collective.until
    }

    /// Queues a transfer. Returns when its data moves, and when it is done.
    pub fn book(
        &mut self,
        transfer: &DmaDemand<T>,
        issued: T,
        id: Id,
        hbm: Option<&mut SharedHbm>,
    ) -> (Movement<T, Id>, T) {
        while self.squeezes.0.pop_front_if(|(during, _)| during.end <= issued.ns()).is_some() {}
        if let Some(length) = transfer.collective {
            let movement = self.book_collective(transfer, length, issued, id, hbm);
            return (movement, movement.end);
        }
        let ready = issued + transfer.start;
        let mut last = Movement { begin: ready, end: ready, behind: None };
        for (engine, share) in serving(&mut self.engines, transfer) {
            let begin = engine.until.later(ready);
            let end = self.squeezes.finish(begin, share);
            if end > last.end {
                let behind = if begin > ready { engine.by } else { None };
                last = Movement { begin, end, behind };
            }
            *engine = Held { until: end, by: Some(id) };
        }

        // If HBM cannot keep up, all the engines are held for as much longer.
        if let Some(hbm) = hbm {
            let alone = last.begin.ns()..last.end.ns();
            let delay = T::from_ns(hbm.book(issued.ns(), alone, transfer.hbm_bytes as f64) - last.end.ns());
            for (engine, _) in serving(&mut self.engines, transfer) {
                engine.until = engine.until + delay;
            }
            last.end = last.end + delay;
        }
        let mut done = last.end + transfer.completion;
        if let Some(queue) = transfer.queue {
            let previous = queue.entry(&mut self.queues);
            done = done.later(*previous);
            *previous = done;
        }
        (last, done)
    }

    fn book_collective(
        &mut self,
        collective: &DmaDemand<T>,
        length: T,
        issued: T,
        id: Id,
        hbm: Option<&mut SharedHbm>,
    ) -> Movement<T, Id> {
        let ready = issued + collective.start;
        let (begin, work) = (ready.later(self.collective.until), collective.longest());
        let behind = if begin > ready { self.collective.by } else { None };
        let mut end = begin + length.later(work);
        if let Some(hbm) = hbm {
            end = end.later(T::from_ns(hbm.book(issued.ns(), begin.ns()..end.ns(), collective.hbm_bytes as f64)));
        }
        self.collective = Held { until: end, by: Some(id) };
        self.squeezes.0.push_back((begin.ns()..end.ns(), 1.0 - work.ns() / (end - begin).ns()));

        // The transfers that are booked already keep their times, so those after them make up for it.
        for engine in self.engines.iter_mut().filter(|engine| engine.until > begin) {
            engine.until = self.squeezes.finish(begin, engine.until - begin);
        }
        Movement { begin, end, behind }
    }
}

/// Each engine that has a share of `transfer`, with that share.
fn serving<'a, T: Time, Id>(
    engines: &'a mut [Held<T, Id>],
    transfer: &DmaDemand<T>,
) -> impl Iterator<Item = (&'a mut Held<T, Id>, T)> {
    engines.iter_mut().zip(transfer.shares).filter(|&(_, share)| share > T::default())
}
