//! Lowers the ops that make tensors, or move elements to places known at compile time.

use floe_hlo::{
    stablehlo::{BroadcastInDimOp, ConcatenateOp, ConstantOp, ReverseOp, SliceOp, TransposeOp},
    to_dims,
};
use floe_mlir::{Builder, Type, Value};
use floe_penguin::{Build, Index, Store};
use itertools::izip;

use super::{
    body::{along, is_empty, load, point, tabulate},
    scalar::Scalar,
};
use crate::known::splat;

/// Evenly spaced places along one dimension.
#[derive(Clone, Copy)]
pub struct Run {
    pub first: i64,
    pub step: i64,
    pub count: i64,
}

impl Run {
    pub fn new(first: i64, step: i64, count: i64) -> Self {
        // The step of a single place may be anything, and would only overflow later arithmetic.
        Self { first, step: if count > 1 { step } else { 1 }, count }
    }

    pub fn whole(size: i64) -> Self {
        Self::new(0, 1, size)
    }
}

/// The indices of the place that `axes` choose in a box.
pub fn places<'c>(runs: &[Run], axes: &[Value<'c>]) -> Vec<Index<'c>> {
    runs.iter().zip(axes).map(|(run, &axis)| Index::from(axis) * run.step + run.first).collect()
}

pub fn counts(runs: &[Run]) -> Vec<i64> {
    runs.iter().map(|run| run.count).collect()
}

/// Copies a box out of `tensor`.
pub fn read_box<'c>(b: Builder<'c>, tensor: Value<'c>, runs: &[Run]) -> Value<'c> {
    tabulate(b, Type::tensor(&counts(runs), tensor.ty().element()), |b, axes| load(b, tensor, &places(runs, axes)))
}

/// Replaces a box of `dest`.
pub fn write_box<'c>(
    b: Builder<'c>,
    dest: Value<'c>,
    runs: &[Run],
    element: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Scalar<'c>,
) -> Value<'c> {
    let store =
        |b, axes: &[Value<'c>]| Store { value: element(b, axes).value, indices: places(runs, axes), mask: None };
    b.update(dest, &counts(runs), store).with_unique(true).result()
}

pub fn constant<'c>(b: Builder<'c>, op: ConstantOp<'c>) -> Value<'c> {
    match splat(op.result()) {
        Some(_) => tabulate(b, op.result().ty(), |b, axes| load(b, op.result(), &point(axes))),
        None => b.constant(op.value()),
    }
}

pub fn iota<'c>(b: Builder<'c>, ty: Type<'c>, dim: usize) -> Value<'c> {
    let long = ty.shape()[dim] > i32::MAX.into() || ty.element().signless() == Type::integer(b.context(), 64);
    let counter = Type::integer(b.context(), if long { 64 } else { 32 });
    tabulate(b, ty, |b, axes| Scalar::from_axis(b, axes[dim], counter).convert(ty.element()))
}

pub fn broadcast_in_dim<'c>(b: Builder<'c>, op: BroadcastInDimOp<'c>) -> Value<'c> {
    let (from, to) = (op.operand().ty().shape(), op.result().ty().shape());
    tabulate(b, op.result().ty(), |b, axes| {
        let index = |(size, dim): (i64, usize)| if size == to[dim] { axes[dim].into() } else { Index::from(0) };
        load(b, op.operand(), &izip!(from, to_dims(op.broadcast_dimensions())).map(index).collect::<Vec<_>>())
    })
}

pub fn transpose<'c>(b: Builder<'c>, op: TransposeOp<'c>) -> Value<'c> {
    let dims = to_dims(op.permutation());
    tabulate(b, op.result().ty(), |b, axes| load(b, op.operand(), &along(dims.len(), &[(&dims, axes)])))
}

pub fn reverse<'c>(b: Builder<'c>, op: ReverseOp<'c>) -> Value<'c> {
    let mut runs: Vec<Run> = op.operand().ty().shape().into_iter().map(Run::whole).collect();
    for dim in to_dims(op.dimensions()) {
        runs[dim] = Run::new(runs[dim].count - 1, -1, runs[dim].count);
    }
    read_box(b, op.operand(), &runs)
}

pub fn slice<'c>(b: Builder<'c>, op: SliceOp<'c>) -> Value<'c> {
    let runs = izip!(op.start_indices(), op.strides(), op.result().ty().shape());
    read_box(b, op.operand(), &runs.map(|(first, step, count)| Run::new(first, step, count)).collect::<Vec<_>>())
}

pub fn concatenate<'c>(b: Builder<'c>, op: ConcatenateOp<'c>) -> Value<'c> {
    let (dim, mut joined, mut filled) = (op.dimension() as usize, b.empty(op.result().ty()), 0);
    for input in op.operands().filter(|&input| !is_empty(input)) {
        let mut runs: Vec<Run> = input.ty().shape().into_iter().map(Run::whole).collect();
        runs[dim].first = filled;
        filled += runs[dim].count;
        joined = write_box(b, joined, &runs, |b, axes| load(b, input, &point(axes)));
    }
    joined
}
