//! The addresses that one request may still take, and the ways to choose among them.

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use super::Request;
use super::occupancy::Node;

pub struct Palette {
    capacity: u32,
    /// A bit for each granule.
    taken: Vec<u64>,
    crowding: Vec<Crowding>,
}

/// A neighbour that is not live at once with the request, but closer to it than a reuse distance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Crowding {
    /// By how many positions it is too close, so that the worst sorts first.
    shortfall: Reverse<u32>,
    /// Of its space.
    start: u32,
    end: u32,
}

impl Palette {
    pub fn new(capacity: u32) -> Self {
        Self { capacity, taken: vec![0; capacity.div_ceil(u64::BITS) as usize], crowding: Vec::new() }
    }

    /// Starts afresh, with the whole memory.
    pub fn reset(&mut self) -> &mut Self {
        self.taken.fill(0);
        self.crowding.clear();
        self
    }

    /// Rules out the space of the nodes `near` that interfere with `request`, and notes that of the others.
    pub fn avoid<'a>(&mut self, request: &Request, near: impl Iterator<Item = &'a Node>) -> &mut Self {
        for Node { live, reusable_at, space, .. } in near {
            let crowding = |shortfall| Crowding { shortfall: Reverse(shortfall), start: space.start, end: space.end };
            if live.end <= request.live.start {
                self.crowding.push(crowding(reusable_at - request.live.start));
            } else if request.live.end <= live.start {
                self.crowding.push(crowding(request.reusable_at - live.start));
            } else {
                self.take(space.clone());
            }
        }
        self
    }

    pub fn lowest(&self, size: u32) -> Option<u32> {
        self.lowest_gap(0, size)
    }

    /// The start of the smallest gap that is large enough.
    pub fn tightest(&self, size: u32) -> Option<u32> {
        let gap_from = |from: u32| {
            let start = self.lowest_gap(from, size)?;
            Some(start..self.first_that_is(true, start + size..self.capacity))
        };
        iter::successors(gap_from(0), |gap| gap_from(gap.end)).min_by_key(Range::len).map(|gap| gap.start)
    }

    /// What `choose` gives once as many crowding neighbours are avoided as leave any room, the worst first.
    ///
    /// In effect, that is the space that has been free for longest.
    pub fn least_recently_used(&mut self, size: u32, choose: fn(&Self, u32) -> Option<u32>) -> Option<u32> {
        let mut address = choose(self, size)?;
        self.crowding.sort_unstable();
        for at in 0..self.crowding.len() {
            let Crowding { start, end, .. } = self.crowding[at];
            self.take(start..end);
            if start < address + size && address < end {
                let Some(roomier) = choose(self, size) else { break };
                address = roomier;
            }
        }
        Some(address)
    }

    fn take(&mut self, space: Range<u32>) {
        let mut start = space.start;
        let end = space.end.min(self.capacity);
        while start < end {
            let word = start / u64::BITS;
            let bit = start % u64::BITS;
            let bits = (end - start).min(u64::BITS - bit);
            self.taken[word as usize] |= u64::MAX >> (u64::BITS - bits) << bit;
            start += bits;
        }
    }

    fn lowest_gap(&self, mut from: u32, size: u32) -> Option<u32> {
        loop {
            let start = self.first_that_is(false, from..self.capacity);
            let end = start.checked_add(size).filter(|&end| end <= self.capacity)?;
            from = self.first_that_is(true, start..end);
            if from == end {
                return Some(start);
            }
        }
    }

    /// The first granule of `range` that is `taken` or not, or else its end.
    fn first_that_is(&self, taken: bool, range: Range<u32>) -> u32 {
        let mut at = range.start;
        while at < range.end {
            let word = self.taken[(at / u64::BITS) as usize];
            let matches = if taken { word } else { !word } >> (at % u64::BITS);
            if matches != 0 {
                return range.end.min(at + matches.trailing_zeros());
            }
            at = (at + 1).next_multiple_of(u64::BITS);
        }
        range.end
    }
}
