//! A number for each position, to which ranges can be added while the peak of any range stays quick to find.

use std::ops::Range;

/// A segment tree. Node 1 is the root, and the children of `n` are `2n` and `2n + 1`.
pub struct Pressure {
    /// The positions under the root.
    positions: Range<u32>,
    /// For each node, the peak under it, without what was added to its ancestors.
    peaks: Vec<i64>,
    /// For each node, what was added to all that is under it.
    added: Vec<i64>,
}

impl Pressure {
    pub fn new(first: u32, values: &[i64]) -> Self {
        let leaves = values.len().next_power_of_two();
        let mut peaks = vec![0; 2 * leaves];
        peaks[leaves..][..values.len()].copy_from_slice(values);
        (1..leaves).rev().for_each(|node| peaks[node] = peaks[2 * node].max(peaks[2 * node + 1]));
        Self { positions: first..first + leaves as u32, added: vec![0; peaks.len()], peaks }
    }

    pub fn add(&mut self, positions: Range<u32>, amount: i64) {
        self.add_under(1, self.positions.clone(), &positions, amount);
    }

    pub fn peak(&self, positions: Range<u32>) -> i64 {
        self.peak_under(1, self.positions.clone(), &positions).unwrap_or(0)
    }

    fn add_under(&mut self, node: usize, Range { start, end }: Range<u32>, positions: &Range<u32>, amount: i64) {
        if positions.start <= start && end <= positions.end {
            self.peaks[node] += amount;
            self.added[node] += amount;
        } else if positions.start < end && start < positions.end {
            self.add_under(2 * node, start..start.midpoint(end), positions, amount);
            self.add_under(2 * node + 1, start.midpoint(end)..end, positions, amount);
            self.peaks[node] = self.added[node] + self.peaks[2 * node].max(self.peaks[2 * node + 1]);
        }
    }

    fn peak_under(&self, node: usize, Range { start, end }: Range<u32>, positions: &Range<u32>) -> Option<i64> {
        if positions.start <= start && end <= positions.end {
            return Some(self.peaks[node]);
        }
        if end <= positions.start || positions.end <= start {
            return None;
        }
        let lower = self.peak_under(2 * node, start..start.midpoint(end), positions);
        let upper = self.peak_under(2 * node + 1, start.midpoint(end)..end, positions);
        Some(self.added[node] + lower.max(upper)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn peaks_are_those_of_a_plain_array(
            mut values in prop::collection::vec(0..100i64, 20),
            changes in prop::collection::vec((0..20usize, 1..20usize, -50..50i64), 1..20),
        ) {
            let mut pressure = Pressure::new(7, &values);
            for (start, length, amount) in changes {
                let end = (start + length).min(values.len());
                prop_assert_eq!(pressure.peak(7 + start as u32..7 + end as u32), *values[start..end].iter().max().unwrap());
                pressure.add(7 + start as u32..7 + end as u32, amount);
                values[start..end].iter_mut().for_each(|value| *value += amount);
            }
        }
    }
}
