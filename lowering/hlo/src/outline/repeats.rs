//! Finds the runs of layers in a spine: stretches that repeat with a period.
//!
//! A period shows as a common distance between equal items, so only the commonest distances are tried, and the search
//! takes linear time.

use std::{cmp::Reverse, ops::Range};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::fingerprint::Structure;

/// How many earlier equals of an item give a distance. Some item of a layer must occur no more often in it than this.
const NEIGHBOURS: usize = 4;
const PERIODS_TRIED: usize = 32;

/// One op of a spine.
pub struct Item {
    pub structure: Structure,
    pub products: usize,
    pub has_convolution: bool,
    /// The size of its results.
    pub bytes: i64,
    /// The positions of the items whose results it needs.
    pub sources: Vec<usize>,
}

/// The layers of each run. Where runs overlap, the one that saves more matrix products from being compiled wins.
pub fn find_runs(items: &[Item]) -> Vec<Vec<Range<usize>>> {
    let runs = likely_periods(items).flat_map(|period| stretches(items, period)).filter(|run| run.is_chain(items));
    let ranked = runs.map(|run| (run.saving(items), run)).filter(|&(saving, _)| saving > 0);
    let mut taken = vec![false; items.len()];
    let claim = |(_, run): (usize, Run)| {
        let layers = run.layers(items);
        let covered = &mut taken[layers[0].start..layers[layers.len() - 1].end];
        (!covered.contains(&true)).then(|| {
            covered.fill(true);
            layers
        })
    };
    ranked.sorted_by_key(|(saving, run)| (Reverse(*saving), run.period)).filter_map(claim).collect()
}

fn likely_periods(items: &[Item]) -> impl Iterator<Item = usize> {
    let (mut seen, mut votes) = (FxHashMap::<Structure, Vec<usize>>::default(), FxHashMap::<usize, usize>::default());
    for (at, item) in items.iter().enumerate() {
        let earlier = seen.entry(item.structure).or_default();
        earlier.iter().rev().take(NEIGHBOURS).for_each(|before| *votes.entry(at - before).or_default() += 1);
        earlier.push(at);
    }
    votes
        .into_iter()
        .sorted_by_key(|&(period, votes)| (Reverse(votes), period))
        .take(PERIODS_TRIED)
        .map(|(period, _)| period)
}

/// The longest stretches that hold the period at least twice.
fn stretches(items: &[Item], period: usize) -> Vec<Run> {
    let repeats = items.iter().zip(&items[period..]).map(|(item, later)| item.structure == later.structure);
    let (mut start, mut runs) = (0, Vec::new());
    for (length, repeats) in repeats.dedup_with_count() {
        runs.extend((repeats && length >= period).then_some(Run { start, length: length + period, period }));
        start += length;
    }
    runs
}

#[derive(Clone, Copy)]
struct Run {
    start: usize,
    length: usize,
    period: usize,
}

impl Run {
    fn saving(self, items: &[Item]) -> usize {
        let products =
            items[self.start..][..self.period].iter().map(|item| item.products).fold(0, usize::saturating_add);
        products.saturating_mul(self.length / self.period - 1)
    }

    /// Whether each period feeds the next, as layers do. The projections to queries, keys and values do not.
    fn is_chain(self, items: &[Item]) -> bool {
        let second = self.start + self.period..self.start + 2 * self.period;
        let reaches_back =
            |at: usize| items[at].sources.iter().any(|source| (self.start..second.start).contains(source));
        second.clone().any(reaches_back)
    }

    /// What is left over after the whole periods lets the cuts shift. They go where the fewest bytes cross them.
    fn layers(self, items: &[Item]) -> Vec<Range<usize>> {
        let Self { start, length, period } = self;
        let mut last_uses = FxHashMap::default();
        for (at, item) in items.iter().enumerate().skip(start).take(length) {
            last_uses.extend(
                item.sources
                    .iter()
                    .filter(|&&source| source >= start && at - source <= period)
                    .map(|&source| (source, at)),
            );
        }
        let mut changes = vec![0i128; length + 1];
        for (source, last) in last_uses {
            changes[source + 1 - start] += i128::from(items[source].bytes);
            changes[last + 1 - start] -= i128::from(items[source].bytes);
        }
        let crossing = changes.into_iter().scan(0, |bytes, change| {
            *bytes += change;
            Some(*bytes)
        });
        let first = start + crossing.skip(period).take(length % period + 1).position_min().expect("there is a cut");
        (0..length / period).map(|layer| first + layer * period..first + (layer + 1) * period).collect()
    }
}
