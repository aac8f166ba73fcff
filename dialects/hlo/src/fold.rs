//! Folds for the ops that turn out to move or change nothing.

use floe_mlir::{Op, Value};

use crate::stablehlo::{AnyOp, ReshapeOp, TransposeOp};

pub fn fold(op: Op<'_>) -> Option<Value<'_>> {
    let (operand, ty) = (op.operands().next()?, op.result(0).ty());
    let same = match AnyOp::cast(op)? {
        AnyOp::Convert(_) | AnyOp::BitcastConvert(_) | AnyOp::Slice(_) => operand,
        AnyOp::Reshape(_) if operand.ty() == ty => operand,
        AnyOp::Reshape(_) => ReshapeOp::defining(operand)?.operand(),
        AnyOp::BroadcastInDim(broadcast) if broadcast.broadcast_dimensions().is_sorted() => operand,
        AnyOp::Transpose(transpose) if transpose.permutation().is_sorted() => operand,
        AnyOp::Transpose(transpose) => undone(transpose)?,
        AnyOp::Reverse(reverse) if reverse.dimensions().is_empty() => operand,
        AnyOp::Concatenate(_) if op.operand_count() == 1 => operand,
        AnyOp::Pad(pad) if pad.edge_padding_low().iter().chain(&pad.interior_padding()).all(|&n| n == 0) => operand,
        _ => return None,
    };
    (same.ty() == ty && ty.is_static()).then_some(same)
}

/// The operand of the transpose that `outer` undoes.
fn undone(outer: TransposeOp<'_>) -> Option<Value<'_>> {
    let inner = TransposeOp::defining(outer.operand())?;
    let first = inner.permutation();
    outer.permutation().iter().map(|&dim| first.get(dim as usize)).is_sorted().then(|| inner.operand())
}
