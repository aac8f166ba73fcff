//! Conversions to and from pairs of words. Those of `f64` have no formula, since the engines lack that type too.

use floe_hlo::Direction::{Eq, Ge, Lt, Ne};
use floe_mlir::{Op, Type};

use super::{
    is_wide,
    words::{Words, sign_of, signed},
};
use crate::tensor::Tensor;

const WORD: f64 = (1u64 << 32) as f64;

pub fn bitcast<'c>(op: Op<'c>, operand: &[Tensor<'c>]) -> Option<Vec<Tensor<'c>>> {
    let (from, to) = (op.operand(0).ty(), op.result(0).ty());
    let word = operand[0].unsigned(32);
    match (is_wide(from), is_wide(to)) {
        (true, true) => Some(operand.to_vec()),
        _ if from.rank() == to.rank() => None,
        (true, _) => Some(vec![Words::new(operand).pairs().bitcast(to.element()).reshape(&to.shape())]),
        _ => {
            let pieces = (32 / operand[0].width()).into();
            let shape = [to.shape(), if pieces > 1 { vec![2, pieces] } else { vec![2] }].concat();
            Some(Words::of_pairs(operand[0].reshape(&shape).bitcast(word)).parts())
        }
    }
}

pub fn convert<'c>(op: Op<'c>, operand: &[Tensor<'c>]) -> Option<Vec<Tensor<'c>>> {
    let (from, to) = (op.operand(0).ty().element(), op.result(0).ty().element());
    let x = operand[0];
    let is_f64 = |ty: Type| ty.is_float() && ty.bit_width() == Some(64);
    Some(match operand {
        _ if is_f64(from) || is_f64(to) => return None,
        [_, _] if is_wide(to) => operand.to_vec(),
        [low, high] if to.is_bool() => vec![(*low | *high).compare(Ne, 0)],
        [low, _] if to.is_integer() => vec![low.convert(to)],
        [_, _] => vec![rounded_to_float(Words::new(operand), !from.is_unsigned()).convert(to)],
        _ if from.is_float() => saturated(x.widen(), !to.is_unsigned()).parts(),
        _ => {
            let low = x.convert(x.unsigned(32));
            vec![low, if from.is_unsigned() || from.is_bool() { low.like(0.0) } else { sign_of(low) }]
        }
    })
}

/// An unsigned number as an `f32` that is within two last places of it.
pub fn roughly_as_float(x: Words<'_>) -> Tensor<'_> {
    let float = x.low.f32();
    x.high.convert(float) * WORD + x.low.convert(float)
}

/// The nearest `f32`.
///
/// A number of up to 48 bits is the sum of two exact halves, which rounds once. A longer one first loses its low 16
/// bits, and keeps in its last bit whether they were all 0. That is far below where it rounds.
fn rounded_to_float(x: Words<'_>, is_signed: bool) -> Tensor<'_> {
    let (float, amount) = (x.low.f32(), |bits: u8| x.low.like(bits.into()));
    let is_short = if is_signed { (x.high + 0x8000).compare(Lt, 0x1_0000) } else { x.high.compare(Lt, 0x1_0000) };
    let mut cut = if is_signed { x.shifted_right_with_sign(amount(16)) } else { x.shifted_right(amount(16)) };
    cut.low = cut.low | (x.low & 0xFFFF).compare(Ne, 0).convert(x.low.element());
    let short = x.or_else(is_short, cut);

    let upper = signed(short.shifted_right(amount(24)).low).convert(float);
    let sum = upper * f64::from(1 << 24) + (short.low & 0xFF_FFFF).convert(float);
    sum * is_short.select(sum.like(1.0), f64::from(1 << 16))
}

/// The whole part of an `f32` from 0 to below 2^64. What the high word leaves is exact.
pub fn truncated_to_words(x: Tensor<'_>) -> Words<'_> {
    let high = (x * WORD.recip()).convert(x.unsigned(32));
    Words { low: (x - high.convert(x.f32()) * WORD).convert(x.unsigned(32)), high }
}

/// The whole part of `x`, or the end of the type that it lies beyond. A NaN gives 0.
fn saturated(x: Tensor<'_>, is_signed: bool) -> Words<'_> {
    let x = x.compare(Eq, x).select(x, 0.0);
    if !is_signed {
        let whole = truncated_to_words(x.max(0.0));
        return whole.like(-1).or_else(x.compare(Ge, WORD * WORD), whole);
    }
    let limit = WORD * WORD / 2.0;
    let whole = truncated_to_words(x.abs().min(limit)).negated_if(x.compare(Lt, 0.0));
    whole.like(i64::MAX).or_else(x.compare(Ge, limit), whole)
}
