//! Lowers padding, for `pad` and for the inputs of windowed ops.
//!
//! The whole result is filled first. One long run costs less than thin borders, whatever layout the tensor is given.

use floe_hlo::Padding;
use floe_mlir::{Builder, Type, Value};

use itertools::izip;

use super::{
    body::{load, tabulate},
    scalar::Scalar,
    shape::{Run, counts, places, read_box, write_box},
};

#[derive(Clone, Copy)]
pub enum Filler<'c> {
    Zero,
    /// The element of a tensor of rank 0.
    Scalar(Value<'c>),
}

pub fn pad<'c>(b: Builder<'c>, tensor: Value<'c>, paddings: &[Padding], filler: Filler<'c>) -> Value<'c> {
    if paddings.iter().all(|&padding| padding == Padding::default()) {
        return tensor;
    }
    let (sizes, element) = (tensor.ty().shape(), tensor.ty().element());
    let shape: Vec<i64> = izip!(paddings, &sizes).map(|(padding, &size)| padding.padded_size(size)).collect();
    let (source, dest): (Vec<Run>, Vec<Run>) =
        izip!(paddings, sizes).map(|(&padding, size)| kept(padding, size)).unzip();
    if counts(&dest) == shape {
        return read_box(b, tensor, &source);
    }

    let ty = Type::tensor(&shape, element);
    let fill = |b: Builder<'c>, _: &[Value<'c>]| match filler {
        Filler::Zero => Scalar::from_bits(b, element, 0),
        Filler::Scalar(value) => load(b, value, &[]),
    };
    if dest.iter().any(|run| run.count == 0) {
        return tabulate(b, ty, fill);
    }
    write_box(b, tabulate(b, ty, fill), &dest, |b, axes| load(b, tensor, &places(&source, axes)))
}

/// The elements of one dimension that negative padding does not cut off, and where they go.
fn kept(padding: Padding, size: i64) -> (Run, Run) {
    let step = padding.interior + 1;
    let cut = |edge: i64| (step - 1 - edge.min(0)) / step;
    let (first, count) = (cut(padding.low), (size - cut(padding.low) - cut(padding.high)).max(0));
    (Run::new(first, 1, count), Run::new(padding.low + first * step, step, count))
}
