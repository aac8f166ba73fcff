//! The square root, and the inverse trigonometric and hyperbolic functions, of complex numbers.
//!
//! They follow W. Kahan, "Branch cuts for complex elementary functions" (1987), so the sign of a zero chooses the side
//! of a cut. All but the square root take the slow road in any case, for their `atan2`, so they are computed in `f64`,
//! where no square of an `f32` overflows or underflows.

use floe_hlo::Direction::{Eq, Ge, Gt, Lt};
use floe_mlir::{FloatKind, Type};

use super::number::Complex;
use crate::tensor::Tensor;

/// Stands in for an infinity in `f64`. Every `f32` is negligible beside it, and its square is finite.
const HUGE: f64 = 1e100;
/// Between the logarithms of the greatest `f32` and of [`HUGE`].
const UNBOUNDED: f64 = 200.0;

impl<'c> Complex<'c> {
    pub fn sqrt(self) -> Self {
        let root = self.root_from(self.tamed().greater_of_root() * self.taming(-0.5));
        let steep = Self { re: self.im.abs(), im: self.im };
        steep.if_else(steep.re.compare(Eq, f64::INFINITY), root)
    }

    /// The square root, if the squares of the parts are in range.
    fn tame_sqrt(self) -> Self {
        self.root_from(self.greater_of_root())
    }

    /// The magnitude of the square root's greater part, if the squares of the parts are in range.
    fn greater_of_root(self) -> Tensor<'c> {
        let size = (self.re * self.re + self.im * self.im).unary("sqrt");
        ((self.re.abs() + size) * 0.5).unary("sqrt")
    }

    fn root_from(self, greater: Tensor<'c>) -> Self {
        let lesser = self.is_zero().select(greater, self.im.abs() / (greater * 2.0));
        let root = Self { re: greater, im: lesser }.if_else(self.re.compare(Ge, 0.0), Self { re: lesser, im: greater });
        root.conjugate().if_else(has_sign_bit(self.im), root)
    }

    fn in_f64(self, function: impl FnOnce(Self) -> Self) -> Self {
        let f64 = Type::float(self.re.ty().context(), FloatKind::F64);
        let result = function(self.map(|part| part.convert(f64).max(-HUGE).min(HUGE)));
        let narrow = result.map(|part| part.convert(self.re.element()));
        narrow.map(|part| part.abs().compare(Gt, UNBOUNDED).select(part * f64::INFINITY, part))
    }

    pub fn asin(self) -> Self {
        self.in_f64(|z| {
            let below = (-z).shifted(1.0).tame_sqrt();
            let above = z.shifted(1.0).tame_sqrt();
            let im = (below.conjugate() * above).im.unary("chlo.asinh");
            Self { re: z.re.binary("atan2", (below * above).re), im }
        })
    }

    pub fn acos(self) -> Self {
        self.in_f64(|z| {
            let below = (-z).shifted(1.0).tame_sqrt();
            let above = z.shifted(1.0).tame_sqrt();
            let im = (above.conjugate() * below).im.unary("chlo.asinh");
            Self { re: below.re.binary("atan2", above.re) * 2.0, im }
        })
    }

    pub fn acosh(self) -> Self {
        let angle = self.acos();
        Self { re: angle.im.abs(), im: has_sign_bit(self.im).select(-angle.re, angle.re) }
    }

    pub fn atanh(self) -> Self {
        self.in_f64(|z| {
            // The function is odd, and on the right nothing cancels.
            let x = z.re.abs();
            let (gap, square) = (-x + 1.0, z.im * z.im);
            let re = (x * 4.0 / (gap * gap + square)).unary("log_plus_one") * 0.25;
            let im = (z.im * 2.0).binary("atan2", gap * (x + 1.0) - square) * 0.5;
            Self { re: has_sign_bit(z.re).select(-re, re), im }
        })
    }
}

fn has_sign_bit(x: Tensor<'_>) -> Tensor<'_> {
    x.bitcast(x.signed(x.width())).compare(Lt, 0)
}
