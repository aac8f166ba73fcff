//! The functions that take more than one `arith` or `math` op.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_4};

use floe_hlo::Direction::{Eq, Ge, Gt, Le, Lt, Ne};
use floe_mlir::{FloatKind, TypeKind};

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

impl Scalar<'_> {
    /// A scalar that `compare` ranks as this one ranks in the total order.
    pub fn total_order_key(self) -> Self {
        if !self.ty.is_float() {
            return self;
        }
        // Floats are sign and magnitude, so flipping a negative one's magnitude gives two's complement order.
        let bits = self.bits();
        bits.compare(Lt, bits.int(0)).select(bits ^ bits.int(!self.sign_bit()), bits)
    }

    pub(super) fn abs(self) -> Self {
        self.unary(if self.ty.is_float() { "math.absf" } else { "math.absi" })
    }

    pub(super) fn sign(self) -> Self {
        if !self.ty.is_float() {
            return self.max(self.int(-1)).min(self.int(1));
        }
        let zero = self.float(0.0);
        let unless_positive = self.compare(Lt, zero).select(self.float(-1.0), self);
        self.compare(Gt, zero).select(self.float(1.0), unless_positive)
    }

    /// Subtracts, because some fp8 types have no infinity to compare with.
    #[expect(clippy::eq_op)]
    pub(super) fn is_finite(self) -> Self {
        (self - self).compare(Eq, self.float(0.0))
    }

    pub(super) fn logistic(self) -> Self {
        let one = self.float(1.0);
        one / (one + (-self).unary("math.exp"))
    }

    /// Squares and multiplies over every bit of the exponent, so that the result is exact even where it wraps.
    pub(super) fn integer_power(self, exponent: Self) -> Self {
        let (zero, one) = (self.int(0), self.int(1));
        let factor = |square, bit: u32| (exponent & self.int(1 << bit)).compare(Ne, zero).select(square, one);
        let (mut power, mut square) = (factor(self, 0), self);
        for bit in 1..self.width() {
            square = square * square;
            power = power * factor(square, bit);
        }
        if self.is_unsigned() {
            return power;
        }
        // For 1 and -1 only the exponent's parity counts, and the product has that right.
        (exponent.compare(Lt, zero) & self.abs().compare(Ne, one)).select(zero, power)
    }

    pub(super) fn next_after(self, target: Self) -> Self {
        let (bits, zero) = (self.bits(), self.float(0.0));
        let towards_zero = self.compare(Gt, target) ^ self.compare(Lt, zero);
        let neighbour = bits + towards_zero.select(bits.int(-1), bits.int(1));
        let least = (target.bits() & bits.int(self.sign_bit())) | bits.int(1);
        let stepped = self.compare(Eq, zero).select(least, neighbour).bitcast(self.ty);
        self.is_nan().select(self, (self.compare(Eq, target) | target.is_nan()).select(target, stepped))
    }

    pub(super) fn reduce_precision(self, exponent_bits: i64, mantissa_bits: i64) -> Self {
        let own_mantissa = self.mantissa_bits();
        let own_exponent = i64::from(self.width()) - 1 - own_mantissa;
        let mut bits = self.bits();
        if mantissa_bits < own_mantissa {
            let dropped = own_mantissa - mantissa_bits;
            let odd = (bits >> bits.int(dropped)) & bits.int(1);
            bits = (bits + bits.int((1 << (dropped - 1)) - 1) + odd) & bits.int(-1 << dropped);
        }
        if exponent_bits < own_exponent {
            let bias = |exponent_bits: i64| (1 << (exponent_bits - 1)) - 1;
            let biased = |exponent: i64| bits.int((bias(own_exponent) + exponent) << own_mantissa);
            let infinity = bits.int(((1 << own_exponent) - 1) << own_mantissa);
            let (sign, exponent) = (bits & bits.int(self.sign_bit()), bits & infinity);
            let flushed = exponent.compare(Le, biased(-bias(exponent_bits))).select(sign, bits);
            bits = exponent.compare(Gt, biased(bias(exponent_bits))).select(sign | infinity, flushed);
        }
        self.is_nan().select(self, bits.bitcast(self.ty))
    }

    pub(super) fn erf_inv(self) -> Self {
        let x = self.convert(at_least_f32(self.ty));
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
        x.compare(Lt, x.float(0.0)).select(-magnitude, magnitude).convert(self.ty)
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

    fn is_nan(self) -> Self {
        self.compare(Ne, self)
    }

    fn sign_bit(self) -> i64 {
        1 << (self.width() - 1)
    }

    fn mantissa_bits(self) -> i64 {
        let TypeKind::Float(kind) = self.ty.kind() else { unreachable!("{} is not a float", self.ty) };
        match kind {
            FloatKind::F8E5M2 => 2,
            FloatKind::F8E4M3 | FloatKind::F8E4M3FN => 3,
            FloatKind::F8E3M4 => 4,
            FloatKind::BF16 => 7,
            FloatKind::F16 | FloatKind::TF32 => 10,
            FloatKind::F32 => 23,
            FloatKind::F64 => 52,
        }
    }
}
