//! Buffers: where they live, what they hold and what they are for.

use std::sync::Arc;

use floe_isa::Space;
use smallvec::SmallVec;

use super::{ElementType, LocId};

/// An index into [`super::Function::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub u32);

impl BufferId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a buffer is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Allocated by the function, with undefined contents.
    #[default]
    Temporary,
    /// A temporary in HBM that holds evicted tiles. The profile counts its traffic apart.
    Spill,
    /// Read-only HBM with these bytes: row-major, little-endian, one for each boolean.
    Constant(Arc<[u8]>),
    /// A parameter. The entry function only reads its own; a kernel may also write one.
    Input,
    /// A parameter that receives a result.
    Output,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub space: Space,
    pub element: ElementType,
    /// Row-major. On chip the first dimension is the partitions, and at least one more follows.
    pub shape: SmallVec<[u64; 2]>,
    /// In bytes: from the start of HBM, or on chip from the start of each partition.
    pub address: Option<u64>,
    /// On chip, the partition that holds row 0.
    pub first_partition: u8,
    pub role: Role,
    /// For an output of the entry function: the position of the input whose memory and contents it starts with.
    /// Instructions name that memory only as the output.
    pub donor: Option<usize>,
    pub location: LocId,
}

/// What one pass of the back end tells the next about a buffer. The default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// Its place in the order in which the function's buffers were made, which breaks the allocators' ties.
    pub id: Option<u32>,
    /// The inlined call that allocated it. Buffers of one frame that overlap are views of the same bytes.
    pub frame: u32,
    /// Whether an allocator chose its address, and so may choose another.
    pub is_movable: bool,
    /// For how many instructions after its last use its space had better stay empty.
    pub reuse_distance: u32,
}

impl Buffer {
    /// A temporary with no address yet.
    pub fn new(space: Space, element: impl Into<ElementType>, shape: &[u64], location: LocId) -> Self {
        let (element, shape) = (element.into(), shape.into());
        Self { space, element, shape, address: None, first_partition: 0, role: Role::Temporary, donor: None, location }
    }

    #[must_use]
    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// How many partitions the buffer spans. HBM has none, and counts as one.
    pub fn partitions(&self) -> u64 {
        if self.space == Space::Hbm { 1 } else { self.shape[0] }
    }

    /// How far the buffer reaches from its address: all its bytes in HBM, those of one partition on chip.
    pub fn bytes(&self) -> u64 {
        let addressed = &self.shape[usize::from(self.space != Space::Hbm)..];
        addressed.iter().fold(self.element.bytes(), |bytes, &extent| bytes.saturating_mul(extent))
    }
}
