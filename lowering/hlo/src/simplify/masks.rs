//! Writes a mask that follows from positions as selects on comparisons of indices, right where it is used.
//!
//! Selection then skips what the mask removes, whether it began as a `tril`, a table of constants or a sum, and
//! whether or not it came in through a loop or a call.

use floe_hlo::{
    Direction,
    stablehlo::{AddOp, AnyOp, DotGeneralOp, SelectOp},
    to_dims,
};
use floe_mlir::{Op, Value};
use itertools::Itertools;

use crate::{
    known::{Affine, Known, Mask, Number, Softmax},
    regions::sole_op,
    tensor::Tensor,
};

/// A term as low as this absorbs any score that is not astronomical itself. Adding -1e9 would not.
const GREATEST_ADDED_FILL: f64 = -0.99e30;
/// How many ops may lie between an added mask and its softmax.
const MOST_STEPS_TO_SOFTMAX: usize = 6;

/// For a choice between a float and a constant.
pub fn selected<'c>(select: SelectOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let [chosen, other] = [1, 2].map(|position| Tensor::operand(*select, position));
    let mask = known.mask(select.pred()).filter(|_| chosen.element().is_float())?;
    let (kept, fill, filled_if) = match [chosen, other].map(|side| known.splat(side.value)) {
        [None, Some(fill)] => (chosen, fill, Number::FALSE),
        [Some(fill), None] => (other, fill, Number::TRUE),
        _ => return None,
    };
    let mask = mask.with_outside(|condition| condition == filled_if)?;
    Some(match mask.inside {
        Some(_) => masked(kept, &mask, plainest_fill(fill, kept, select.result(), &mask, known)),
        None => masked(copy_of(*select), &mask, fill),
    })
}

/// For scores plus a mask that a softmax then takes, so that what lies outside has a weight of exactly zero.
pub fn added<'c>(sum: AddOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (scores, mask) = [0, 1].into_iter().find_map(|side| {
        Some((Tensor::operand(*sum, side), known.mask(sum.operand(1 - side))?.with_outside(removes)?))
    })?;
    // Scores that another mask has lowered would show through a finite fill.
    let absorbs = mask.outside.as_float() == Some(f64::NEG_INFINITY) || is_product(scores.value, known);
    if !absorbs || !matches!(exponentials(sum.result(), MOST_STEPS_TO_SOFTMAX), Some(1..)) {
        return None;
    }
    let adds_nothing = mask.inside.and_then(Number::as_float) == Some(0.0);
    if !adds_nothing {
        return Some(masked(copy_of(*sum), &mask, mask.outside));
    }
    Some(masked(scores, &mask, plainest_fill(mask.outside, scores, sum.result(), &mask, known)))
}

/// Minus infinity, if `fill` weighs exactly as little in the softmax of `result`. Its weight then need not be computed.
fn plainest_fill<'c>(
    fill: Number,
    scores: Tensor<'c>,
    result: Value<'c>,
    mask: &Mask,
    known: &mut Known<'c>,
) -> Number {
    let weighs_nothing = removes(fill) && is_product(scores.value, known) && is_outweighed(result, &mask.cuts);
    if weighs_nothing { Number::Float(f64::NEG_INFINITY) } else { fill }
}

fn removes(fill: Number) -> bool {
    fill.as_float().is_some_and(|fill| fill <= GREATEST_ADDED_FILL)
}

/// Whether only softmaxes take `scores`, and `cuts` keep a part of each of their rows.
fn is_outweighed(scores: Value<'_>, cuts: &[Affine]) -> bool {
    use AnyOp::*;
    let meets_each_row = |dims: &[usize]| meets_each_row(cuts, &scores.ty().shape(), dims);
    scores.users().all(|user| match AnyOp::cast(user) {
        Some(Reduce(peak)) => {
            matches!(sole_op(user.body_block()), Some(Maximum(_))) && meets_each_row(&to_dims(peak.dimensions()))
        }
        Some(Subtract(shift)) => shift.result().users().all(|exponential| {
            Softmax::with_exponential(exponential).is_some_and(|it| it.scores == scores && meets_each_row(&it.dims))
        }),
        Some(Convert(convert)) if convert.result().ty().element().is_float() => is_outweighed(convert.result(), cuts),
        Some(BroadcastInDim(_) | Reshape(_) | Transpose(_)) => {
            let cuts: Option<Vec<Affine>> = cuts.iter().map(|cut| cut.through(user)).collect();
            cuts.is_some_and(|cuts| is_outweighed(user.result(0), &cuts))
        }
        _ => false,
    })
}

/// Each cut keeps an interval of a row along `dims`, and intervals have a common point if any two of them do.
fn meets_each_row(cuts: &[Affine], shape: &[i64], dims: &[usize]) -> bool {
    let &[along] = dims else { return false };
    let at_best = |cut: &Affine| {
        let mut best = cut.clone().plus(cut.steps[along].max(0) * (shape[along] - 1));
        best.steps[along] = 0;
        best.bounds(shape).0 >= 0
    };
    let overlap = |(a, b): (&Affine, &Affine)| match a.steps[along] * b.steps[along] {
        0.. => true,
        -1 => a.clone().plus_scaled(b, 1).bounds(shape).0 >= 0,
        _ => false,
    };
    cuts.iter().all(at_best) && cuts.iter().tuple_combinations().all(overlap)
}

fn copy_of(op: Op<'_>) -> Tensor<'_> {
    Tensor::copy_op(op, &Tensor::operands(op), op.result(0).ty())
}

/// `kept` inside the region of `mask`, and `fill` outside it.
fn masked<'c>(kept: Tensor<'c>, mask: &Mask, fill: Number) -> Tensor<'c> {
    let fill = Tensor::splat(kept.builder(), &kept.shape(), fill.attribute(kept.element()));
    // A cut that ends the rows goes outermost, where it lets their loops stop early.
    let ends_rows = |cut: &&Affine| cut.steps.iter().rfind(|&&step| step != 0).is_some_and(|&step| step < 0);
    mask.cuts.iter().sorted_by_key(ends_rows).fold(kept, |kept, cut| is_inside(cut, kept).select(kept, fill))
}

fn is_inside<'c>(cut: &Affine, like: Tensor<'c>) -> Tensor<'c> {
    let terms = cut.steps.iter().enumerate().filter(|&(_, &step)| step != 0);
    let sum = terms.map(|(dim, &step)| like.indices(dim, like.signed(32)) * step).reduce(|sum, term| sum + term);
    (sum.expect("a cut has two sides") + cut.constant).compare(Direction::Ge, 0)
}

/// Whether `scores` come from a matmul, and have at most been scaled or capped since.
fn is_product<'c>(scores: Value<'c>, known: &mut Known<'c>) -> bool {
    use AnyOp::*;
    let earlier = |&later: &Value<'c>| {
        let op = later.defining_op()?;
        match AnyOp::cast(op)? {
            BroadcastInDim(_) | Convert(_) | Reshape(_) | Tanh(_) | Transpose(_) => Some(op.operand(0)),
            Divide(_) | Multiply(_) if known.splat(op.operand(1)).is_some() => Some(op.operand(0)),
            Multiply(_) if known.splat(op.operand(0)).is_some() => Some(op.operand(1)),
            _ => None,
        }
    };
    std::iter::successors(Some(scores), earlier).any(|value| DotGeneralOp::defining(value).is_some())
}

/// How many softmaxes take `scores`, if nothing else does.
fn exponentials(scores: Value<'_>, steps_left: usize) -> Option<usize> {
    use AnyOp::*;
    let through = |user: Op| match AnyOp::cast(user)? {
        Reduce(_) => matches!(sole_op(user.body_block()), Some(Maximum(_))).then_some(0),
        Subtract(shift) if shift.lhs() == scores => {
            shift.result().users().all(|next| matches!(AnyOp::cast(next), Some(Exponential(_)))).then_some(1)
        }
        // This is PyTorch's test for a row with nothing kept.
        Compare(test) => (crate::known::splat(test.rhs())?.as_float()? == f64::NEG_INFINITY).then_some(0),
        Add(_) | BroadcastInDim(_) | Convert(_) | Maximum(_) | Reshape(_) | Transpose(_) => {
            exponentials(user.result(0), steps_left.checked_sub(1)?)
        }
        _ => None,
    };
    scores.users().map(through).sum()
}
