//! Which activation tables Scalar could hold. Selection, the schedulers and the streams all follow that.

use std::ops::BitAnd;

use crate::{ActivationTable, Instruction};

/// A set of activation tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableSet(u32);

impl TableSet {
    pub const ANY: Self = Self(u32::MAX);
    pub const NONE: Self = Self(0);

    pub fn only(table: ActivationTable) -> Self {
        Self(1 << table as u32)
    }

    /// The tables with which `instruction` can run.
    pub fn serving<A>(instruction: &Instruction<A>) -> Self {
        match instruction.tabulated_function() {
            Some(function) => Self(function.tables().map(|table| Self::only(table).0).sum()),
            None => Self::ANY,
        }
    }

    /// The same, for code that holds some table already.
    pub fn serving_once_loaded<A>(instruction: &Instruction<A>) -> Self {
        let is_choosy = instruction.tabulated_function().is_some_and(|function| !function.is_in_every_table());
        if is_choosy { Self::serving(instruction) } else { Self::ANY }
    }

    pub fn meets(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// What could be held after work that `needed` serves, if a table is loaded only where none of these would do.
    pub fn then(self, needed: Self) -> Self {
        if self.meets(needed) { self & needed } else { needed }
    }

    pub fn first(self) -> Option<ActivationTable> {
        ActivationTable::ALL.get(self.0.trailing_zeros() as usize).copied()
    }
}

impl BitAnd for TableSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
