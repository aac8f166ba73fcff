//! The bandwidth of an HBM that two cores share. A transfer gets what those issued before it have left.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Target;

/// A rate below this, in bytes per nanosecond, is rounding error.
const NO_RATE: f64 = 1e-6;

/// The least time in which each of `cores` can move `bytes`, if they all do that at once.
pub fn hbm_ns(target: &Target, cores: usize, bytes: f64) -> f64 {
    cores as f64 * bytes / target.timing.dma.hbm_bytes_per_ns
}

pub struct SharedHbm {
    /// From each of these times until the next, the rate that is not yet booked. The last has all of it.
    spare: VecDeque<(f64, f64)>,
}

impl SharedHbm {
    /// For all of `cores` to book on. One core alone cannot use up its HBM, and has no need of this.
    pub fn for_all(target: &Target, cores: usize) -> Option<Self> {
        Self::new(cores, target.timing.dma.hbm_bytes_per_ns)
    }

    /// For one of `cores` to book on, if the others do as it does.
    pub fn for_one(target: &Target, cores: usize) -> Option<Self> {
        Self::new(cores, 1.0 / hbm_ns(target, cores, 1.0))
    }

    fn new(cores: usize, bytes_per_ns: f64) -> Option<Self> {
        if cores > 1 { Some(Self { spare: [(0.0, bytes_per_ns)].into() }) } else { None }
    }

    /// Books `bytes` that the DMA engines alone would move during `alone`, and returns when they have moved.
    /// No later booking begins before `horizon`.
    pub(super) fn book(&mut self, horizon: f64, alone: Range<f64>, mut bytes: f64) -> f64 {
        while self.spare.get(1).is_some_and(|&(from, _)| from <= horizon) {
            self.spare.pop_front();
        }
        if bytes == 0.0 || alone.is_empty() {
            return alone.end;
        }
        let wanted = bytes / (alone.end - alone.start);
        for index in self.split_at(alone.start).. {
            let (from, spare) = self.spare[index];
            let until = self.spare.get(index + 1).map_or(f64::INFINITY, |next| next.0);
            let rate = spare.min(wanted);
            let end = from + bytes / rate;
            if spare > NO_RATE {
                if end <= until {
                    self.split_at(end);
                    self.spare[index].1 -= if end > from { rate } else { 0.0 };
                    return end.max(alone.end);
                }
                self.spare[index].1 -= rate;
                bytes -= rate * (until - from);
            }
        }
        unreachable!("the last stretch never ends")
    }

    /// The position of a stretch that begins at `time`.
    fn split_at(&mut self, time: f64) -> usize {
        let next = self.spare.partition_point(|&(from, _)| from <= time);
        let (from, spare) = self.spare[next - 1];
        if from == time {
            return next - 1;
        }
        self.spare.insert(next, (time, spare));
        next
    }
}
