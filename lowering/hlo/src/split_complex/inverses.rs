//! The square root, and the inverse trigonometric and hyperbolic functions, of complex numbers.
//!
//! They follow W. Kahan, "Branch cuts for complex elementary functions" (1987), so the sign of a zero chooses the side
//! of a cut.

use std::f64::consts::LN_2;

use floe_hlo::Direction::{Eq, Ge, Gt, Lt};
use floe_mlir::{FloatKind, Type};

use super::number::Complex;
use crate::tensor::Tensor;

/// Beside the square of a greater part, 1 is negligible.
const FAR: f64 = 1e9;
/// Stands in for an infinity in `f64`. Every `f32` is negligible beside it, and its square is finite.
const HUGE: f64 = 1e100;

impl<'c> Complex<'c> {
    pub fn sqrt(self) -> Self {
        let tame = self.tamed();
        let size = (tame.re * tame.re + tame.im * tame.im).unary("sqrt");
        let greater = ((tame.re.abs() + size) * 0.5).unary("sqrt") * self.taming(-0.5);
        let height = self.im.abs();
        let lesser = self.is_zero().select(greater, height / (greater * 2.0));
        let root = Self { re: greater, im: lesser }.if_else(self.re.compare(Ge, 0.0), Self { re: lesser, im: greater });
        let root = self.map(|_| height).if_else(height.compare(Eq, f64::INFINITY), root);
        Self { im: signed_by(root.im, self.im), ..root }
    }

    pub fn asin(self) -> Self {
        let [below, above] = self.roots_beside_one();
        let across = self.is_far().select(self.im.abs(), (below * above).re);
        Self { re: self.re.binary("atan2", across), im: self.asin_height(below, above) }
    }

    pub fn acos(self) -> Self {
        let [below, above] = self.roots_beside_one();
        let is_far = self.is_far();
        // The roots give half of the angle.
        let point = Self { re: self.re, im: self.im.abs() }.if_else(is_far, Self { re: above.re, im: below.re });
        let angle = point.im.binary("atan2", point.re);
        Self { re: is_far.select(angle, angle * 2.0), im: -self.asin_height(below, above) }
    }

    pub fn acosh(self) -> Self {
        let angle = self.acos();
        Self { re: angle.im.abs(), im: signed_by(angle.re, self.im) }
    }

    /// It is computed in `f64`, where no square of an `f32` overflows or underflows.
    pub fn atanh(self) -> Self {
        let wide = Type::float(self.re.ty().context(), FloatKind::F64);
        // The function is odd in each part, and in the first quadrant nothing cancels.
        let Self { re: x, im: y } = self.map(|part| part.abs().convert(wide).min(HUGE));
        let gap = -x + 1.0;
        let square = y * y;
        let re = (x * 4.0 / (gap * gap + square)).unary("log_plus_one") * 0.25;
        let im = (y * 2.0).binary("atan2", gap * (x + 1.0) - square) * 0.5;
        let quadrant = Self { re, im }.map(|part| part.convert(self.re.element()));
        Self { re: signed_by(quadrant.re, self.re), im: signed_by(quadrant.im, self.im) }
    }

    /// The square roots of `1 - z` and `1 + z`.
    fn roots_beside_one(self) -> [Self; 2] {
        [-self, self].map(|z| z.shifted(1.0).sqrt())
    }

    fn is_far(self) -> Tensor<'c> {
        self.re.abs().max(self.im.abs()).compare(Gt, FAR)
    }

    /// The imaginary part of `asin`. Far out, where the product of the roots may overflow, it is `log |2z|`.
    fn asin_height(self, below: Self, above: Self) -> Tensor<'c> {
        let near = (below.conjugate() * above).im.unary("chlo.asinh");
        self.is_far().select(signed_by(self.log_abs() + LN_2, self.im), near)
    }
}

/// `x`, negated where `sign` has its sign bit set.
fn signed_by<'c>(x: Tensor<'c>, sign: Tensor<'c>) -> Tensor<'c> {
    sign.bitcast(sign.signed(sign.width())).compare(Lt, 0).select(-x, x)
}
