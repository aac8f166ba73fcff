//! Searches for eight values in each row.

use std::cmp::Ordering;

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{FindIndex8, MatchReplace8, Max8};

use crate::memory::Core;

const ABSENT: u32 = u32::MAX;

impl Core<'_, '_> {
    pub(super) fn max8(&mut self, i: &Max8<Operand>) -> Result<()> {
        let mut results = Vec::new();
        for row in self.values(&i.src)?.rows_mut() {
            row.select_nth_unstable_by(7, largest_first);
            row[..8].sort_unstable_by(largest_first);
            results.extend(&row[..8]);
        }
        self.store(&i.dst, &results)
    }

    pub(super) fn find_index8(&mut self, i: &FindIndex8<Operand>) -> Result<()> {
        let (data, sought) = (self.values(&i.data)?, self.values(&i.vals)?);
        let indices = data.rows().zip(sought.rows()).flat_map(|(row, sought)| occurrences(row, sought, 0..8));
        self.store_bits(&i.dst, &indices.collect::<Vec<_>>())
    }

    pub(super) fn match_replace8(&mut self, i: &MatchReplace8<Operand>) -> Result<()> {
        let (mut data, sought, mut indices) = (self.values(&i.data)?, self.values(&i.vals)?, Vec::new());
        for (row, sought) in data.rows_mut().zip(sought.rows()) {
            let found = occurrences(row, sought, (0..8).rev());
            found.iter().filter(|&&index| index != ABSENT).for_each(|&index| row[index as usize] = i.imm.to_f32());
            indices.extend(found);
        }
        self.store(&i.dst, &data.elements)?;
        i.dst_idx.iter().try_for_each(|dst| self.store_bits(dst, &indices))
    }
}

/// A NaN of either sign is the largest value, as it is for `maximum`.
fn largest_first(a: &f32, b: &f32) -> Ordering {
    b.is_nan().cmp(&a.is_nan()).then(b.total_cmp(a))
}

/// Where each of `sought` is in `row`. They choose in the order of `turns`, and no two take the same place.
fn occurrences(row: &[f32], sought: &[f32], turns: impl Iterator<Item = usize>) -> [u32; 8] {
    let mut found = [ABSENT; 8];
    for turn in turns {
        let free = (0..).zip(row).find(|&(index, &value)| value == sought[turn] && !found.contains(&index));
        found[turn] = free.map_or(ABSENT, |(index, _)| index);
    }
    found
}
