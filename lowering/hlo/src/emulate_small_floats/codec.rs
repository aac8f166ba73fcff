//! Exact conversions between the bytes of a small float and wider floats, in integer and float ops.

use floe_hlo::Direction::{Eq, Ge, Gt, Lt};
use floe_isa::{FloatLayout, Specials};

use crate::{known::mantissa_bits, tensor::Tensor};

/// As `f32`.
pub fn decode<'c>(bytes: Tensor<'c>, layout: FloatLayout) -> Tensor<'c> {
    let FloatLayout { mantissa_bits, bias, specials, .. } = layout;
    let (sign_bit, greatest) = (i64::from(layout.sign_bit()), i64::from(layout.greatest()));
    let code = bytes.convert(bytes.signed(32));
    let magnitude = code & (sign_bit - 1);
    let rebiased = magnitude + (i64::from(127 - bias) << mantissa_bits);
    let normal = (rebiased << i64::from(23 - mantissa_bits)).bitcast(bytes.f32());
    let least = match specials {
        Specials::PowersOfTwo => normal.like(layout.value(0)),
        _ => magnitude.convert(bytes.f32()) * layout.value(1),
    };
    let value = magnitude.compare(Lt, 1 << mantissa_bits).select(least, normal);
    let nan_where = |is_nan: Tensor<'c>, other| (!is_nan).select(other, f64::NAN);
    let signed = |value: Tensor<'c>| (code & sign_bit).compare(Eq, 0).select(value, -value);
    match specials {
        Specials::Ieee => {
            let value = magnitude.compare(Gt, greatest).select(value.like(f64::INFINITY), value);
            signed(nan_where(magnitude.compare(Gt, greatest + 1), value))
        }
        Specials::NanForNegativeZero => nan_where(code.compare(Eq, sign_bit), signed(value)),
        Specials::PowersOfTwo => nan_where(magnitude.compare(Gt, greatest), value),
        Specials::None => signed(value),
    }
}

/// Rounds an `f32` or an `f64` once, to nearest even.
pub fn encode<'c>(x: Tensor<'c>, layout: FloatLayout) -> Tensor<'c> {
    let (sign_bit, greatest) = (i64::from(layout.sign_bit()), i64::from(layout.greatest()));
    let (size, is_nan) = (x.abs(), x.is_nan());
    let magnitude = rounded(size, layout);
    let overflows = magnitude.compare(Gt, greatest);
    let is_negative = x.bitcast(x.signed(x.width())).compare(Lt, 0);
    let code = |code: i64| magnitude.like(code as f64);
    let signed = |magnitude: Tensor<'c>| is_negative.select(magnitude + sign_bit, magnitude);
    let code = match layout.specials {
        Specials::Ieee => {
            let quiet = greatest + 1 + (1 << (layout.mantissa_bits - 1));
            signed(is_nan.select(code(quiet), magnitude.min(greatest + 1)))
        }
        Specials::NanForNegativeZero => {
            (is_nan | overflows).select(code(sign_bit), magnitude.compare(Eq, 0).select(magnitude, signed(magnitude)))
        }
        Specials::PowersOfTwo => (x.compare(Gt, 0.0) & !overflows).select(magnitude, code(greatest + 1)),
        // A NaN has nothing to become. As in `ml_dtypes`, it is the zero of the other sign.
        Specials::None => is_nan.select(code(sign_bit) - signed(code(0)), signed(magnitude.min(greatest))),
    };
    code.convert(x.unsigned(8))
}

/// The bits of the number nearest to `size`, as an `i32`, were there no end to the exponents.
fn rounded(size: Tensor<'_>, layout: FloatLayout) -> Tensor<'_> {
    let (own_mantissa, mantissa) = (mantissa_bits(size.element()), i64::from(layout.mantissa_bits));
    let own_bias = (1 << (i64::from(size.width()) - own_mantissa - 2)) - 1;
    let (bits, dropped) = (size.bitcast(size.signed(size.width())), own_mantissa - mantissa);
    // With no mantissa the last bit is the leading one, so every tie goes up.
    let is_odd = if mantissa == 0 { bits.like(1.0) } else { (bits >> dropped) & 1 };
    let kept = (bits + is_odd + ((1 << (dropped - 1)) - 1)) >> dropped;
    let normal = kept.convert(size.signed(32)) - ((own_bias - i64::from(layout.bias)) << mantissa);

    let least_normal = layout.value(1 << mantissa);
    let subnormal = match layout.specials {
        Specials::PowersOfTwo => size.compare(Ge, layout.value(0).midpoint(least_normal)).convert(size.signed(32)),
        _ => (size.min(least_normal) * layout.value(1).recip()).unary("round_nearest_even").convert(size.signed(32)),
    };
    size.compare(Lt, least_normal).select(subnormal, normal)
}

/// The neighbour of `from` on the side of `to`. All three are bytes.
pub fn next_after<'c>(from: Tensor<'c>, to: Tensor<'c>, layout: FloatLayout) -> Tensor<'c> {
    let (x, y) = (decode(from, layout), decode(to, layout));
    let (code, sign_bit) = (from.convert(from.signed(32)), i64::from(layout.sign_bit()));
    let rises = y.compare(Gt, x);
    let is_outwards = rises.compare(Eq, x.compare(Ge, 0.0));
    let mut stepped = is_outwards.select(code + 1, code - 1);
    if layout.specials == Specials::NanForNegativeZero {
        stepped = stepped.compare(Eq, sign_bit).select(code.like(0.0), stepped);
    }
    let off_zero = rises.select(code.like(1.0), sign_bit + 1);
    let moved = x.compare(Eq, 0.0).select(off_zero, stepped).convert(from.element());
    x.is_nan().select(from, (y.is_nan() | x.compare(Eq, y)).select(to, moved))
}
