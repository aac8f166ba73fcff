//! The engines compare in `f32`, which knows neither the total order of floats nor all 32 bits of an integer. So an
//! element becomes one or two *digits* of 16 bits that rank as it does, and elements are compared digit by digit.

use floe_hlo::{
    Direction::{Eq, Ge, Lt},
    is_complex,
};
use floe_mlir::Type;

use crate::tensor::{Combiner, Tensor};

pub fn has_digits(x: Tensor<'_>, dim: usize) -> bool {
    !is_complex(x.ty()) && x.width() <= 32 && x.counter(x.size(dim)) == x.f32()
}

/// The greatest or least element along `dim`, in total order.
pub fn extreme<'c>(x: Tensor<'c>, dim: usize, combiner: Combiner) -> Tensor<'c> {
    if !x.element().is_float() {
        return from_digits(&extreme_digits(&to_digits(x), dim, combiner).0, x.element());
    }
    // With the top bit set on the side that wins, the best has the greatest bits of that side, or else the least of all.
    let (bits, top_bit) = (x.bitcast(x.unsigned(x.width())), 1i64 << (x.width() - 1));
    let flip = if combiner == Combiner::Max { top_bit } else { 0 };
    let low_bits = (1i64 << x.width().saturating_sub(16)) - 1;
    let high = ((bits ^ flip) & (2 * top_bit - 1 - low_bits)).convert(x.f32());
    let has_winners = high.reduce(Combiner::Max, &[dim]).compare(Ge, top_bit);
    let best_of = |digit: Tensor<'c>| {
        has_winners.select(digit.reduce(Combiner::Max, &[dim]), digit.reduce(Combiner::Min, &[dim]))
    };
    let best_high = best_of(high);
    let mut best = best_high.convert(bits.element()) ^ flip;
    if low_bits > 0 {
        // Any other high digit puts an element beyond all the low digits, on the side that loses.
        let low = high - best_high.spread(&x.shape(), &[dim]) + (bits & low_bits).convert(x.f32());
        best = best | best_of(low).convert(bits.element());
    }
    best.bitcast(x.element())
}

/// The digits of the greatest or least element along `dim`, and which elements have them all.
pub fn extreme_digits<'c>(digits: &[Tensor<'c>], dim: usize, combiner: Combiner) -> (Vec<Tensor<'c>>, Tensor<'c>) {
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

pub fn loser(combiner: Combiner) -> f64 {
    if combiner == Combiner::Max { f64::NEG_INFINITY } else { f64::INFINITY }
}

/// The most significant comes first.
pub fn to_digits(x: Tensor<'_>) -> Vec<Tensor<'_>> {
    if x.element().is_integer() && x.width() < 32 {
        return vec![x.convert(x.f32())];
    }
    let bits = x.bitcast(x.unsigned(x.width()));
    let raw = if x.width() == 32 { vec![bits >> 16, bits & 0xFFFF] } else { vec![bits] };
    reorder(raw.into_iter().map(|digit| digit.convert(x.f32())).collect(), x.element(), true)
}

pub fn from_digits<'c>(digits: &[Tensor<'c>], element: Type<'c>) -> Tensor<'c> {
    let width = element.bit_width().expect("the elements are integers or floats");
    if element.is_integer() && width < 32 {
        return digits[0].convert(element);
    }
    let raw = reorder(digits.to_vec(), element, false).into_iter().map(|digit| digit.convert(digit.unsigned(width)));
    raw.reduce(|high, low| (high << 16) | low).expect("there is a digit").bitcast(element)
}

/// Turns the pieces of an element's bits into digits, or `forwards` being false, back.
fn reorder<'c>(mut pieces: Vec<Tensor<'c>>, element: Type<'c>, forwards: bool) -> Vec<Tensor<'c>> {
    if element.is_unsigned() {
        return pieces;
    }
    let base: i64 = 1 << element.bit_width().expect("the elements are integers or floats").min(16);
    if element.is_integer() {
        pieces[0] = pieces[0].compare(Ge, base / 2).select(pieces[0] - base / 2, pieces[0] + base / 2);
        return pieces;
    } else if !forwards {
        return pieces.into_iter().map(|digit| digit.abs() * 2.0).collect();
    }
    // A float is a sign and a magnitude, so the negative ones run backwards.
    let half_sign = pieces[0].compare(Lt, base / 2).convert(pieces[0].element()) - 0.5;
    pieces.into_iter().map(|piece| piece * half_sign).collect()
}
