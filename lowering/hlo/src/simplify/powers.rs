//! Writes a small constant power as products, a reciprocal or a root. GpSimd's `power` is twenty times as slow.

use floe_hlo::{Direction::Eq, stablehlo::PowerOp};

use crate::{
    known::{Known, Number},
    tensor::Tensor,
};

/// Each product rounds, so a higher power would lose more than its last places.
const GREATEST_EXPONENT: i64 = 4;

pub fn multiplied_out<'c>(power: PowerOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (x, exponent) = (Tensor::operand(*power, 0), known.splat(power.rhs())?);
    // Rounding each product to fp8 would leave no digit right.
    if x.width() < 16 {
        return None;
    }
    // Unlike a root, a power has no sign at -0, and is no NaN at minus infinity.
    let root = |name: &str, at_infinity: f64| {
        x.compare(Eq, f64::NEG_INFINITY).select(x.like(at_infinity), x.unary(name).abs())
    };
    match (exponent, exponent.as_whole()) {
        (Number::Float(0.5), _) => Some(root("sqrt", f64::INFINITY)),
        (Number::Float(-0.5), _) => Some(root("rsqrt", 0.0)),
        (_, Some(count @ 1..=GREATEST_EXPONENT)) => Some(product(x, count)),
        (Number::Float(_), Some(count @ -2..=-1)) => Some(product(x.like(1.0) / x, -count)),
        _ => None,
    }
}

fn product(x: Tensor<'_>, count: i64) -> Tensor<'_> {
    match count {
        1 => x,
        _ if count % 2 == 1 => product(x, count - 1) * x,
        _ => product(x * x, count / 2),
    }
}
