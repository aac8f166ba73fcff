//! The arithmetic of complex tensors, on their parts.

use std::ops::{Add, Div, Mul, Neg, Sub};

use floe_hlo::Direction::{self, Eq, Ge, Gt, Lt, Ne};

use crate::tensor::{Operand, Tensor};

#[derive(Clone, Copy)]
pub struct Complex<'c> {
    pub re: Tensor<'c>,
    pub im: Tensor<'c>,
}

impl<'c> Complex<'c> {
    pub fn parts(self) -> Vec<Tensor<'c>> {
        vec![self.re, self.im]
    }

    /// A real constant of this shape.
    pub fn like(self, value: f64) -> Self {
        Self { re: self.re.like(value), im: self.re.like(0.0) }
    }

    pub fn map(self, each: impl Fn(Tensor<'c>) -> Tensor<'c>) -> Self {
        Self { re: each(self.re), im: each(self.im) }
    }

    pub fn scale(self, factor: impl Operand<'c> + Copy) -> Self {
        self.map(|part| part * factor)
    }

    pub fn times_i(self) -> Self {
        Self { re: -self.im, im: self.re }
    }

    pub fn over_i(self) -> Self {
        Self { re: self.im, im: -self.re }
    }

    pub fn conjugate(self) -> Self {
        Self { im: -self.im, ..self }
    }

    /// Adds a real number, which keeps the sign of an imaginary zero, and so the side of a branch cut.
    pub fn shifted(self, by: f64) -> Self {
        Self { re: self.re + by, ..self }
    }

    /// This where `condition` holds, and `other` elsewhere.
    pub fn if_else(self, condition: Tensor<'c>, other: Self) -> Self {
        Self { re: condition.select(self.re, other.re), im: condition.select(self.im, other.im) }
    }

    pub fn is_double(self) -> bool {
        self.re.width() == 64
    }

    pub fn is_zero(self) -> Tensor<'c> {
        self.re.compare(Eq, 0.0) & self.im.compare(Eq, 0.0)
    }

    /// Orders by the real parts, and then by the imaginary ones.
    pub fn compare(self, direction: Direction, other: Self) -> Tensor<'c> {
        let imaginary = self.im.compare(direction, other.im);
        match direction {
            Eq => self.re.compare(Eq, other.re) & imaginary,
            Ne => self.re.compare(Ne, other.re) | imaginary,
            _ => self.re.compare(Eq, other.re).select(imaginary, self.re.compare(direction, other.re)),
        }
    }

    pub fn max(self, other: Self) -> Self {
        self.if_else(self.compare(Gt, other) | self.is_nan(), other)
    }

    pub fn min(self, other: Self) -> Self {
        self.if_else(self.compare(Lt, other) | self.is_nan(), other)
    }

    fn is_nan(self) -> Tensor<'c> {
        self.re.is_nan() | self.im.is_nan()
    }

    /// This number times a power of two, such that the greater part's square and reciprocal are normal numbers.
    pub fn tamed(self) -> Self {
        self.scale(self.taming(1.0))
    }

    /// The factor of [`Self::tamed`], raised to `power`.
    pub fn taming(self, power: f64) -> Tensor<'c> {
        let greater = self.re.abs().max(self.im.abs());
        let factor = |exponent: f64| greater.like(2f64.powi((exponent * power) as i32));
        let (bound, up, down) = if self.is_double() { (400, 700.0, -700.0) } else { (50, 100.0, -80.0) };
        let unless_huge = greater.compare(Lt, 2f64.powi(-bound)).select(factor(up), 1.0);
        greater.compare(Gt, 2f64.powi(bound)).select(factor(down), unless_huge)
    }

    /// The magnitude of the greater part, and the square of the lesser over it. Neither overflows.
    pub fn balance(self) -> (Tensor<'c>, Tensor<'c>) {
        let Self { re, im } = self.map(Tensor::abs).tamed();
        let ratio = re.compare(Eq, im).select(re.like(1.0), re.min(im) / re.max(im));
        (self.re.abs().max(self.im.abs()), ratio * ratio)
    }

    pub fn log_abs(self) -> Tensor<'c> {
        let (greater, ratio) = self.balance();
        greater.unary("log") + ratio.unary("log_plus_one") * 0.5
    }

    pub fn abs(self) -> Tensor<'c> {
        let (greater, ratio) = self.balance();
        greater * (ratio + 1.0).unary("sqrt")
    }
}

impl Add for Complex<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Complex<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Neg for Complex<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl Mul for Complex<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

impl Div for Complex<'_> {
    type Output = Self;

    /// Smith's method, which never squares a part.
    fn div(self, other: Self) -> Self {
        // Dividing both by i exchanges the divisor's parts.
        let mostly_real = other.re.abs().compare(Ge, other.im.abs());
        let [top, bottom] = [self, other].map(|z| z.if_else(mostly_real, z.over_i()));
        let ratio = other.is_zero().select(bottom.re.like(0.0), bottom.im / bottom.re);
        let (top, size) = (top + top.over_i().scale(ratio), bottom.re + bottom.im * ratio);
        top.map(|part| part / size)
    }
}
