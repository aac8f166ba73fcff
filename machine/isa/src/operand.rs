//! What the rules and the costs need to know of an operand.

use crate::{DType, Pattern, Space};

/// An operand, as far as the hardware cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View<'a> {
    pub space: Space,
    /// The first partition; 0 in HBM.
    pub partition: u8,
    /// The byte address of the first element, once that is known. On chip it is an address within a partition.
    pub address: Option<u64>,
    /// Whether a register is added to the address when the instruction runs.
    pub runtime_offset: bool,
    pub pattern: &'a Pattern,
}

impl<'a> View<'a> {
    /// An operand that starts on partition 0 and has no address yet.
    pub fn unplaced(space: Space, pattern: &'a Pattern) -> Self {
        Self { space, partition: 0, address: None, runtime_offset: false, pattern }
    }

    pub fn dtype(&self) -> DType {
        self.pattern.dtype
    }

    /// P: the partitions that it spans.
    pub fn partitions(&self) -> u64 {
        self.pattern.partitions().into()
    }

    /// N: its elements on each partition.
    pub fn free_elements(&self) -> u64 {
        self.pattern.free_elements()
    }
}

pub trait Operand {
    fn view(&self) -> View<'_>;
}

impl Operand for View<'_> {
    fn view(&self) -> View<'_> {
        *self
    }
}
