//! How a kernel is laid on the machine, and what its code then costs.

mod estimate;
mod machine;
mod shard;

pub use estimate::{check_legal, cost_in, estimate, obeys_rules};
pub use machine::{ALWAYS_SHARD, FOR_NKI, Machine, MachineKey};
pub use shard::Shard;

use crate::kernel::{Axes, Axis};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The parallel axis that lies along the partitions. Without one, a single partition does the work.
    pub lanes: Option<Axis>,
    /// The parallel axes in the order of their block loops, outermost first.
    pub order: Axes,
    /// By axis: how many of its steps are on the chip together.
    pub blocks: Vec<i64>,
    /// How two cores divide it. Without one, the first core does the work.
    pub shard: Option<Shard>,
    /// Whether a matmul's operands that need transposing get it from the transfers that load them, and not from Tensor.
    pub dma_transposes: bool,
    /// Whether Vector and plain transfers transpose a stationary operand of 16 bits, where they can.
    pub vector_transposes: bool,
    /// The percentage of each row that transfers transpose, for an operand that comes from local tensors.
    pub dma_share: i64,
    /// If the result is a sum: how many elements at the end of each row of a block the store adds as it moves them.
    pub dma_sums: i64,
}

impl Plan {
    pub fn block(&self, axis: Axis) -> i64 {
        self.blocks[axis.index()]
    }

    /// The cores that have work.
    pub fn cores(&self) -> std::ops::Range<u8> {
        0..1 + u8::from(self.shard.is_some())
    }
}
