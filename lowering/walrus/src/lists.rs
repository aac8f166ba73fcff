//! Many short lists in one allocation.

use std::ops::Index;

pub struct Lists {
    /// Where each list starts, and then where the last one ends.
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Lists {
    /// `count` lists, from pairs of a list and an item. Each list keeps the order of its pairs.
    pub fn from_pairs(count: usize, pairs: &[(u32, u32)]) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|&(list, _)| starts[list as usize + 1] += 1);
        for list in 0..count {
            starts[list + 1] += starts[list];
        }
        let mut next = starts.clone();
        let mut items = vec![0; pairs.len()];
        for &(list, item) in pairs {
            items[next[list as usize]] = item;
            next[list as usize] += 1;
        }
        Self { starts, items }
    }
}

impl Index<usize> for Lists {
    type Output = [u32];

    fn index(&self, list: usize) -> &[u32] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}
