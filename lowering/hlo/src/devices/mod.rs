//! The passes on collectives, and what they share.
//!
//! After `hlo-number-devices`, every number in a group is a device's. After `hlo-expand-collectives`, every collective
//! is one that [`Party`] builds: it has one operand and groups of one size, and the DMA engines can do it.

pub mod expand;
pub mod number;
mod party;
pub mod scatter_reductions;
pub mod shard_rows;

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Op, Type};

pub use self::party::{Party, by_device, combiner_op};

pub fn is_collective(op: Op<'_>) -> bool {
    use AnyOp::*;
    matches!(
        AnyOp::cast(op),
        Some(
            AllGather(_)
                | AllReduce(_)
                | AllToAll(_)
                | CollectiveBroadcast(_)
                | CollectivePermute(_)
                | CollectiveReduce(_)
                | CrossReplicaSum(_)
                | ReduceScatter(_)
        )
    )
}

/// Whether `op` is a collective that must run even if its result is unused. All devices drop any other alike, but one
/// in a branch may be what a device in another arm waits for.
pub fn must_run(op: Op<'_>) -> bool {
    is_collective(op) && op.ancestors().any(|outer| matches!(AnyOp::cast(outer), Some(AnyOp::Case(_) | AnyOp::If(_))))
}

fn bytes(ty: Type<'_>) -> u64 {
    ty.element_count() as u64 * ty.element().byte_width().unwrap_or(8) as u64
}
