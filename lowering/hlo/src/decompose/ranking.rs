//! Finding the greatest or least elements by plain reductions, which the engines compute and a sort is not.
//!
//! The engines compare in `f32`, which knows neither the total order of floats nor all 32 bits of an integer. So an
//! element becomes one or two *digits* of 16 bits that rank as it does, and elements are compared digit by digit.

use floe_hlo::{
    Direction::{Eq, Ge, Gt, Lt},
    Padding, is_complex,
    stablehlo::{SliceOp, SortOp},
};
use floe_mlir::{Result, Type};
use itertools::{Itertools, izip};

use crate::{
    known::counts_along,
    regions::sole_comparison,
    tensor::{Combiner, Tensor, repeat},
};

/// Each element costs a few passes over its row. For more than this, sorting the row is faster.
const MOST_ROUNDS: i64 = 256;
const UNROLLED_ROUNDS: i64 = 64;

/// The greatest or least element along `dim`, where a NaN beats all, and its first index as a [`Tensor::counter`].
pub fn first_extreme(x: Tensor<'_>, dim: usize, combiner: Combiner) -> [Tensor<'_>; 2] {
    let (best, tied) = if x.element().is_integer() && x.width() <= 32 {
        let (digits, tied) = extreme_digits(&to_digits(x), dim, combiner);
        (from_digits(&digits, x.element()), tied)
    } else {
        let wide = x.widen();
        let best = wide.reduce(combiner, &[dim]);
        (best.convert(x.element()), wide.compare(Eq, best.spread(&x.shape(), &[dim])) | wide.is_nan())
    };
    let size = x.size(dim);
    [best, tied.select(x.indices(dim, x.counter(size)), size).reduce(Combiner::Min, &[dim])]
}

/// The `k` greatest or least along the last dimension in total order, and their indices. Ties go to the lower index.
pub fn top_k(x: Tensor<'_>, k: i64, combiner: Combiner) -> Result<[Tensor<'_>; 2]> {
    let last = x.rank() - 1;
    if !fits_rounds(x, last, k) {
        let direction = if combiner == Combiner::Max { Gt } else { Lt };
        let sorted = Tensor::sort(&[x, x.indices(last, x.signed(32))], last, |pairs| match x.element().is_float() {
            true => pairs[0].compare_in_total_order(direction, pairs[1]),
            false => pairs[0].compare(direction, pairs[1]),
        });
        return Ok([0, 1].map(|index| sorted[index].slice(last, 0..k)));
    }

    // The index is a last digit, so each round has one winner. That then loses its first digit.
    let sign = if combiner == Combiner::Max { -1.0 } else { 1.0 };
    let digits = [to_digits(x), vec![x.indices(last, x.f32()) * sign]].concat();
    let shape = [&x.shape()[..last], &[k]].concat();
    let blank = Tensor::full(x.builder(), Type::tensor(&shape, x.f32()), 0.0);
    let state = repeat(k, UNROLLED_ROUNDS, &[vec![digits[0]], vec![blank; digits.len()]].concat(), |round, state| {
        let (winner, chosen) = extreme_digits(&[&state[..1], &digits[1..]].concat(), last, combiner);
        let slot = blank.indices(last, x.f32()).compare(Eq, round.convert(x.f32()));
        let found = izip!(winner, &state[1..]).map(|(digit, &found)| slot.select(digit.spread(&shape, &[last]), found));
        Ok([chosen.select(state[0].like(loser(combiner)), state[0])].into_iter().chain(found).collect())
    })?;
    let (index, digits) = state[1..].split_last().expect("the index is a digit");
    Ok([from_digits(digits, x.element()), (*index * sign).convert(x.signed(32))])
}

fn fits_rounds(x: Tensor<'_>, dim: usize, k: i64) -> bool {
    k <= MOST_ROUNDS && !is_complex(x.ty()) && x.width() <= 32 && x.counter(x.size(dim)) == x.f32()
}

/// PyTorch/XLA writes top-k as a sort of values and indices, of which only the front is read.
pub fn sort_to_top_k<'c>(op: SortOp<'c>) -> Result<Option<Vec<Tensor<'c>>>> {
    let (x, dim) = (Tensor::operand(*op, 0), op.sorted_dim());
    let order =
        sole_comparison(op.body_block()).filter(|(compare, _)| compare.is_total_order() || !x.element().is_float());
    let combiner = match order {
        Some((_, Gt)) => Combiner::Max,
        Some((_, Lt)) => Combiner::Min,
        _ => return Ok(None),
    };
    let limits =
        op.results().flat_map(|result| result.users()).map(|user| Some(SliceOp::cast(user)?.limit_indices()[dim]));
    let k = limits.collect::<Option<Vec<_>>>().and_then(|limits| limits.into_iter().max()).unwrap_or(0);
    if k == 0 || !fits_rounds(x, dim, k) || !op.operands().skip(1).all(|input| counts_along(input, dim)) {
        return Ok(None);
    }

    // The padding restores the sort's shape, and no user reads it.
    let (last, mut paddings) = (x.rank() - 1, vec![Padding::default(); x.rank()]);
    paddings[dim].high = x.size(dim) - k;
    let front = top_k(x.swap(dim, last), k, combiner)?;
    let restore = |(number, ty): (usize, Type<'c>)| {
        front[number.min(1)].convert(ty.element()).swap(dim, last).pad(&paddings, 0.0)
    };
    Ok(Some(op.results().map(|result| result.ty()).enumerate().map(restore).collect()))
}

/// The digits of the greatest or least element along `dim`, and which elements have them all.
fn extreme_digits<'c>(digits: &[Tensor<'c>], dim: usize, combiner: Combiner) -> (Vec<Tensor<'c>>, Tensor<'c>) {
    let mut tied: Option<Tensor> = None;
    let narrow = |&digit: &Tensor<'c>| {
        let running = tied.map_or(digit, |tied| tied.select(digit, loser(combiner)));
        let best = running.reduce(combiner, &[dim]);
        tied = Some(running.compare(Eq, best.spread(&digit.shape(), &[dim])));
        best
    };
    let best = digits.iter().map(narrow).collect();
    (best, tied.expect("there is a digit"))
}

fn loser(combiner: Combiner) -> f64 {
    if combiner == Combiner::Max { f64::NEG_INFINITY } else { f64::INFINITY }
}

/// The most significant comes first.
fn to_digits(x: Tensor<'_>) -> Vec<Tensor<'_>> {
    if x.element().is_integer() && x.width() < 32 {
        return vec![x.convert(x.f32())];
    }
    let bits = x.bitcast(x.unsigned(x.width()));
    let raw = if x.width() == 32 { vec![bits >> 16, bits & 0xFFFF] } else { vec![bits] };
    reorder(raw.into_iter().map(|digit| digit.convert(x.f32())).collect(), x.element(), true)
}

fn from_digits<'c>(digits: &[Tensor<'c>], element: Type<'c>) -> Tensor<'c> {
    let width = element.bit_width().expect("the elements are integers or floats");
    if element.is_integer() && width < 32 {
        return digits[0].convert(element);
    }
    let raw = reorder(digits.to_vec(), element, false).into_iter().map(|digit| digit.convert(digit.unsigned(width)));
    raw.reduce(|high, low| (high << 16) | low).expect("there is a digit").bitcast(element)
}

/// Turns the pieces of an element's bits into digits, or `forwards` being false, back.
fn reorder<'c>(pieces: Vec<Tensor<'c>>, element: Type<'c>, forwards: bool) -> Vec<Tensor<'c>> {
    if element.is_unsigned() {
        return pieces;
    }
    let base: i64 = 1 << element.bit_width().expect("the elements are integers or floats").min(16);
    let top_bit = pieces[0].compare(Ge, base / 2);
    let mut flipped = pieces.clone();
    flipped[0] = top_bit.select(pieces[0] - base / 2, pieces[0] + base / 2);
    if element.is_integer() {
        return flipped;
    }
    // A float is a sign and a magnitude, so the negative ones run backwards.
    let negative = if forwards { top_bit } else { !top_bit };
    izip!(pieces, flipped).map(|(piece, flipped)| negative.select(-piece + (base - 1), flipped)).collect_vec()
}
