//! A best-fit heap for HBM, where space is plentiful and nothing can be spilled.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Free space, as holes that never touch.
#[derive(Default)]
pub struct Heap {
    /// The end of each hole, by its start.
    by_start: BTreeMap<u64, u64>,
    /// The size and start of each hole.
    by_size: BTreeSet<(u64, u64)>,
}

impl Heap {
    /// Takes `size` bytes from the start of the smallest hole that has them.
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let &(room, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start..start + room);
        self.release(start + size..start + room);
        Some(start)
    }

    /// Adds `space`, of which no part is free yet.
    pub fn release(&mut self, mut space: Range<u64>) {
        if space.is_empty() {
            return;
        }
        if let Some((&start, &end)) = self.by_start.range(..space.start).next_back()
            && end == space.start
        {
            self.remove(start..end);
            space.start = start;
        }
        if let Some(&end) = self.by_start.get(&space.end) {
            self.remove(space.end..end);
            space.end = end;
        }
        self.by_start.insert(space.start, space.end);
        self.by_size.insert((space.end - space.start, space.start));
    }

    /// A heap of the free space from `floor` on.
    pub fn above(&self, floor: u64) -> Self {
        let mut heap = Self::default();
        self.by_start.iter().for_each(|(&start, &end)| heap.release(start.max(floor)..end));
        heap
    }

    fn remove(&mut self, hole: Range<u64>) {
        self.by_start.remove(&hole.start);
        self.by_size.remove(&(hole.end - hole.start, hole.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_holes_join_and_the_tightest_is_taken() {
        let mut heap = Heap::default();
        [0..10, 30..40, 10..30, 50..60].into_iter().for_each(|space| heap.release(space));
        assert_eq!(heap.take(41), None);
        assert_eq!(heap.take(8), Some(50));
        assert_eq!(heap.take(40), Some(0));
        assert_eq!(heap.take(3), None);
    }
}
