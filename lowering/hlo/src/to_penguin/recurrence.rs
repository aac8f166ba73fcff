//! Lowers what `hlo-scan-recurrences` writes: a scan that composes the steps h' = a·h + b, and its use on a first state.

use floe_hlo::stablehlo::{AddOp, BroadcastInDimOp, MultiplyOp, ReduceWindowOp};
use floe_mlir::{Block, Builder, FloatKind, Type, TypeKind, Value};
use floe_penguin::Build;

use super::{
    body::{load, point, tabulate},
    reduce::as_scan,
    scalar::Scalar,
};
use crate::known::splat;

pub fn recurrence<'c>(b: Builder<'c>, sum: AddOp<'c>) -> Option<Value<'c>> {
    let (scaled, ty) = (MultiplyOp::defining(sum.lhs())?, sum.result().ty());
    let scan = ReduceWindowOp::defining(sum.rhs()).filter(|scan| scan.result_count() == 2)?;
    let last = ty.rank().checked_sub(1)?;
    let is_same_along_rows = splat(scaled.rhs()).is_some()
        || BroadcastInDimOp::defining(scaled.rhs())
            .is_some_and(|it| !it.broadcast_dimensions().contains(&(last as i64)));
    let is_applied = [scaled.lhs(), sum.rhs()] == [scan.result(0), scan.result(1)] && is_same_along_rows;
    let is_f32 = ty.element().kind() == TypeKind::Float(FloatKind::F32);
    if !is_applied || !is_f32 || as_scan(scan) != Some((last, false)) || !composes_steps(scan.body_block()) {
        return None;
    }

    Some(tabulate(b, ty, |b, axes| {
        let at = |place: floe_penguin::Index<'c>| [point(&axes[..last]), vec![place]].concat();
        let row = Type::tensor(&ty.shape()[last..], ty.element());
        let steps = b.nest(&[row, row], |b, trip| {
            [0, 1].map(|input| load(b, scan.operand(input), &at(trip[0].into())).value).to_vec()
        });
        let states = b.recurrence(steps, load(b, scaled.rhs(), &at(0.into())).value);
        Scalar::new(b, b.load(states, &point(&axes[last..])), ty.element())
    }))
}

/// Whether a combiner makes (a·c, b·c + d) of (a, b) and (c, d).
fn composes_steps<'c>(combiner: Block<'c>) -> bool {
    let [a, b, c, d] = [0, 1, 2, 3].map(|position| combiner.argument(position));
    let is_product =
        |value, factors: [Value<'c>; 2]| MultiplyOp::defining(value).is_some_and(|it| it.operands().eq(factors));
    let end = combiner.terminator();
    is_product(end.operand(0), [a, c])
        && AddOp::defining(end.operand(1)).is_some_and(|sum| is_product(sum.lhs(), [b, c]) && sum.rhs() == d)
}
