//! What instructions compete for, and who then waits. [`cost`](crate::cost) has what one takes alone.
//!
//! An instruction starts once its engine and its [`Paths`] are free, and holds them while it is busy. It is done a
//! little later, but never before an earlier instruction of its engine. A transfer is the exception: it holds its
//! issuer only while it is issued, and is done when the DMA engines and HBM are.
//!
//! A sequencer runs ahead of its engine. While that is busy, it can pass a wait and load the next weights.
//!
//! The simulator and the schedulers book each instruction on a [`Core`]. The planner has no order to book in, so it
//! adds the same demands up, in a [`PathLoad`] and by [`hbm_ns`].

mod dma;
mod hbm;
mod paths;
mod throttle;

use std::ops::{Add, Sub};

use self::dma::DmaEngines;
pub use self::dma::{DmaDemand, Movement};
pub use self::hbm::{SharedHbm, hbm_ns};
pub use self::paths::{PathLoad, Paths, Ports};
use self::throttle::Governor;
use crate::cost::{ArrayWork, Cost, Stage};
use crate::{Engine, Target};

/// The simulator counts nanoseconds in `f64`. A scheduler counts picoseconds in `u64`, which it can sort and compare
/// exactly.
pub trait Time: Copy + Default + PartialOrd + Add<Output = Self> + Sub<Output = Self> {
    fn from_ns(ns: f64) -> Self;
    fn ns(self) -> f64;

    fn later(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
}

impl Time for f64 {
    fn from_ns(ns: f64) -> Self {
        ns
    }

    fn ns(self) -> f64 {
        self
    }
}

impl Time for u64 {
    fn from_ns(ns: f64) -> Self {
        (ns * 1000.0) as u64
    }

    fn ns(self) -> f64 {
        self as f64 / 1000.0
    }
}

/// A [`Cost`], in the form that is booked.
#[derive(Clone, Debug)]
pub struct Demand<T> {
    pub engine: Engine,
    pub busy: T,
    pub tail: T,
    pub array: Option<ArrayWork<T>>,
    pub runs_ahead: bool,
    pub transfer: Option<DmaDemand<T>>,
}

impl<T: Time> From<&Cost> for Demand<T> {
    fn from(cost: &Cost) -> Self {
        Self {
            engine: cost.engine,
            busy: T::from_ns(cost.busy),
            tail: T::from_ns(cost.tail),
            array: cost.array.map(|work| ArrayWork { load: work.load.in_units(), passes: work.passes.in_units() }),
            runs_ahead: cost.runs_ahead,
            transfer: cost.transfer.as_ref().map(DmaDemand::from),
        }
    }
}

/// When a resource is next free, and what holds it until then. `Id` is the caller's name for an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Held<T, Id> {
    pub until: T,
    pub by: Option<Id>,
}

impl<T: Time, Id> Held<T, Id> {
    fn by_nothing() -> Self {
        Self { until: T::default(), by: None }
    }
}

/// What became of a [`Demand`].
pub struct Booking<T, Id> {
    /// For how long it holds its engine.
    pub busy: T,
    /// When its results are in memory.
    pub done: T,
    pub movement: Option<Movement<T, Id>>,
}

/// What the engines of one core share. When an engine itself is free is for the caller to follow.
pub struct Core<T, Id> {
    /// When each engine's last instruction was done, transfers apart.
    done: [T; Engine::COUNT],
    leads: [Lead<T>; Engine::COUNT],
    governor: Option<Governor>,
    paths: Vec<Held<T, Id>>,
    dma: DmaEngines<T, Id>,
}

/// How far a sequencer is ahead of its engine.
#[derive(Clone, Copy, Default)]
struct Lead<T> {
    sequencer_free: T,
    engine_free: T,
}

impl<T: Time, Id: Copy> Core<T, Id> {
    pub fn new(target: &Target) -> Self {
        Self {
            done: [T::default(); Engine::COUNT],
            leads: [Lead::default(); Engine::COUNT],
            governor: target.timing.array.throttle.map(Governor::new),
            paths: vec![Held::by_nothing(); Paths::count(target)],
            dma: DmaEngines::new(target),
        }
    }

    /// The one of `paths` that is held for longest.
    pub fn last_held(&self, paths: Paths) -> Held<T, Id> {
        let mut last = Held::by_nothing();
        for path in paths.numbers() {
            if self.paths[path].until > last.until {
                last = self.paths[path];
            }
        }
        last
    }

    /// The earliest issue of a transfer whose data would not have to queue on all of `engines`, which has a bit for
    /// each DMA engine.
    pub fn unqueued_issue(&self, engines: u16) -> T {
        self.dma.unqueued_issue(engines)
    }

    /// When the collectives that have been booked are done.
    pub fn collectives_done(&self) -> T {
        self.dma.collectives_done()
    }

    /// Starts an instruction at `start`, by when its engine and its `paths` must be free. Transfers must be booked in
    /// the order of their starts. `hbm` is for a core that has a neighbour.
    pub fn book(
        &mut self,
        demand: &Demand<T>,
        paths: Paths,
        start: T,
        id: Id,
        hbm: Option<&mut SharedHbm>,
    ) -> Booking<T, Id> {
        let busy = self.hold_engine(demand, start);
        for path in paths.numbers() {
            self.paths[path] = Held { until: start + busy, by: Some(id) };
        }

        if let Some(transfer) = &demand.transfer {
            let (movement, done) = self.dma.book(transfer, start, id, hbm);
            return Booking { busy, done, movement: Some(movement) };
        }
        let done = &mut self.done[demand.engine as usize];
        *done = done.later(start + busy + demand.tail);
        Booking { busy, done: *done, movement: None }
    }

    /// Returns how long after `start` the engine is free again.
    fn hold_engine(&mut self, demand: &Demand<T>, start: T) -> T {
        let lead = self.leads[demand.engine as usize];
        // A stream that has had to wait has lost its lead.
        let fetched = if start > lead.engine_free { start } else { lead.sequencer_free };
        let (sequencer_free, end) = match demand.array {
            Some(ArrayWork { load, passes }) => {
                let loaded = fetched + self.in_array(load, start).0;
                let begin = loaded.later(start);
                let (passing, active_ns) = self.in_array(passes, begin);
                if let Some(governor) = self.governor.as_mut().filter(|_| active_ns > 0.0) {
                    governor.record(begin.ns(), active_ns);
                }
                // The second set of weights is free once the passes have begun.
                (if active_ns > 0.0 { begin } else { loaded }, begin + passing)
            }
            None if demand.runs_ahead => (fetched + demand.busy, start.later(fetched + demand.busy)),
            // Only a computation leaves its sequencer free.
            None if demand.tail > T::default() => (start, start + demand.busy),
            None => (start + demand.busy, start + demand.busy),
        };
        let busy = end - start;
        self.leads[demand.engine as usize] = Lead { sequencer_free, engine_free: start + busy };
        busy
    }

    /// The time that `stage` takes if it begins at `begin`, and for how many nanoseconds the array is active.
    fn in_array(&mut self, stage: Stage<T>, begin: T) -> (T, f64) {
        let slowdown = self.governor.as_mut().map_or(1.0, |governor| governor.slowdown(begin.ns()));
        let active_ns = slowdown * stage.active.ns();
        (T::from_ns(active_ns).later(stage.feeding), active_ns)
    }
}
