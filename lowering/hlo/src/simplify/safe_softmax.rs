//! Removes the extra passes of PyTorch's softmax, which gives zeros for a row whose scores are all minus infinity.
//!
//! Such a row needs no test. With a finite maximum its exponentials are 0, and with a sum of at least 1 so are its
//! quotients. Neither bound changes any other row, and both cost one operation for each row.

use floe_hlo::{
    Direction,
    stablehlo::{AnyOp, DivideOp, ReduceOp, SelectOp},
    to_dims,
};
use floe_mlir::{Attribute, Builder, Value};

use crate::{
    known::{Known, Number, Softmax, unspread},
    regions::sole_op,
    tensor::{Combiner, Tensor},
};

pub fn guarded<'c>(select: SelectOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    if known.splat(select.on_true())? != Number::Float(0.0) {
        return None;
    }
    let quotient = DivideOp::defining(select.on_false())?;
    let sum = ReduceOp::defining(unspread(quotient.rhs())?.0)?;
    let softmax = Softmax::with_sum(sum)?;
    let divides_own_rows = quotient.lhs() == softmax.exponentials && softmax.by_row(quotient.rhs()).is_some();
    // A gradient reads the unguarded steps, which would then be computed twice.
    let is_private = quotient.result().users().count() == 1 && softmax.exponentials.users().count() == 2;
    if !divides_own_rows || !is_private || !is_empty_row(select.pred(), true, &softmax, known) {
        return None;
    }

    let (x, dims) = (Tensor::new(Builder::before(*select), softmax.scores), &softmax.dims[..]);
    let peak = x.reduce(Combiner::Max, dims);
    let weights = (x - peak.max(least_finite(peak)?).spread(&x.shape(), dims)).unary("exponential");
    let sum = weights.widen().reduce(Combiner::Add, dims).convert(x.element());
    Some(weights / sum.max(1.0).spread(&x.shape(), dims))
}

/// Whether `flag` has the value `holds` in exactly the rows whose scores are all minus infinity.
fn is_empty_row<'c>(flag: Value<'c>, holds: bool, softmax: &Softmax<'c>, known: &mut Known<'c>) -> bool {
    // Each `not` is looked through before the views around it are, so that those are judged as a whole.
    let (flag, holds) = without_negations(flag, holds);
    let Some(by_row) = softmax.by_row(flag) else { return false };
    let (by_row, holds) = without_negations(by_row, holds);
    let is_in_order = |(source, numbers): &(Value, _)| {
        source.ty().element_count() == by_row.ty().element_count()
            && *numbers == crate::known::Affine::row_major(&by_row.ty().shape())
    };
    let Some(fold) = unspread(by_row).filter(is_in_order).and_then(|(source, _)| ReduceOp::defining(source)) else {
        return false;
    };
    let folds_all = match sole_op(fold.body_block()) {
        Some(AnyOp::And(_)) => holds,
        Some(AnyOp::Or(_)) => !holds,
        _ => false,
    };
    let starts_afresh = known.splat(fold.operand(1)) == Some(Number::Int(holds.into()));
    let (test, holds) = without_negations(fold.operand(0), holds);
    let Some(AnyOp::Compare(test)) = test.defining_op().and_then(AnyOp::cast) else { return false };
    folds_all
        && starts_afresh
        && to_dims(fold.dimensions()) == softmax.dims
        && test.direction() == if holds { Direction::Eq } else { Direction::Ne }
        && test.lhs() == softmax.scores
        && known.splat(test.rhs()) == Some(Number::Float(f64::NEG_INFINITY))
}

fn without_negations(flag: Value<'_>, holds: bool) -> (Value<'_>, bool) {
    match flag.defining_op().and_then(AnyOp::cast) {
        Some(AnyOp::Not(not)) => without_negations(not.operand(), !holds),
        _ => (flag, holds),
    }
}

/// Its bits are one below those of minus infinity.
fn least_finite(like: Tensor<'_>) -> Option<f64> {
    let infinity = Attribute::float(like.element(), f64::NEG_INFINITY).as_bits()?;
    Attribute::from_bits(like.element(), infinity - 1).as_float()
}
