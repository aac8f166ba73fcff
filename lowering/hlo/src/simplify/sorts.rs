//! Sorts floats by minima and maxima alone, where nothing can tell one zero or one NaN from another.
//!
//! A stable sort otherwise carries each element's place through its network, and fetches the element at the end. Top-p
//! sampling needs neither. The network is that of `penguin-expand-sorts`, with the rows side by side.

use floe_hlo::{
    Direction::{Eq, Ge, Lt, Ne},
    Padding,
    stablehlo::{AnyOp, CompareOp, SelectOp, SortOp},
};
use floe_mlir::{FloatKind, Op, TypeKind, Value};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::{
    known::splat,
    regions::sole_op,
    tensor::{Combiner, Tensor},
};

/// A shorter row is ranked by counting sooner than it goes through the stages.
const SHORTEST_ROW: i64 = 1024;
/// How many values that come from the sorted ones are looked at.
const MOST_FOLLOWED: usize = 64;

pub fn by_extremes(sort: SortOp<'_>) -> Option<Tensor<'_>> {
    let (x, dim) = (Tensor::operand(*sort, 0), sort.sorted_dim());
    let length = x.size(dim);
    let has_infinity = matches!(x.element().kind(), TypeKind::Float(FloatKind::BF16 | FloatKind::F16 | FloatKind::F32));
    let is_long = length >= SHORTEST_ROW && x.counter(length) == x.f32();
    if !has_infinity || !is_long || !rises_to_nans(sort) || !is_seen_only_as_numbers(sort.result(0)) {
        return None;
    }

    // A NaN goes through as an infinity, like the padding, and the row's last places then get the NaNs back.
    let x = x.swap(0, dim);
    let mut paddings = vec![Padding::default(); x.rank()];
    paddings[0].high = (length as u64).next_power_of_two() as i64 - length;
    let padded = x.is_nan().select(x.like(f64::INFINITY), x).pad(&paddings, f64::INFINITY);
    let stages = (0..padded.size(0).ilog2()).flat_map(|phase| (0..=phase).map(move |step| (1 << phase, step == 0)));
    let sorted = stages.fold(padded, |rows, (run, opens_phase)| exchanged(rows, run, opens_phase));
    let sorted = sorted.reshape(&padded.shape()).slice(0, 0..length).swap(0, dim);

    let x = Tensor::operand(*sort, 0);
    let nans = x.is_nan().convert(x.f32()).reduce(Combiner::Add, &[dim]).spread(&x.shape(), &[dim]);
    Some((x.indices(dim, x.f32()) + nans).compare(Ge, length).select(x.like(f64::NAN), sorted))
}

/// One stage of the phase that merges runs of `run` elements. It compares two halves, and interleaves the results.
fn exchanged(rows: Tensor<'_>, run: i64, opens_phase: bool) -> Tensor<'_> {
    let merges = rows.ty().element_count() / (2 * run);
    let halves = if opens_phase {
        let runs = rows.reshape(&[run, 2, merges]);
        [runs.slice(1, 0..1), runs.slice(1, 1..2).reverse(&[0])]
    } else {
        [0, 1].map(|half| rows.reshape(&[2, run, merges]).slice(0, half..half + 1))
    };
    let [a, b] = halves.map(|half| half.reshape(&[run, merges]).broadcast(&[run, 2, merges], &[0, 2]));
    a.indices(1, a.signed(32)).compare(Ge, 1).select(a.max(b), a.min(b))
}

/// Whether the comparator is JAX's, by which the numbers rise and all NaNs come last.
fn rises_to_nans(sort: SortOp<'_>) -> bool {
    let block = sort.body_block();
    CompareOp::defining(block.terminator().operand(0)).is_some_and(|less| {
        let mut sides = less.operands().zip(block.arguments());
        less.is_total_order() && less.direction() == Lt && sides.all(|(key, x)| is_canonical(key, x).is_some())
    })
}

/// `Some` if `key` is `x` with one NaN for all, and perhaps with one zero.
fn is_canonical<'c>(key: Value<'c>, x: Value<'c>) -> Option<()> {
    let number = |value: Value<'c>| splat(value)?.as_float();
    let test = |select: SelectOp<'c>, direction| {
        CompareOp::defining(select.pred())
            .filter(|it| it.direction() == direction && !it.is_total_order() && it.lhs() == x)
    };
    let nans = SelectOp::defining(key)?;
    test(nans, Ne).filter(|is_nan| is_nan.rhs() == x)?;
    number(nans.on_true()).filter(|nan| nan.is_nan() && nan.is_sign_positive())?;
    if nans.on_false() == x {
        return Some(());
    }
    let zeros = SelectOp::defining(nans.on_false()).filter(|zeros| zeros.on_false() == x)?;
    (number(test(zeros, Eq)?.rhs())? == 0.0 && number(zeros.on_true())? == 0.0).then_some(())
}

/// Whether every use of `value` ends in an op that takes the zeros alike, and the NaNs.
fn is_seen_only_as_numbers(value: Value<'_>) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for user in value.users().filter(|&user| !forgets_bits(user)).collect_vec() {
            if !passes_on(user, value) || seen.len() == MOST_FOLLOWED {
                return false;
            }
            pending.extend(user.results().filter(|&result| seen.insert(result)));
        }
    }
    true
}

fn forgets_bits(op: Op<'_>) -> bool {
    match AnyOp::cast(op) {
        Some(AnyOp::Compare(compare)) => !compare.is_total_order(),
        Some(AnyOp::Convert(convert)) => convert.result().ty().element().is_integer(),
        op => matches!(op, Some(AnyOp::Exponential(_) | AnyOp::IsFinite(_))),
    }
}

/// Whether another zero or NaN in `operand` would at most give another zero or NaN in the result of `op`.
#[rustfmt::skip]
fn passes_on<'c>(op: Op<'c>, operand: Value<'c>) -> bool {
    use AnyOp::*;
    match AnyOp::cast(op) {
        Some(Divide(quotient)) => quotient.rhs() != operand,
        Some(Reduce(_) | ReduceWindow(_)) => matches!(sole_op(op.body_block()), Some(Add(_) | Maximum(_) | Minimum(_))),
        op => matches!(op, Some(
            Add(_) | BroadcastInDim(_) | Convert(_) | DynamicSlice(_) | Gather(_) | Maximum(_) | Minimum(_) | Multiply(_)
            | Negate(_) | Reshape(_) | Reverse(_) | Select(_) | Slice(_) | Subtract(_) | Transpose(_))),
    }
}
