//! Slices and padding whose amounts are data. Each becomes one look-up for each dimension.

use floe_hlo::{
    Conv,
    Direction::{Eq, Ge, Lt},
    stablehlo::{DynamicConvOp, DynamicPadOp, RealDynamicSliceOp},
};
use floe_mlir::{Result, Type};
use itertools::izip;

use crate::tensor::Tensor;

pub fn slice(op: RealDynamicSliceOp<'_>) -> Tensor<'_> {
    let [operand, starts, strides] = [0, 1, 3].map(|index| Tensor::operand(*op, index));
    op.result().ty().shape().into_iter().enumerate().fold(operand, |sliced, (dim, size)| {
        sliced.take(dim, positions(sliced, size) * entry(strides, dim) + entry(starts, dim), 0)
    })
}

pub fn pad(op: DynamicPadOp<'_>) -> Tensor<'_> {
    let [operand, filler, lows, interiors] = [0, 1, 2, 4].map(|index| Tensor::operand(*op, index));
    op.result().ty().shape().into_iter().enumerate().fold(operand, |padded, (dim, size)| {
        pad_along(padded, dim, size, [entry(lows, dim), entry(interiors, dim) + 1], filler)
    })
}

/// Pads the input to just what the windows read, and convolves that without padding.
pub fn conv(op: DynamicConvOp<'_>) -> Result<Tensor<'_>> {
    let [mut input, kernel, edges] = [0, 1, 2].map(|index| Tensor::operand(*op, index));
    let ([from, _, to], ty) = (Conv::from(op).layouts(), op.result().ty());
    let zero = Tensor::full(input.builder(), Type::tensor(&[], input.element()), 0.0);
    for (number, (slide, from, to)) in izip!(Conv::from(op).slides()?, from.spatial, to.spatial).enumerate() {
        let low = entry(edges.flatten(), 2 * number);
        let step = low.like((slide.padding.interior + 1) as f64);
        input = pad_along(input, from, slide.span(ty.shape()[to]), [low, step], zero);
    }
    let kept = op.attributes().into_iter().filter(|&(name, _)| name != "lhs_dilation");
    Ok(input.build("stablehlo.convolution", &[kernel], ty, |conv| conv.attributes(kept)))
}

/// Makes `dim` have `size` elements, of which element `low + i * step` is the old element `i`.
fn pad_along<'c>(x: Tensor<'c>, dim: usize, size: i64, [low, step]: [Tensor<'c>; 2], filler: Tensor<'c>) -> Tensor<'c> {
    let offsets = positions(x, size) - low;
    let sources = offsets / step;
    let kept = offsets.compare(Ge, 0) & (sources * step).compare(Eq, offsets) & sources.compare(Lt, x.size(dim));
    let taken = x.take(dim, sources, 0);
    kept.broadcast(&taken.shape(), &[dim]).select(taken, filler)
}

fn positions(near: Tensor<'_>, size: i64) -> Tensor<'_> {
    Tensor::iota(near.builder(), Type::tensor(&[size], near.signed(32)), 0)
}

fn entry(list: Tensor<'_>, index: usize) -> Tensor<'_> {
    list.slice(0, index as i64..index as i64 + 1).reshape(&[]).convert(list.signed(32))
}
