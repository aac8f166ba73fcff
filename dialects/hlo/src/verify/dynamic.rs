//! Verifies the ops that take sizes as data.

use floe_mlir::{Op, Result, Value, ensure};

use super::{indexing, one_dim, product, result_shape, result_types, same_elements, scalar, shape};
use crate::{
    Conv,
    stablehlo::{
        DynamicBroadcastInDimOp, DynamicConvOp, DynamicGatherOp, DynamicIotaOp, DynamicPadOp, DynamicReshapeOp,
        RealDynamicSliceOp, SetDimensionSizeOp,
    },
};

pub fn broadcast_in_dim(op: DynamicBroadcastInDimOp<'_>) -> Result<()> {
    moves_elements(*op, &[op.output_dimensions()])?;
    shape::broadcast_in_dim(*op, op.broadcast_dimensions())
}

pub fn conv(op: DynamicConvOp<'_>) -> Result<()> {
    result_shape(*op, &product::batch_and_features(Conv::from(op))?)?;
    let (shape, count) = (op.padding().ty().shape(), op.lhs().ty().rank() as i64 - 2);
    ensure!(shape == [count, 2], op, "has padding of shape {shape:?}, but needs [{count}, 2]");
    Ok(())
}

pub fn gather(op: DynamicGatherOp<'_>) -> Result<()> {
    let (dims, rank) = (op.indexing(), op.operand().ty().rank());
    extents(*op, op.slice_sizes(), rank)?;
    indexing::gather_dims(*op, &dims)?;
    indexing::box_fits(*op, &dims.window_shape(rank, &op.result().ty().shape()))
}

pub fn iota(op: DynamicIotaOp<'_>) -> Result<()> {
    extents(*op, op.output_shape(), op.result().ty().rank())?;
    one_dim(*op, op.iota_dimension(), op.result())
}

pub fn pad(op: DynamicPadOp<'_>) -> Result<()> {
    scalar(*op, "padding value", op.padding_value())?;
    same_elements(*op, "operand and padding value", op.operand(), op.padding_value())?;
    extents(*op, op.edge_padding_low(), op.operand().ty().rank())?;
    moves_elements(*op, &[op.edge_padding_low(), op.edge_padding_high(), op.interior_padding()])
}

pub fn reshape(op: DynamicReshapeOp<'_>) -> Result<()> {
    moves_elements(*op, &[op.output_shape()])?;
    shape::reshape(*op)
}

pub fn slice(op: RealDynamicSliceOp<'_>) -> Result<()> {
    moves_elements(*op, &[op.start_indices(), op.limit_indices(), op.strides()])?;
    indexing::box_fits(*op, &op.result().ty().shape())
}

pub fn set_dimension_size(op: SetDimensionSizeOp<'_>) -> Result<()> {
    one_dim(*op, op.dimension(), op.operand())?;
    result_types(*op, &[op.operand().ty()])
}

/// Checks an op that keeps its operand's element type, and whose `lists` have an entry for each dimension of its result.
fn moves_elements<'c>(op: Op<'c>, lists: &[Value<'c>]) -> Result<()> {
    same_elements(op, "operand and result", op.operand(0), op.result(0))?;
    lists.iter().try_for_each(|&list| extents(op, list, op.result(0).ty().rank()))
}

pub fn extents(op: Op<'_>, list: Value<'_>, rank: usize) -> Result<()> {
    ensure!(list.ty().shape() == [rank as i64], op, "needs a list of {rank} sizes, but has {}", list.ty());
    Ok(())
}
