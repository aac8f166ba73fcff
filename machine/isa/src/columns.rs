//! What stays the same about an indirect transfer's addresses, whatever its offsets are.

use crate::{Pattern, Space};

/// Transfers that write into one word of this many bytes corrupt each other.
pub const DMA_WORD: u64 = 4;

/// Offsets move a pattern by whole rows of a table, so it keeps to some words of every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Columns {
    /// All three are in bytes. The columns may wrap around the end of a row.
    row: u64,
    first: u64,
    count: u64,
}

impl Columns {
    /// Of `pattern` at `address` in HBM, when offsets move it by multiples of `stride` elements. `None` if it may touch any.
    pub fn of(pattern: &Pattern, address: u64, stride: i64) -> Option<Self> {
        let row = stride.unsigned_abs().checked_mul(pattern.dtype.bytes())?;
        if row == 0 || !row.is_multiple_of(DMA_WORD) {
            return None;
        }
        let dims = pattern.dims.iter().filter(|dim| !dim.stride.unsigned_abs().is_multiple_of(stride.unsigned_abs()));
        let span = Pattern { dtype: pattern.dtype, dims: dims.copied().collect() }.byte_span(Space::Hbm);
        let start = address.checked_add_signed(span.start)? / DMA_WORD * DMA_WORD;
        let end = address.checked_add_signed(span.end)?.checked_next_multiple_of(DMA_WORD)?;
        (end - start < row).then_some(Self { row, first: start % row, count: end - start })
    }

    /// Whether no offsets can bring the two into one word.
    pub fn is_apart_from(self, other: Self) -> bool {
        let (left, right) = (self.min(other), self.max(other));
        let distance = right.first.wrapping_sub(left.first);
        self.row == other.row && left.count <= distance && right.count <= self.row - distance
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use itertools::iproduct;

    use super::*;
    use crate::DType;

    /// Two elements, `step` apart, from `first` on, in a table of bf16 whose rows have `stride`.
    fn columns_and_words(first: i64, step: i64, stride: i64) -> (Option<Columns>, BTreeSet<i64>) {
        let columns = Columns::of(&Pattern::new(DType::BF16, [(step, 2)]), 2 * first as u64, stride);
        (
            columns,
            iproduct!(0..8, 0..2).map(|(offset, at)| (first + offset * stride + at * step).div_euclid(2)).collect(),
        )
    }

    #[test]
    fn columns_that_are_apart_share_no_word() {
        let all = Vec::from_iter(
            iproduct!(12..28, [-3, 1, 5, 12], [-12, 7, 8, 12])
                .map(|(first, step, stride)| columns_and_words(first, step, stride)),
        );
        let mut apart = 0;
        for ((left, left_words), (right, right_words)) in iproduct!(&all, &all) {
            if left.zip(*right).is_some_and(|(left, right)| left.is_apart_from(right)) {
                assert!(left_words.is_disjoint(right_words), "{left:?} and {right:?}");
                apart += 1;
            }
        }
        assert!(apart > 1000);
    }
}
