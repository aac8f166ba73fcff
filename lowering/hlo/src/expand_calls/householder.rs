//! QR by Householder's reflections, in the form of LAPACK's `geqrf` and `ungqr`, for batches of matrices.
//!
//! Reflection `j` is `I - tau v v^H`, where `v` is 0 above row `j` and 1 in it. Each trip of a loop applies one to whole
//! matrices under a mask, so every shape is static.

use floe_hlo::Direction::{Eq, Gt, Lt};
use floe_mlir::{Result, Type};

use crate::tensor::{Combiner, Tensor, repeat};

/// R in the upper triangle with each `v` below it, and then each `tau`.
pub fn factor(a: Tensor<'_>) -> Result<Vec<Tensor<'_>>> {
    let (shape, row, column) = (a.shape(), a.rank() - 2, a.rank() - 1);
    let count = shape[row].min(shape[column]);
    let taus = Tensor::full(a.builder(), Type::tensor(&[&shape[..row], &[count]].concat(), a.element()), 0.0);
    if a.ty().element_count() == 0 {
        return Ok(vec![a, taus]);
    }
    repeat(count, 0, &[a, taus], |step, carried| {
        let (a, x) = (carried[0], carried[0].at(column, step));
        let Reflection { v, tau, image } = Reflection::of(x, step);
        let done = x.indices(row, step.element()).compare(Gt, step).select(v, x).put(row, step, image);
        let (index, rest) = (a.indices(column, step.element()), reflect(a, v, tau.conjugate()));
        let a = index.compare(Gt, step).select(rest, index.compare(Eq, step).select(done.expand(&shape), a));
        Ok(vec![a, carried[1].put(row, step, tau.squeeze(column))])
    })
}

/// The first columns of the product of the reflections that [`factor`] gives, as many as `a` has.
pub fn multiply<'c>(a: Tensor<'c>, taus: Tensor<'c>) -> Result<Tensor<'c>> {
    let (row, column) = (a.rank() - 2, a.rank() - 1);
    if a.ty().element_count() == 0 {
        return Ok(a);
    }
    let count = taus.size(row);
    let identity = a.indices(row, a.signed(32)).compare(Eq, a.indices(column, a.signed(32))).select(a.like(1.0), 0.0);
    let product = repeat(count, 0, &[identity], |step, carried| {
        let step = -step + (count - 1);
        let v = with_unit_at(a.at(column, step), step);
        Ok(vec![reflect(carried[0], v, taus.at(row, step).unsqueeze(column))])
    })?;
    Ok(product[0])
}

/// The one that clears a column below a row. `tau` and `image` are matrices of one element.
struct Reflection<'c> {
    v: Tensor<'c>,
    tau: Tensor<'c>,
    /// What it leaves in that row, which is real.
    image: Tensor<'c>,
}

impl<'c> Reflection<'c> {
    fn of(x: Tensor<'c>, step: Tensor<'c>) -> Self {
        let row = x.rank() - 2;
        let (index, head) = (x.indices(row, step.element()), x.at(row, step));
        let over_rows = |x: Tensor<'c>, combiner| x.reduce(combiner, &[row]).unsqueeze(row);
        let sizes = index.compare(Lt, step).select(x.like(0.0), x).abs();
        let is_clear = over_rows(index.compare(Gt, step).select(sizes, 0.0), Combiner::Max).compare(Eq, 0.0);
        let is_done = is_clear & head.imag().compare(Eq, 0.0);

        // Beside the greatest element no square overflows, and none that matters underflows.
        let greatest = over_rows(sizes, Combiner::Max);
        let scaled = sizes / greatest.expand(&x.shape());
        let norm = over_rows(scaled * scaled, Combiner::Add).unary("sqrt") * greatest;
        // With the sign opposite to the head's, their difference does not cancel.
        let image = head.real().compare(Lt, 0.0).select(norm, -norm).convert(x.element());
        let divisor = is_done.select(head.like(1.0), head - image);
        Self {
            v: with_unit_at(x / divisor.expand(&x.shape()), step),
            tau: is_done.select(head.like(0.0), (image - head) / image),
            image: is_done.select(head, image),
        }
    }
}

/// Zeros above the row `step` of a column, and 1 in it.
fn with_unit_at<'c>(x: Tensor<'c>, step: Tensor<'c>) -> Tensor<'c> {
    let index = x.indices(x.rank() - 2, step.element());
    index.compare(Gt, step).select(x, index.compare(Eq, step).select(x.like(1.0), 0.0))
}

/// `(I - tau v v^H) a`.
fn reflect<'c>(a: Tensor<'c>, v: Tensor<'c>, tau: Tensor<'c>) -> Tensor<'c> {
    let (shape, row) = (a.shape(), a.rank() - 2);
    let projections = (v.conjugate().expand(&shape) * a).reduce_across(Combiner::Add, &[row]);
    a - (v * tau.expand(&v.shape())).expand(&shape) * projections
}
