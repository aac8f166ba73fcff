//! The special functions that `math` lacks, for `f32` and `f64`.
//!
//! The gamma family shifts its argument up by a recurrence until Stirling's series holds, and reflects a negative one.
//! The series are those of NIST's Digital Library of Mathematical Functions: 5.11, 10.25, 10.40 and 25.11.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_4, PI, TAU};

use floe_hlo::Direction::{Eq, Ge, Gt, Le, Lt, Ne};

use super::{Scalar, at_least_f32};

/// The polynomials of M. Giles, "Approximating the erfinv function" (2010), highest power first. With
/// `w = -log(1 - x^2)`, they give `erf_inv(x) / x` to single precision: one in `w - 2.5` for `w` below 5, and the other
/// in `sqrt(w) - 3` up to 16.
#[rustfmt::skip]
const ERF_INV: [[f64; 9]; 2] = [
    [2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087, -0.00125372503, -0.00417768164,
     0.246640727, 1.50140941],
    [-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773, -0.0076224613, 0.00943887047,
     1.00167406, 2.83297682],
];

/// The Bernoulli numbers B2, B4, ...
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

impl Scalar<'_> {
    pub(super) fn in_f32_or_wider(self, function: impl FnOnce(Self) -> Self) -> Self {
        function(self.convert(at_least_f32(self.ty))).convert(self.ty)
    }

    pub(super) fn lgamma(self) -> Self {
        let (size, one) = (self.abs(), self.float(1.0));
        let (shift, terms) = self.by_precision((4, 4), (10, 8));
        let small = size.compare(Lt, self.float(shift.into()));
        let rising = (1..shift).fold(size, |product, step| product * (size + self.float(step.into())));
        let z = small.select(size + self.float(shift.into()), size);
        let series = bernoulli_series(one / (z * z), terms, |order| 1.0 / (order * (order - 1.0))) / z;
        let stirling = (z - self.float(0.5)) * (z.log() - one) + self.float(0.5 * TAU.ln() - 0.5) + series;
        let is_root = size.compare(Eq, one) | size.compare(Eq, self.float(2.0));
        let positive = is_root.select(self.float(0.0), stirling - small.select(rising, one).log());

        let reflected =
            self.float(PI.ln()) - self.angle_to_whole().unary("math.sin").abs().log() - size.log() - positive;
        // Right beside zero the function is even, and the angle would lose its digits.
        let reflects = self.compare(Lt, self.float(-1e-20));
        let infinity = self.float(f64::INFINITY);
        let is_pole = size.compare(Eq, infinity) | (reflects & self.is_whole());
        is_pole.select(infinity, reflects.select(reflected, positive))
    }

    pub(super) fn digamma(self) -> Self {
        let (zero, one) = (self.float(0.0), self.float(1.0));
        let (shift, terms) = self.by_precision((4, 4), (10, 8));
        let negative = self.compare(Le, zero);
        let x = negative.select(one - self, self);
        let harmonic = (0..shift).rev().fold(zero, |sum, step| sum + one / (x + self.float(step.into())));
        let z = x + self.float(shift.into());
        let inverse_square = one / (z * z);
        let series = bernoulli_series(inverse_square, terms, |order| 1.0 / order) * inverse_square;
        let positive = z.log() - self.float(0.5) / z - series - harmonic;

        let angle = self.angle_to_whole();
        let reflected = positive - self.float(PI) * angle.unary("math.cos") / angle.unary("math.sin");
        negative.select(self.is_whole().select(self.float(f64::NAN), reflected), positive)
    }

    /// Derivative number `order` of `digamma`.
    pub(super) fn polygamma(self, order: Self) -> Self {
        let next = order + self.float(1.0);
        let size = next.lgamma().unary("math.exp") * next.zeta(self);
        let derivative = next.is_even().select(size, -size);
        let defined = order.is_whole() & order.compare(Ge, self.float(0.0));
        defined.select(order.compare(Eq, self.float(0.0)).select(self.digamma(), derivative), self.float(f64::NAN))
    }

    /// The sum of `(q + k)^-self`: its first terms, and the Euler-Maclaurin formula for the rest.
    pub(super) fn zeta(self, q: Self) -> Self {
        let (zero, one, nan) = (self.float(0.0), self.float(1.0), self.float(f64::NAN));
        let (count, terms) = self.by_precision((10, 5), (20, 8));
        let term = |k: i32| (q + self.float(k.into())).binary("math.powf", -self);
        let rest = q + self.float(count.into());
        let (mut factor, mut tail) = (self / rest * self.float(0.5), self.float(0.5));
        for (order, &bernoulli) in (2..).step_by(2).map(f64::from).zip(&BERNOULLI[..terms]) {
            tail = tail + factor * self.float(bernoulli);
            let rise = (self + self.float(order - 1.0)) / rest * ((self + self.float(order)) / rest);
            factor = factor * rise * self.float(1.0 / ((order + 1.0) * (order + 2.0)));
        }
        // Where the terms have underflowed, the tail's factor may have overflowed.
        let tail = term(count).compare(Ne, zero).select(term(count) * tail, zero);
        let integral = rest.binary("math.powf", one - self) / (self - one);
        let sum = (0..count).rev().fold(integral + tail, |sum, k| sum + term(k));

        let infinity = self.float(f64::INFINITY);
        let left = q.is_whole().select(self.is_even().select(infinity, nan), self.is_whole().select(sum, nan));
        let converging = self.compare(Gt, one).select(q.compare(Le, zero).select(left, sum), nan);
        self.compare(Eq, one).select(infinity, converging)
    }

    /// The power series near zero, and the asymptotic one beyond.
    pub(super) fn bessel_i1e(self) -> Self {
        let (size, one, half) = (self.abs(), self.float(1.0), self * self.float(0.5));
        let (boundary, near_terms, far_terms) = self.by_precision((10.0, 17, 9), (20.0, 36, 27));
        let nested = |terms: i32, x: Self, ratio: fn(f64) -> f64| {
            (1..=terms).rev().fold(one, |inner, k| one + inner * x * self.float(ratio(k.into())))
        };
        let near = half * nested(near_terms, half * half, |k| 1.0 / (k * (k + 1.0))) * (-size).unary("math.exp");
        let far = nested(far_terms, one / size, |k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k));
        let far = far * size.unary("math.rsqrt") * self.float(TAU.sqrt().recip()) * self.sign();
        size.compare(Le, self.float(boundary)).select(near, far)
    }

    pub(super) fn erf_inv(self) -> Self {
        let x = self;
        let (size, one) = (x.abs(), x.float(1.0));
        let w = -((one - size) * (one + size)).unary("math.log");
        let central = (w - x.float(2.5)).polynomial(&ERF_INV[0]);
        let tail = (w.unary("math.sqrt") - x.float(3.0)).polynomial(&ERF_INV[1]);
        let mut y = w.compare(Lt, x.float(5.0)).select(central, tail) * size;
        if x.width() == 64 {
            // Beyond the polynomials, start from the leading term of erfc's asymptotic series.
            let far = (w - x.float(0.5) * (w * x.float(FRAC_PI_4)).unary("math.log")).unary("math.sqrt");
            y = (0..4).fold(w.compare(Ge, x.float(16.0)).select(far, y), |y, _| y.newton_step_to_erf(size));
        }
        let magnitude = size.compare(Eq, one).select(x.float(f64::INFINITY), y);
        x.compare(Lt, x.float(0.0)).select(-magnitude, magnitude)
    }

    /// A better guess at where `erf` is `target`. Near 1, only `erfc` has the digits.
    fn newton_step_to_erf(self, target: Self) -> Self {
        let (low, high) = (self.unary("math.erf") - target, self.float(1.0) - target - self.unary("math.erfc"));
        let excess = target.compare(Lt, self.float(0.5)).select(low, high);
        self - excess * (self * self).unary("math.exp") / self.float(FRAC_2_SQRT_PI)
    }

    fn polynomial(self, coefficients: &[f64]) -> Self {
        coefficients[1..].iter().fold(self.float(coefficients[0]), |sum, &next| sum * self + self.float(next))
    }

    pub(super) fn by_precision<T>(self, single: T, double: T) -> T {
        if self.width() == 64 { double } else { single }
    }

    fn log(self) -> Self {
        self.unary("math.log")
    }

    /// Pi times the distance from the nearest whole number, which keeps the digits that `pi * x` would lose.
    fn angle_to_whole(self) -> Self {
        (self - self.unary("math.roundeven")) * self.float(PI)
    }

    fn is_whole(self) -> Self {
        self.compare(Eq, self.unary("math.floor"))
    }

    fn is_even(self) -> Self {
        (self * self.float(0.5)).is_whole()
    }
}

/// The sum of `weight(2k) * B(2k) * x^(k - 1)`, for `k` from 1 to `terms`.
fn bernoulli_series(x: Scalar<'_>, terms: usize, weight: fn(f64) -> f64) -> Scalar<'_> {
    x.polynomial(&(0..terms).rev().map(|index| BERNOULLI[index] * weight(2.0 * (index + 1) as f64)).collect::<Vec<_>>())
}
