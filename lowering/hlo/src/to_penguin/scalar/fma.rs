//! `a * b + c` with one rounding, from operations that each round.
//!
//! This is the method of S. Boldo and G. Melquiond, "Emulation of FMA and correctly rounded sums" (2008). The product
//! and the sum each keep their error. The errors are added with rounding to odd, after which a second rounding does no
//! harm. Only a subnormal result is rounded twice.

use floe_hlo::Direction::{Gt, Lt, Ne};

use super::{Scalar, at_least_f32};

/// A result that is exactly `rounded + error`.
#[derive(Clone, Copy)]
struct Exact<'c> {
    rounded: Scalar<'c>,
    error: Scalar<'c>,
}

impl Scalar<'_> {
    pub(super) fn fma(self, factor: Self, addend: Self) -> Self {
        let [a, b, c] = [self, factor, addend].map(|x| x.convert(at_least_f32(self.ty)));
        let product = a * b;

        // Scaling keeps a tiny product's error from underflowing, and a huge product from overflowing.
        let (tiny, lift, huge) = a.by_precision((-96, 64, 126), (-960, 128, 1022));
        let power = |exponent: i32| a.float(2f64.powi(exponent));
        let is_tiny = product.abs().compare(Lt, power(tiny));
        let is_huge = product.abs().compare(Gt, power(huge));
        let scale = |sign: i32| is_tiny.select(power(sign * lift), is_huge.select(power(sign * -2), power(0)));
        let (scaled_a, scaled_c) = (a * scale(1), c * scale(1));

        let scaled = if self.width() < 32 {
            // The product of two narrower floats is exact.
            Exact::sum(scaled_a * b, scaled_c).to_odd()
        } else {
            let product = Exact::product(scaled_a, b);
            let sum = Exact::sum(product.rounded, scaled_c);
            sum.rounded + Exact::sum(sum.error, product.error).to_odd()
        };

        // The plain formula gives the infinities, the NaNs and the signs of zeros, except that a product which has only
        // overflowed yields to an infinite addend.
        let is_regular = scaled.is_finite() & (scaled.compare(Ne, a.float(0.0)) | is_huge);
        let yields = a.is_finite() & b.is_finite() & !c.is_finite();
        is_regular.select(scaled * scale(-1), yields.select(c, product + c)).convert(self.ty)
    }

    /// The leading half of the significand, and the rest. The product of two such parts is exact.
    fn halves(self) -> [Self; 2] {
        let bits = self.bits();
        // The 53 bits of an `f64` fit two halves of 26 only if the first is rounded.
        let leading = if self.width() == 64 {
            (bits + bits.int(1 << 26)) & bits.int(-1 << 27)
        } else {
            bits & bits.int(-1 << 12)
        };
        let leading = leading.bitcast(self.ty);
        [leading, self - leading]
    }
}

impl<'c> Exact<'c> {
    /// Knuth's two-sum.
    fn sum(a: Scalar<'c>, b: Scalar<'c>) -> Self {
        let rounded = a + b;
        let from_b = rounded - a;
        Self { rounded, error: (a - (rounded - from_b)) + (b - from_b) }
    }

    /// Dekker's product.
    fn product(a: Scalar<'c>, b: Scalar<'c>) -> Self {
        let rounded = a * b;
        let [a_high, a_low] = a.halves();
        let [b_high, b_low] = b.halves();
        Self { rounded, error: a_high * b_high - rounded + a_high * b_low + a_low * b_high + a_low * b_low }
    }

    /// The result if it is exact or odd, and else one step from it towards the error. That is never a false tie.
    fn to_odd(self) -> Scalar<'c> {
        let Self { rounded, error } = self;
        let bits = rounded.bits();
        let step = (bits | bits.int(1)).bitcast(rounded.ty) - rounded;
        let moved = rounded + step.binary("math.copysign", error);
        error.compare(Ne, error.float(0.0)).select(moved, rounded)
    }
}
