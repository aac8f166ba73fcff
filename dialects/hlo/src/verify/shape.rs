//! Verifies the ops that move elements to places known at compile time.

use floe_mlir::{Op, Result, bail, ensure};
use itertools::izip;

use super::{distinct_dims, result_shape, same_elements, scalar, sizes};
use crate::{
    other_dims,
    stablehlo::{BroadcastOp, ConcatenateOp, PadOp, ReverseOp, SliceOp, TransposeOp},
    to_dims,
    window::per_dim,
};

pub fn broadcast(op: BroadcastOp<'_>) -> Result<()> {
    same_elements(*op, "operand and result", op.operand(), op.result())?;
    result_shape(*op, &[op.broadcast_sizes(), op.operand().ty().shape()].concat())
}

pub fn broadcast_in_dim(op: Op<'_>, dims: Vec<i64>) -> Result<()> {
    let (operand, result) = (op.operand(0).ty(), op.result(0).ty());
    let dims = per_dim(op, "dims", to_dims(dims), operand.rank())?;
    distinct_dims(op, "dims", &dims, result)?;
    for (dim, (from, to)) in operand.shape().into_iter().zip(sizes(result, &dims)).enumerate() {
        ensure!(from == 1 || from == to, op, "cannot broadcast dimension {dim} from size {from} to {to}");
    }
    Ok(())
}

pub fn concatenate(op: ConcatenateOp<'_>) -> Result<()> {
    let Some(first) = op.inputs().first().map(|input| input.ty()) else { bail!(op, "has no inputs") };
    let dim = op.dimension() as usize;
    distinct_dims(*op, "dim", &[dim], first)?;
    let others = other_dims(first.rank(), &[&[dim]]);
    let mut joined = first.shape();
    for ty in op.inputs()[1..].iter().map(|input| input.ty()) {
        let fits = ty.rank() == first.rank() && sizes(ty, &others) == sizes(first, &others);
        ensure!(fits, op, "joins {first} and {ty}, which may differ only in dimension {dim}");
        joined[dim] = joined[dim].saturating_add(ty.shape()[dim]);
    }
    result_shape(*op, &joined)
}

pub fn pad(op: PadOp<'_>) -> Result<()> {
    scalar(*op, "padding value", op.padding_value())?;
    let padded = izip!(op.paddings()?, op.operand().ty().shape()).map(|(padding, size)| padding.padded_size(size));
    result_shape(*op, &padded.collect::<Vec<_>>())
}

pub fn reshape(op: Op<'_>) -> Result<()> {
    let (from, to) = (op.operand(0).ty().element_count(), op.result(0).ty().element_count());
    ensure!(from == to, op, "turns {from} elements into {to}");
    Ok(())
}

pub fn reverse(op: ReverseOp<'_>) -> Result<()> {
    distinct_dims(*op, "dims", &to_dims(op.dimensions()), op.operand().ty())?;
    result_shape(*op, &op.operand().ty().shape())
}

pub fn slice(op: SliceOp<'_>) -> Result<()> {
    let shape = op.operand().ty().shape();
    let list = |name, values| per_dim(*op, name, values, shape.len());
    let (starts, limits) = (list("start_indices", op.start_indices())?, list("limit_indices", op.limit_indices())?);
    let mut sliced = Vec::new();
    for (dim, (&size, start, limit, stride)) in
        izip!(&shape, starts, limits, list("strides", op.strides())?).enumerate()
    {
        ensure!([0, start, limit, size].is_sorted(), op, "takes {start}:{limit} of dimension {dim}, of size {size}");
        ensure!(stride > 0, op, "has stride {stride} in dimension {dim}, which must be positive");
        sliced.push(((limit - start) as u64).div_ceil(stride as u64) as i64);
    }
    result_shape(*op, &sliced)
}

pub fn transpose(op: TransposeOp<'_>) -> Result<()> {
    let operand = op.operand().ty();
    let dims = per_dim(*op, "dims", to_dims(op.permutation()), operand.rank())?;
    distinct_dims(*op, "dims", &dims, operand)?;
    result_shape(*op, &sizes(operand, &dims))
}
