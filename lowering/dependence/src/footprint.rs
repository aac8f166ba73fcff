//! The bytes that an operand touches, and whether two operands share any.

use std::ops::Range;

use smallvec::SmallVec;

/// How many partial sums an overlap test may try before it gives up and answers yes.
const SEARCH_BUDGET: u32 = 512;

/// `count` copies of something, `stride` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Repeat {
    stride: u64,
    count: u64,
}

/// A set of bytes: a contiguous run, repeated along any number of strides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    start: u64,
    run: u64,
    /// By rising stride. Every stride is longer than the run, and every count is at least 2.
    repeats: SmallVec<[Repeat; 2]>,
}

impl Footprint {
    pub fn contiguous(bytes: Range<u64>) -> Self {
        Self { start: bytes.start, run: bytes.end - bytes.start, repeats: SmallVec::new() }
    }

    /// `run` bytes from `address`, repeated along `dims`: strides in bytes, of either sign, with their counts.
    pub fn strided(address: u64, run: u64, dims: impl Iterator<Item = (i64, u64)>) -> Self {
        let mut footprint = Self { start: address, run, repeats: SmallVec::new() };
        for (stride, count) in dims.filter(|&(stride, count)| stride != 0 && count > 1) {
            if stride < 0 {
                footprint.start = footprint.start.saturating_sub(stride.unsigned_abs() * (count - 1));
            }
            footprint.repeats.push(Repeat { stride: stride.unsigned_abs(), count });
        }
        footprint.repeats.sort_unstable_by_key(|repeat| repeat.stride);
        footprint.join_touching_runs();
        footprint
    }

    fn join_touching_runs(&mut self) {
        while let Some(&Repeat { stride, count }) = self.repeats.first()
            && stride <= self.run
        {
            self.run += stride * (count - 1);
            self.repeats.remove(0);
        }
    }

    /// A superset in which every run covers each aligned `word` that it reaches into. `word` is a power of two.
    pub fn rounded_to(mut self, word: u64) -> Self {
        // Runs start at every multiple of `drift` within a word.
        let drift = 1 << self.repeats.iter().fold(word, |bits, repeat| bits | repeat.stride).trailing_zeros();
        let before = self.start % drift + (word - drift);
        let end = (self.start + self.run).next_multiple_of(drift) + (word - drift);
        if before > self.start {
            return Self::contiguous(0..self.hull().end.next_multiple_of(word));
        }
        self.start -= before;
        self.run = end - self.start;
        self.join_touching_runs();
        self
    }

    /// From the first byte to just past the last.
    pub fn hull(&self) -> Range<u64> {
        let reach: u64 = self.repeats.iter().map(|repeat| repeat.stride * (repeat.count - 1)).sum();
        self.start..self.start + reach + self.run
    }

    pub fn is_contiguous(&self) -> bool {
        self.repeats.is_empty()
    }

    pub fn run_count(&self) -> u64 {
        self.repeats.iter().fold(1, |runs, repeat| repeat.count.saturating_mul(runs))
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.run_count()).map(|mut index| {
            let mut start = self.start;
            for repeat in &self.repeats {
                start += index % repeat.count * repeat.stride;
                index /= repeat.count;
            }
            start..start + self.run
        })
    }

    /// Whether the two may share a byte. Exact, unless unrelated strides make the search too long.
    ///
    /// They do if some run of `self` starts less than a run's length from some run of `other`. Counting `other`'s
    /// runs from its last turns that difference into one sum of multiples of strides, in which equal strides merge.
    /// Tiles of one tensor have equal strides, so the search has at most two choices for each.
    pub fn overlaps(&self, other: &Self) -> bool {
        let mut terms: SmallVec<[Repeat; 8]> = SmallVec::from_slice(&self.repeats);
        for repeat in &other.repeats {
            match terms.binary_search_by_key(&repeat.stride, |term| term.stride) {
                Ok(at) => terms[at].count += repeat.count - 1,
                Err(at) => terms.insert(at, *repeat),
            }
        }
        let to_last_byte = other.hull().end as i64 - 1 - self.start as i64;
        let tolerance = (self.run + other.run) as i64 - 2;
        // Other columns of the same matrix are told apart by the strides' common divisor, with no search.
        let unit = terms.iter().fold(0, |unit, term| num_integer::gcd(unit, term.stride)).max(1);
        to_last_byte.rem_euclid(unit as i64) <= tolerance
            && can_sum_to(&terms, to_last_byte - tolerance, to_last_byte, &mut { SEARCH_BUDGET })
    }
}

/// Whether multiples of the strides of `terms`, each below its count, may sum to a value in `low..=high`.
fn can_sum_to(terms: &[Repeat], low: i64, high: i64, budget: &mut u32) -> bool {
    let Some((longest, rest)) = terms.split_last() else {
        return low <= 0 && 0 <= high;
    };
    if high < 0 {
        return false;
    }
    let rest_reach: u64 = rest.iter().map(|term| term.stride * (term.count - 1)).sum();
    let fewest = ((low - rest_reach as i64).max(0) as u64).div_ceil(longest.stride);
    let most = (high as u64 / longest.stride).min(longest.count - 1);
    (fewest..=most).any(|multiple| {
        let taken = (multiple * longest.stride) as i64;
        *budget = budget.saturating_sub(1);
        *budget == 0 || can_sum_to(rest, low - taken, high - taken, budget)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// A footprint, with its bytes listed by brute force.
    fn footprints() -> impl Strategy<Value = (Footprint, BTreeSet<u64>)> {
        (300..400u64, 1..6u64, prop::collection::vec((-30..30i64, 1..4u64), 0..4)).prop_map(|(address, run, dims)| {
            let mut bytes: BTreeSet<u64> = (address..address + run).collect();
            for &(stride, count) in &dims {
                let copies = |byte: u64| (0..count as i64).map(move |step| byte.strict_add_signed(step * stride));
                bytes = bytes.into_iter().flat_map(copies).collect();
            }
            (Footprint::strided(address, run, dims.into_iter()), bytes)
        })
    }

    proptest! {
        #[test]
        fn runs_are_the_bytes((footprint, bytes) in footprints()) {
            prop_assert_eq!(footprint.runs().flatten().collect::<BTreeSet<_>>(), bytes);
        }

        #[test]
        fn overlap_is_exact((a, a_bytes) in footprints(), (b, b_bytes) in footprints()) {
            prop_assert_eq!(a.overlaps(&b), !a_bytes.is_disjoint(&b_bytes));
        }

        #[test]
        fn rounding_covers_every_word_touched((footprint, bytes) in footprints()) {
            let rounded: BTreeSet<u64> = footprint.rounded_to(4).runs().flatten().collect();
            prop_assert!(bytes.iter().all(|byte| (0..4).all(|at| rounded.contains(&(byte / 4 * 4 + at)))));
        }
    }
}
