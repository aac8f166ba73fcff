//! The elementwise ops on pairs of words.

use floe_hlo::{
    Direction::{Eq, Ge, Gt, Lt, Ne},
    stablehlo::AnyOp,
};
use floe_mlir::Op;
use itertools::Itertools;

use super::{
    conversions::{roughly_as_float, truncated_to_words},
    words::Words,
};
use crate::tensor::Tensor;

/// A quotient in `f32` that is scaled by this is never too great, and is right in its first 19 bits.
const SHORTFALL: f64 = 1.0 - 1.0 / (1 << 20) as f64;
/// So this many such quotients make up 64 bits.
const DIVISION_STEPS: usize = 4;

/// The parts of the result, if `op` has a formula.
pub fn compute<'c>(op: Op<'c>, any: AnyOp<'c>, operands: &[Vec<Tensor<'c>>]) -> Option<Vec<Tensor<'c>>> {
    use AnyOp::*;
    let (shape, is_signed) = (op.result(0).ty().shape(), !op.operand(0).ty().element().is_unsigned());
    // The bounds of a `clamp` may be scalars.
    let spread = |word: &Tensor<'c>| if word.rank() == 0 { word.broadcast(&shape, &[]) } else { *word };
    let operands = operands.iter().map(|parts| Words::new(&parts.iter().map(spread).collect_vec())).collect_vec();
    let extreme = |direction, a: Words<'c>, b: Words<'c>| a.or_else(a.compare(direction, b, is_signed), b);
    let result = match (any, &operands[..]) {
        (Compare(compare), &[a, b]) => return Some(vec![a.compare(compare.direction(), b, is_signed)]),
        (Add(_), &[a, b]) => a + b,
        (Subtract(_), &[a, b]) => a - b,
        (Multiply(_), &[a, b]) => a * b,
        (Divide(_), &[a, b]) => divide(a, b, is_signed)[0],
        (Remainder(_), &[a, b]) => divide(a, b, is_signed)[1],
        (Maximum(_), &[a, b]) => extreme(Gt, a, b),
        (Minimum(_), &[a, b]) => extreme(Lt, a, b),
        (Clamp(_), &[least, x, greatest]) => extreme(Lt, extreme(Gt, x, least), greatest),
        (And(_), &[a, b]) => a.each(b, |a, b| a & b),
        (Or(_), &[a, b]) => a.each(b, |a, b| a | b),
        (Xor(_), &[a, b]) => a.each(b, |a, b| a ^ b),
        (ShiftLeft(_), &[a, b]) => a.shifted_left(b.as_amount()),
        (ShiftRightLogical(_), &[a, b]) => a.shifted_right(b.as_amount()),
        (ShiftRightArithmetic(_), &[a, b]) => a.shifted_right_with_sign(b.as_amount()),
        (Not(_), &[a]) => a.each(a, |word, _| !word),
        (Negate(_), &[a]) => -a,
        (Abs(_), &[a]) => a.negated_if(a.is_negative()),
        (Sign(_), &[a]) => {
            let is_nonzero = (a.low | a.high).compare(Ne, 0).convert(a.low.element());
            a.like(-1).or_else(a.is_negative(), Words { low: is_nonzero, ..a.like(0) })
        }
        _ => return None,
    };
    Some(result.parts())
}

/// The quotient and the remainder. By zero, they are all ones and the dividend.
fn divide<'c>(a: Words<'c>, b: Words<'c>, is_signed: bool) -> [Words<'c>; 2] {
    let [quotient, remainder] = if is_signed {
        let [quotient, remainder] = divide_unsigned(a.negated_if(a.is_negative()), b.negated_if(b.is_negative()));
        [quotient.negated_if(a.is_negative() ^ b.is_negative()), remainder.negated_if(a.is_negative())]
    } else {
        divide_unsigned(a, b)
    };
    [a.like(-1).or_else((b.low | b.high).compare(Eq, 0), quotient), remainder]
}

/// Long division, in which each digit is a quotient of floats.
fn divide_unsigned<'c>(a: Words<'c>, b: Words<'c>) -> [Words<'c>; 2] {
    let divisor = roughly_as_float(b).max(1.0);
    let inverse = divisor.like(1.0) / divisor * SHORTFALL;
    let (mut quotient, mut remainder) = (a.like(0), a);
    for _ in 0..DIVISION_STEPS {
        let digit = truncated_to_words(roughly_as_float(remainder) * inverse);
        (quotient, remainder) = (quotient + digit, remainder - digit * b);
    }
    let is_short = remainder.compare(Ge, b, false);
    [(quotient + a.like(1)).or_else(is_short, quotient), (remainder - b).or_else(is_short, remainder)]
}
