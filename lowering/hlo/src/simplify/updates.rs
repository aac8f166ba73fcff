//! Moves an update behind the ops that read the tensor as it was, so that it can work in place.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Builder, Op};

/// Puts `op` just before its first user, if it is an update and that takes it past a reader of its tensor.
pub fn after_readers<'c>(op: Op<'c>) -> Option<()> {
    let (AnyOp::DynamicUpdateSlice(_) | AnyOp::Scatter(_)) = AnyOp::cast(op)? else { return None };
    let in_block = |user: Op<'c>| user.ancestors().find(|around| around.block() == op.block());
    let earliest = |a: Op<'c>, b: Op<'c>| if a == b || a.is_before(b) { a } else { b };
    let first_user = op.results().flat_map(|result| result.users()).filter_map(in_block).reduce(earliest)?;
    let mut readers = op.operand(0).users().filter_map(in_block).filter(|&reader| reader != op && reader != first_user);
    readers
        .any(|reader| op.is_before(reader) && reader.is_before(first_user))
        .then(|| Builder::before(first_user).move_op(op))
}
