//! The DMA engines of one core. Each does its part of the transfers in the order in which they were issued.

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
}

impl<T: Time> From<&Transfer> for DmaDemand<T> {
    fn from(transfer: &Transfer) -> Self {
        let mut shares = [T::default(); MOST_ENGINES];
        for (share, ns) in shares.iter_mut().zip(transfer.shares_ns()) {
            *share = T::from_ns(ns);
        }
        let (start, completion) = (T::from_ns(transfer.issue.start_ns), T::from_ns(transfer.completion_ns));
        Self { shares, hbm_bytes: transfer.hbm_bytes, queue: transfer.queue, start, completion }
    }
}

impl<T: Time> DmaDemand<T> {
    /// The DMA engines that it gives work to, with a bit for each.
    pub fn engines(&self) -> u16 {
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
        }
    }

    pub fn unqueued_issue(&self, engines: u16) -> T {
        let used = self.engines.iter().enumerate().filter(|(number, _)| engines >> number & 1 == 1);
        let idlest = used.map(|(_, engine)| engine.until).reduce(|a, b| if b < a { b } else { a });
        idlest.unwrap_or_default().later(self.start) - self.start
    }

    /// Queues a transfer. Returns when its data moves, and when it is done.
    pub fn book(
        &mut self,
        transfer: &DmaDemand<T>,
        issued: T,
        id: Id,
        hbm: Option<&mut SharedHbm>,
    ) -> (Movement<T, Id>, T) {
        let ready = issued + transfer.start;
        let mut last = Movement { begin: ready, end: ready, behind: None };
        for (engine, share) in self.serving(transfer) {
            let begin = engine.until.later(ready);
            if begin + share > last.end {
                let behind = if begin > ready { engine.by } else { None };
                last = Movement { begin, end: begin + share, behind };
            }
            *engine = Held { until: begin + share, by: Some(id) };
        }

        // If HBM cannot keep up, all the engines are held for as much longer.
        if let Some(hbm) = hbm {
            let alone = last.begin.ns()..last.end.ns();
            let delay = T::from_ns(hbm.book(issued.ns(), alone, transfer.hbm_bytes as f64) - last.end.ns());
            for (engine, _) in self.serving(transfer) {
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

    /// Each engine that has a share of `transfer`, with that share.
    fn serving(&mut self, transfer: &DmaDemand<T>) -> impl Iterator<Item = (&mut Held<T, Id>, T)> {
        self.engines.iter_mut().zip(transfer.shares).filter(|&(_, share)| share > T::default())
    }
}
