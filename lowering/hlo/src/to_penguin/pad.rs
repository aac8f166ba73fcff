//! Lowers padding, for `pad` and for the inputs of windowed ops.
//!
//! The borders are filled slab by slab, so that no element is written twice unless there is interior padding.

use floe_hlo::Padding;
use floe_mlir::{Builder, Type, Value};
use floe_penguin::Build;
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
    let filled = if dest.iter().any(|run| run.step > 1) {
        tabulate(b, ty, fill)
    } else {
        borders(&shape, &dest).iter().fold(b.empty(ty), |padded, slab| write_box(b, padded, slab, fill))
    };
    write_box(b, filled, &dest, |b, axes| load(b, tensor, &places(&source, axes)))
}

/// The elements of one dimension that negative padding does not cut off, and where they go.
fn kept(padding: Padding, size: i64) -> (Run, Run) {
    let step = padding.interior + 1;
    let cut = |edge: i64| (step - 1 - edge.min(0)) / step;
    let (first, count) = (cut(padding.low), (size - cut(padding.low) - cut(padding.high)).max(0));
    (Run::new(first, 1, count), Run::new(padding.low + first * step, step, count))
}

/// Disjoint boxes that cover all of `shape` but the solid box `inner`.
fn borders(shape: &[i64], inner: &[Run]) -> Vec<Vec<Run>> {
    let mut rest: Vec<Run> = shape.iter().copied().map(Run::whole).collect();
    let mut slabs = Vec::new();
    for (dim, &run) in inner.iter().enumerate() {
        let end = run.first + run.count;
        for edge in [Run::whole(run.first), Run::new(end, 1, shape[dim] - end)] {
            rest[dim] = edge;
            slabs.extend((edge.count > 0).then(|| rest.clone()));
        }
        rest[dim] = run;
    }
    slabs
}
