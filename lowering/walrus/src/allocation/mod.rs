//! Allocators: plain algorithms from live ranges to addresses. None of them knows what an instruction is.
//!
//! Time is the position of a step in the program. On chip, sizes and addresses count granules.

mod coloring;
mod first_fit;
pub mod heap;
mod linear_scan;
mod loop_coloring;
mod occupancy;
mod palette;
mod per_space;
pub mod rotation;
pub mod spill;
#[cfg(test)]
mod tests;

use std::ops::Range;

use floe_isa::Space;
use floe_options::Strategy;

use crate::heuristics::{PLACING_ATTEMPTS, SMALLEST_GROUP};

/// A buffer, or a part of its life, that needs contiguous space.
#[derive(Clone, Debug)]
pub struct Request {
    pub size: u32,
    /// Two requests that are live at once must not overlap.
    pub live: Range<u32>,
    /// Reusing the space before this position, which is at least `live.end`, is correct but likely to stall.
    pub reusable_at: u32,
    pub claim: Claim,
    pub enclosing: Loop,
}

/// The innermost loop that runs a whole life on each of its trips. The default stands for none.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    pub body: Range<u32>,
    /// How many loops it is in, itself included.
    pub depth: u32,
}

/// How strong a request is. Stronger ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// It has this address already.
    Fixed(u32),
    /// It cannot be spilled.
    Required,
    Spillable,
}

impl Request {
    pub fn new(size: u32, live: Range<u32>, claim: Claim) -> Self {
        Self { size, reusable_at: live.end, live, claim, enclosing: Loop::default() }
    }

    pub fn fixed(&self) -> Option<u32> {
        if let Claim::Fixed(address) = self.claim { Some(address) } else { None }
    }
}

/// The live range of a buffer within one straight-line region, where it may be moved in time or spilled.
#[derive(Clone, Copy)]
pub struct LiveRange<'a> {
    pub size: u32,
    /// The positions at which it must be present: at least one, in order and without repeats.
    pub uses: &'a [u32],
}

impl LiveRange<'_> {
    pub fn live(&self) -> Range<u32> {
        self.uses[0]..self.uses[self.uses.len() - 1] + 1
    }
}

/// A way to place requests in one on-chip memory. Spilling is built on top, and so works with any.
pub trait Allocator: Sync {
    /// An address for each request, or `None` where it found no room below `capacity`.
    ///
    /// Spilling ends because of one promise: requests that have equal live ranges, meet no others and fit by their
    /// sum are all placed.
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>>;
}

pub fn allocator_for(strategy: Strategy, space: Space) -> &'static dyn Allocator {
    match (strategy, space) {
        (Strategy::FirstFit, _) => &first_fit::FirstFit,
        (Strategy::Coloring, _) => &coloring::Coloring,
        (Strategy::LinearScan, _) => &linear_scan::LinearScan,
        // Taking loops first could leave no bank where colouring in order of time would.
        (Strategy::LoopColoring | Strategy::PerSpace, Space::Psum) => &per_space::ByTime,
        (Strategy::LoopColoring, _) => &loop_coloring::LoopColoring,
        (Strategy::PerSpace, _) => &per_space::ByDegree,
    }
}

/// The positions of `requests`: the stronger claims first, and equal ones by `priority`.
fn order<K: Ord>(requests: &[Request], priority: impl Fn(usize) -> K) -> Vec<usize> {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_cached_key(|&at| (requests[at].claim, priority(at), requests[at].live.end));
    order
}

/// The [`union`] of the lives of the requests that got no address.
pub fn crowded(requests: &[Request], addresses: &[Option<u32>]) -> Vec<Range<u32>> {
    let unplaced = requests.iter().zip(addresses).filter(|(_, address)| address.is_none());
    union(unplaced.map(|(request, _)| request.live.clone()).collect())
}

/// An address for every request. Around those that find no room, the others give up their reuse distances.
pub fn place_all(allocator: &dyn Allocator, mut requests: Vec<Request>, capacity: u32) -> Option<Vec<u32>> {
    for _ in 0..PLACING_ATTEMPTS {
        let addresses = allocator.place(&requests, capacity);
        let crowded = crowded(&requests, &addresses);
        if crowded.is_empty() {
            return addresses.into_iter().collect();
        }
        let mut has_changed = false;
        for request in &mut requests {
            let has_distance = request.reusable_at > request.live.end;
            if has_distance && meets(&crowded, &(request.live.start..request.reusable_at)) {
                request.reusable_at = request.live.end;
                has_changed = true;
            }
        }
        if !has_changed {
            break;
        }
    }
    None
}

/// Divides `requests`, by their positions in the list, into groups that are never live at once.
///
/// These are allocated independently and in parallel, and a failure in one costs no work in the others.
pub fn independent_groups(requests: &[Request]) -> Vec<Vec<usize>> {
    let mut by_start: Vec<usize> = (0..requests.len()).collect();
    by_start.sort_by_key(|&at| requests[at].live.start);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut end = 0;
    for at in by_start {
        match groups.last_mut() {
            Some(last) if last.len() < SMALLEST_GROUP || requests[at].live.start < end => last.push(at),
            _ => groups.push(vec![at]),
        }
        end = end.max(requests[at].live.end);
    }
    groups
}

/// The total size of the requests that are live at each of `positions`, which cover all their lives.
pub fn pressure(requests: &[Request], positions: &Range<u32>) -> Vec<u64> {
    let lives = requests.iter().map(|request| (request.live.clone(), request.size.into()));
    live_totals(lives, positions).into_iter().map(|total| total as u64).collect()
}

/// For each of `positions`, which cover all the `lives`, the sum of the sizes of those that include it.
pub fn live_totals(lives: impl Iterator<Item = (Range<u32>, i64)>, positions: &Range<u32>) -> Vec<i64> {
    let mut totals = vec![0; positions.len() + 1];
    for (life, size) in lives {
        totals[(life.start - positions.start) as usize] += size;
        totals[(life.end - positions.start) as usize] -= size;
    }
    totals.pop();
    (1..totals.len()).for_each(|position| totals[position] += totals[position - 1]);
    totals
}

/// The union of `ranges`, as disjoint ranges in order.
pub fn union<T: Ord + Copy>(mut ranges: Vec<Range<T>>) -> Vec<Range<T>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let joins = next.start < kept.end;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    ranges
}

/// Whether `range` shares a position with `union`, which is disjoint and in order.
pub fn meets<T: Ord>(union: &[Range<T>], range: &Range<T>) -> bool {
    union.get(union.partition_point(|part| part.end <= range.start)).is_some_and(|part| part.start < range.end)
}
