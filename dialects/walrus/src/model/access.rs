//! Operands: which elements of which buffer an instruction touches.

use floe_isa::Pattern;
use thin_vec::ThinVec;

use super::BufferId;

/// The index of a [`super::Statement::For`]. Loops that enclose one another have different ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexId(pub u32);

/// `constant` plus a multiple of each of some loop indices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Offset {
    pub constant: i64,
    /// One word wide, because in an unrolled program it is empty millions of times.
    pub terms: ThinVec<(IndexId, i64)>,
}

impl Offset {
    /// This offset plus `multiple` times `index`.
    #[must_use]
    pub fn plus(mut self, index: IndexId, multiple: i64) -> Self {
        match self.terms.iter_mut().find(|(known, _)| *known == index) {
            Some((_, sum)) => *sum += multiple,
            None => self.terms.push((index, multiple)),
        }
        self.terms.retain(|&(_, multiple)| multiple != 0);
        self
    }

    /// The value of the offset, given those of its indices.
    pub fn evaluate(&self, value_of: impl Fn(IndexId) -> i64) -> i64 {
        self.terms.iter().fold(self.constant, |sum, &(index, multiple)| sum + multiple * value_of(index))
    }
}

impl From<i64> for Offset {
    fn from(constant: i64) -> Self {
        Self { constant, terms: ThinVec::new() }
    }
}

/// An operand of an instruction.
///
/// Offset and strides count elements of `pattern.dtype`, which may differ from the buffer's element type: the operand
/// then views the buffer's bytes. On chip they count within one partition, and `pattern.dims[0]` is the partitions.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub buffer: BufferId,
    /// The first partition, counted from the buffer's own first. Zero in HBM.
    pub partition: u8,
    pub offset: Offset,
    pub pattern: Pattern,
}

impl Access {
    /// `pattern`, from `offset` in the buffer's first partition.
    pub fn new(buffer: BufferId, offset: impl Into<Offset>, pattern: Pattern) -> Self {
        Self { buffer, partition: 0, offset: offset.into(), pattern }
    }
}
