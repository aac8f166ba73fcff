//! An operand's elements, out of memory and in the order of its pattern.

use std::slice::{ChunksExact, ChunksExactMut};

/// One row for each partition.
#[derive(Clone)]
pub struct Tile<T> {
    pub elements: Vec<T>,
    pub columns: usize,
}

impl<T> Tile<T> {
    pub fn rows(&self) -> ChunksExact<'_, T> {
        self.elements.chunks_exact(self.columns)
    }

    pub fn rows_mut(&mut self) -> ChunksExactMut<'_, T> {
        self.elements.chunks_exact_mut(self.columns)
    }

    pub fn row(&self, index: usize) -> &[T] {
        &self.elements[index * self.columns..][..self.columns]
    }

    /// Each element beside the one in the same place of `other`.
    pub fn beside<'a, U>(&'a mut self, other: &'a [U]) -> impl Iterator<Item = (&'a mut T, &'a U)> {
        self.elements.iter_mut().zip(other)
    }
}
