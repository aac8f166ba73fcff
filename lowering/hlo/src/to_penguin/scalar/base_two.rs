//! `exp2` and `log2` of `f32` and `f64`.
//!
//! The engines have only the natural functions. So the power of two is handled as bits, which is exact, and the natural
//! function sees only the rest: 0 for a whole exponent, and 1 for a power of two.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use floe_hlo::Direction::{Gt, Lt};

use super::Scalar;

const FRACTION_BITS: i64 = 23;
const BIAS: f64 = 127.0;
/// From here to twice as much, the floats are the whole numbers, and their fraction counts them.
const WHOLE: f64 = (1 << FRACTION_BITS) as f64;

impl Scalar<'_> {
    pub(super) fn exp2(self) -> Self {
        if self.width() == 64 {
            return self.unary("math.exp2");
        }
        // Beyond these the result is 0 or infinite. Within them, half of the power of two is a normal number.
        let x = self.max(self.float(-152.0)).min(self.float(129.0));
        let (half, first) = (x * self.float(0.5)).nearest_power_of_two();
        let rest = x - half;
        let (whole, second) = rest.nearest_power_of_two();
        ((rest - whole) * self.float(LN_2)).unary("math.exp") * first * second
    }

    /// The nearest whole number, and 2 to that power.
    fn nearest_power_of_two(self) -> (Self, Self) {
        let offset = self.float(WHOLE + BIAS);
        let biased = self + offset;
        let bits = biased.bits();
        (biased - offset, (bits << bits.int(FRACTION_BITS)).bitcast(self.ty))
    }

    pub(super) fn log2(self) -> Self {
        if self.width() == 64 {
            return self.unary("math.log2");
        }
        let is_subnormal = self.compare(Lt, self.float(f32::MIN_POSITIVE.into()));
        let bits = is_subnormal.select(self * self.float(WHOLE), self).bits();
        let bias = is_subnormal.select(self.float(BIAS + FRACTION_BITS as f64), self.float(BIAS));
        let exponent = (bits >> bits.int(FRACTION_BITS)).convert(self.ty) - bias;
        let fraction = bits & bits.int((1 << FRACTION_BITS) - 1);
        let significand = (fraction | bits.int(1f32.to_bits().into())).bitcast(self.ty);

        // Just below 1, an exponent of -1 would cancel the logarithm of the significand.
        let is_high = significand.compare(Gt, self.float(SQRT_2));
        let near_one = is_high.select(significand * self.float(0.5), significand);
        let is_regular = self.compare(Gt, self.float(0.0)) & self.compare(Lt, self.float(f64::INFINITY));
        let rest = is_regular.select(near_one, self).unary("math.log") * self.float(LOG2_E);
        exponent + is_high.convert(self.ty) + rest
    }
}
