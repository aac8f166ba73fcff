//! Drops the sum of a row's deviations from its own mean, which is zero but for rounding.
//!
//! The gradient of a variance has one, for the mean's part in it. It costs a normalisation's gradient a third of its passes.
//! There the deviations are negated and weighted by their row's cotangent. A plainer sum stays, since a program that
//! centres its data twice wants that very rounding.

use floe_hlo::{
    stablehlo::{AnyOp, DivideOp, ReduceOp},
    to_dims,
};
use floe_mlir::{Builder, Value};

use crate::{
    known::{by_row, is_sum, is_view, splat},
    tensor::Tensor,
};

/// How many signs and factors may lie between the sum and the deviations.
const MOST_FACTORS: usize = 4;

/// Zero, or a NaN in each row whose terms would not all be finite.
pub fn cancelled<'c>(sum: ReduceOp<'c>) -> Option<Tensor<'c>> {
    let (ty, dims) = (sum.result(0).ty(), to_dims(sum.dimensions()));
    let is_wide = ty.element().is_float() && ty.element().bit_width() >= Some(32);
    if !is_sum(sum) || !is_wide || sum.operand(0).ty().element_count() == 0 {
        return None;
    }
    let (mut term, mut factors, mut is_negated) = (sum.operand(0), Vec::new(), false);
    for _ in 0..=MOST_FACTORS {
        let op = term.defining_op()?;
        match AnyOp::cast(op)? {
            AnyOp::Negate(_) => (term, is_negated) = (op.operand(0), true),
            AnyOp::Multiply(_) => {
                let is_finite = |factor| splat(factor).and_then(|it| it.as_float()).is_some_and(f64::is_finite);
                let side =
                    (0..2).find(|&side| is_finite(op.operand(side)) || by_row(op.operand(side), &dims).is_some())?;
                factors.extend(by_row(op.operand(side), &dims).filter(|_| !is_finite(op.operand(side))));
                term = op.operand(1 - side);
            }
            AnyOp::Subtract(deviation) if is_negated && !factors.is_empty() => {
                let mean =
                    unrounded_by_row(deviation.rhs(), &dims).filter(|&mean| is_mean(mean, deviation.lhs(), &dims))?;
                let zeros = factors.into_iter().chain([mean]).map(|factor| {
                    Tensor::new(Builder::before(*sum), factor).reshape(&ty.shape()).convert(ty.element()) * 0.0
                });
                return zeros.reduce(|sum, zero| sum + zero);
            }
            _ => return None,
        }
    }
    None
}

/// Whether `mean` has the mean of each row of `x`. Rows run along `dims`.
fn is_mean<'c>(mean: Value<'c>, x: Value<'c>, dims: &[usize]) -> bool {
    let length: i64 = dims.iter().map(|&dim| x.ty().shape()[dim]).product();
    let sums = DivideOp::defining(mean)
        .filter(|quotient| splat(quotient.rhs()).and_then(|it| it.as_float()) == Some(length as f64))
        .and_then(|quotient| ReduceOp::defining(unrounded_by_row(quotient.lhs(), &[])?));
    sums.is_some_and(|sums| is_sum(sums) && sums.operand(0) == x && to_dims(sums.dimensions()) == dims)
}

/// As [`by_row`], with no conversion on the way.
fn unrounded_by_row<'c>(value: Value<'c>, dims: &[usize]) -> Option<Value<'c>> {
    let viewed = |view: &Value<'c>| Some(view.defining_op().filter(|&op| is_view(op))?.operand(0));
    by_row(value, dims).filter(|&source| std::iter::successors(Some(value), viewed).last() == Some(source))
}
