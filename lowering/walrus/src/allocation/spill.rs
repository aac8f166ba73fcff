//! Decides what leaves a memory that is too small, and when.
//!
//! A sweep over the program keeps the total size under a limit by evicting whatever is needed again latest. That splits
//! each live range into segments, and the allocator places the segments. Where gaps between them defeat it, the limit
//! is lowered and both run again. At a limit of zero every segment lasts one step, which any allocator can place if the
//! step fits.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Allocator, Claim, LiveRange, Request, crowded, pressure};

/// The eighths of the peak pressure that each round leaves around a segment that found no room. After the last, the
/// limit is zero everywhere.
const EIGHTHS_KEPT: [u64; 12] = [7, 7, 7, 7, 6, 6, 6, 4, 4, 4, 0, 0];

/// A part of a live range, from one use to another, that is spent at one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Which live range, by its position among them.
    pub range: usize,
    pub live: Range<u32>,
    pub address: u32,
}

pub struct Plan {
    /// The address of each request that cannot be spilled.
    pub pinned: Vec<u32>,
    /// In order of their starts.
    pub segments: Vec<Segment>,
}

/// Places `pinned` for their whole lives and `ranges` for their uses, or returns a position where even the ranges
/// that are used there do not fit.
pub fn plan(allocator: &dyn Allocator, capacity: u32, pinned: &[Request], ranges: &[LiveRange]) -> Result<Plan, u32> {
    let mut uses: Vec<(u32, usize)> = Vec::new();
    for (index, range) in ranges.iter().enumerate() {
        uses.extend(range.uses.iter().map(|&position| (position, index)));
    }
    uses.sort_unstable();
    let lives = pinned.iter().map(|request| request.live.clone()).chain(ranges.iter().map(LiveRange::live));
    let positions = lives.reduce(|all, life| all.start.min(life.start)..all.end.max(life.end)).unwrap_or_default();
    let reserved = pressure(pinned, &positions);
    let mut limits: Vec<u64> = reserved.iter().map(|&size| u64::from(capacity).saturating_sub(size)).collect();

    let mut round = 0;
    loop {
        // Split the ranges so that they fit by their sum, and try to place the segments.
        let segments = Sweep::run(ranges, &uses, positions.start, &limits);
        let request =
            |segment: &Segment| Request::new(ranges[segment.range].size, segment.live.clone(), Claim::Spillable);
        let requests: Vec<Request> = pinned.iter().cloned().chain(segments.iter().map(request)).collect();
        let addresses = allocator.place(&requests, capacity);
        let crowded = crowded(&requests, &addresses);
        let Some(first) = crowded.first() else {
            let mut addresses = addresses.into_iter().flatten();
            let pinned = addresses.by_ref().take(pinned.len()).collect();
            let segments =
                segments.into_iter().zip(addresses).map(|(segment, address)| Segment { address, ..segment }).collect();
            return Ok(Plan { pinned, segments });
        };
        // Ask for less wherever one found no room.
        match EIGHTHS_KEPT.get(round) {
            Some(&eighths) => {
                let pressure = pressure(&requests[pinned.len()..], &positions);
                let index = |position: u32| (position - positions.start) as usize;
                for part in crowded {
                    let part = index(part.start)..index(part.end);
                    let lowered = pressure[part.clone()].iter().max().map_or(0, |peak| peak * eighths / 8);
                    limits[part].iter_mut().for_each(|limit| *limit = lowered.min(*limit));
                }
            }
            None if round == EIGHTHS_KEPT.len() => limits.fill(0),
            None => return Err(first.start),
        }
        round += 1;
    }
}

struct Sweep<'a> {
    ranges: &'a [LiveRange<'a>],
    segments: Vec<Segment>,
    /// For each range that is present, its segment.
    present: Vec<Option<usize>>,
    /// For each range, how many of its uses have passed.
    passed: Vec<usize>,
    /// Present ranges by their next use. An entry whose use has come is stale.
    by_next_use: BinaryHeap<(u32, usize)>,
    total: u64,
}

impl<'a> Sweep<'a> {
    /// The segments, without addresses. `uses` are positions with their ranges, in order. `limits` start at `first`.
    fn run(ranges: &'a [LiveRange<'a>], uses: &[(u32, usize)], first: u32, limits: &[u64]) -> Vec<Segment> {
        let present = vec![None; ranges.len()];
        let passed = vec![0; ranges.len()];
        let mut sweep =
            Self { ranges, segments: Vec::new(), present, passed, by_next_use: BinaryHeap::new(), total: 0 };
        let mut steps = uses.chunk_by(|a, b| a.0 == b.0).peekable();
        for (position, &limit) in (first..).zip(limits) {
            let used = steps.next_if(|used| used[0].0 == position).unwrap_or_default();
            if limit == 0 {
                used.iter().for_each(|&(_, range)| sweep.leave(range));
            }
            used.iter().for_each(|&(_, range)| sweep.enter(range, position));
            sweep.evict_down_to(limit, position);
            for &(_, range) in used {
                sweep.passed[range] += 1;
                match ranges[range].uses.get(sweep.passed[range]) {
                    Some(&next) if limit > 0 => sweep.by_next_use.push((next, range)),
                    _ => sweep.leave(range),
                }
            }
        }
        sweep.segments
    }

    fn size(&self, range: usize) -> u64 {
        self.ranges[range].size.into()
    }

    fn enter(&mut self, range: usize, position: u32) {
        if let Some(segment) = self.present[range] {
            self.segments[segment].live.end = position + 1;
        } else {
            self.present[range] = Some(self.segments.len());
            self.segments.push(Segment { range, live: position..position + 1, address: 0 });
            self.total += self.size(range);
        }
    }

    fn leave(&mut self, range: usize) {
        if self.present[range].take().is_some() {
            self.total -= self.size(range);
        }
    }

    fn evict_down_to(&mut self, limit: u64, position: u32) {
        let mut victims = Vec::new();
        let mut left = self.total;
        while left > limit
            && let Some((next, range)) = self.by_next_use.pop()
            && next > position
        {
            left -= self.size(range);
            victims.push((next, range));
        }
        // A large victim may have made the small ones before it needless.
        for (next, range) in victims.into_iter().rev() {
            if left + self.size(range) <= limit {
                left += self.size(range);
                self.by_next_use.push((next, range));
            } else {
                self.leave(range);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocation::coloring::Coloring;

    fn segments(capacity: u32, ranges: &[(u32, &[u32])]) -> Result<Vec<(usize, Range<u32>)>, u32> {
        let ranges: Vec<_> = ranges.iter().map(|&(size, uses)| LiveRange { size, uses }).collect();
        let plan = plan(&Coloring, capacity, &[], &ranges)?;
        Ok(plan.segments.into_iter().map(|segment| (segment.range, segment.live)).collect())
    }

    #[test]
    fn the_range_needed_latest_is_evicted() {
        let segments = segments(8, &[(4, &[0, 4]), (4, &[1, 3]), (4, &[2])]);
        assert_eq!(segments, Ok(vec![(0, 0..1), (1, 1..4), (2, 2..3), (0, 4..5)]));
    }

    #[test]
    fn a_small_range_is_kept_if_a_large_one_must_leave_anyway() {
        let segments = segments(9, &[(1, &[0, 4]), (8, &[1, 3]), (8, &[2])]);
        assert_eq!(segments, Ok(vec![(0, 0..5), (1, 1..2), (2, 2..3), (1, 3..4)]));
    }

    #[test]
    fn a_step_that_cannot_fit_is_named() {
        assert_eq!(segments(8, &[(5, &[0, 2]), (4, &[1, 2])]), Err(2));
    }
}
