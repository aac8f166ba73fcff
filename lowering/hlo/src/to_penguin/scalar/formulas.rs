//! The functions that take more than one `arith` or `math` op.

use floe_hlo::Direction::{Eq, Gt, Le, Lt, Ne};

use super::Scalar;

impl Scalar<'_> {
    /// A scalar that `compare` ranks as this one ranks in the total order.
    pub(super) fn total_order_key(self) -> Self {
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
        let own_mantissa = crate::known::mantissa_bits(self.ty);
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
        // A format with no mantissa has no NaN.
        let nan = if mantissa_bits == 0 { self.float(f64::INFINITY) } else { self };
        self.is_nan().select(nan, bits.bitcast(self.ty))
    }

    fn is_nan(self) -> Self {
        self.compare(Ne, self)
    }

    fn sign_bit(self) -> i64 {
        1 << (self.width() - 1)
    }
}
