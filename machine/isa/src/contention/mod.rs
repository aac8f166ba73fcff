//! What instructions compete for, and who then waits. [`cost`](crate::cost) has what one takes alone.
//!
//! An instruction starts once its engine and its [`Paths`] are free, and holds them while it is busy. It is done a
//! little later, but never before an earlier instruction of its engine. A transfer is the exception: it holds its
//! issuer only while it is issued, and is done when the DMA engines and HBM are.
//!
//! The simulator and the schedulers book each instruction on a [`Core`]. The planner has no order to book in, so it
//! adds the same demands up, in a [`PathLoad`] and by [`hbm_ns`].

mod dma;
mod hbm;
mod paths;

use std::ops::{Add, Sub};

use self::dma::DmaEngines;
pub use self::dma::{DmaDemand, Movement};
pub use self::hbm::{SharedHbm, hbm_ns};
pub use self::paths::{PathLoad, Paths, Ports};
use crate::cost::{self, Cost};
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
    pub uses_array: bool,
    pub transfer: Option<DmaDemand<T>>,
}

impl<T: Time> From<&Cost> for Demand<T> {
    fn from(cost: &Cost) -> Self {
        Self {
            engine: cost.engine,
            busy: T::from_ns(cost.busy),
            tail: T::from_ns(cost.tail),
            uses_array: cost.uses_array,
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
    /// When the last matmul left the array.
    multiplied: Option<T>,
    paths: Vec<Held<T, Id>>,
    dma: DmaEngines<T, Id>,
    weight_load: T,
}

impl<T: Time, Id: Copy> Core<T, Id> {
    pub fn new(target: &Target) -> Self {
        Self {
            done: [T::default(); Engine::COUNT],
            multiplied: None,
            paths: vec![Held::by_nothing(); Paths::count(target)],
            dma: DmaEngines::new(target),
            weight_load: T::from_ns(cost::weight_load_ns(target)),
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
        let mut busy = demand.busy;
        if demand.uses_array {
            // Only a matmul that is running can hide the load of the next one's weights.
            if self.multiplied.is_none_or(|multiplied| multiplied < start) {
                busy = busy + self.weight_load;
            }
            self.multiplied = Some(start + busy);
        }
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
}
