//! What each elementwise op computes on complex numbers.

use std::f64::consts::{LN_2, LOG2_E};

use floe_hlo::{
    Direction::{Eq, Gt, Lt, Ne},
    chlo, is_complex, part_of, stablehlo,
};
use floe_mlir::{Op, Result, bail};

use super::number::Complex;
use crate::tensor::Tensor;

/// Gives the parts of the result. An operand that is not complex has one part.
pub fn elementwise<'c>(op: Op<'c>, operands: &[Vec<Tensor<'c>>]) -> Result<Vec<Tensor<'c>>> {
    use stablehlo::AnyOp::{
        Abs, Add, Atan2, Cbrt, Clamp, Compare, Convert, Cosine, Divide, Exp2, Exponential, ExponentialMinusOne, Imag,
        Log, Log2, LogPlusOne, Logistic, Maximum, Minimum, Multiply, Negate, Power, Real, Rsqrt, Sign, Sine, Sqrt,
        Subtract, Tan, Tanh,
    };
    let result = op.result(0).ty();
    let number = |index: usize| {
        let parts = &operands[index];
        let z = Complex { re: parts[0], im: parts.get(1).copied().unwrap_or_else(|| parts[0].like(0.0)) };
        // The bounds of a `clamp` may be scalars.
        if z.re.rank() == 0 { z.map(|part| part.broadcast(&result.shape(), &[])) } else { z }
    };
    let z = number(0);
    Ok(match (stablehlo::AnyOp::cast(op), chlo::AnyOp::cast(op)) {
        (Some(stablehlo::AnyOp::Complex(_)), _) => operands.concat(),
        (Some(Real(_)), _) => vec![z.re],
        (Some(Imag(_)), _) => vec![z.im],
        (Some(Abs(_)), _) => vec![z.abs()],
        (Some(Compare(compare)), _) => vec![z.compare(compare.direction(), number(1))],
        (Some(Convert(_)), _) if is_complex(result) => z.map(|part| part.convert(part_of(result).element())).parts(),
        (Some(Convert(_)), _) => vec![z.re.convert(result.element())],

        (Some(Add(_)), _) => (z + number(1)).parts(),
        (Some(Subtract(_)), _) => (z - number(1)).parts(),
        (Some(Multiply(_)), _) => (z * number(1)).parts(),
        (Some(Divide(_)), _) => (z / number(1)).parts(),
        (Some(Maximum(_)), _) => z.max(number(1)).parts(),
        (Some(Minimum(_)), _) => z.min(number(1)).parts(),
        (Some(Clamp(_)), _) => number(1).max(z).min(number(2)).parts(),
        (Some(Power(_)), _) => z.power(number(1)).parts(),
        (Some(Atan2(_)), _) => z.atan2(number(1)).parts(),

        (Some(Negate(_)), _) => (-z).parts(),
        (Some(Sign(_)), _) => z.sign().parts(),
        (Some(Exponential(_)), _) => z.exp().parts(),
        (Some(ExponentialMinusOne(_)), _) => z.expm1().parts(),
        (Some(Exp2(_)), _) => z.exp2().parts(),
        (Some(Log2(_)), _) => z.log().scale(LOG2_E).parts(),
        (Some(Log(_)), _) => z.log().parts(),
        (Some(LogPlusOne(_)), _) => z.log1p().parts(),
        (Some(Logistic(_)), _) => z.logistic().parts(),
        (Some(Sqrt(_)), _) => z.sqrt().parts(),
        (Some(Rsqrt(_)), _) => (z.like(1.0) / z.sqrt()).parts(),
        (Some(Cbrt(_)), _) => z.log().scale(1.0 / 3.0).exp().parts(),
        (Some(Sine(_)), _) => z.times_i().sinh().over_i().parts(),
        (Some(Cosine(_)), _) => z.times_i().cosh().parts(),
        (Some(Tan(_)), _) | (_, Some(chlo::AnyOp::Tan(_))) => z.times_i().tanh().over_i().parts(),
        (Some(Tanh(_)), _) => z.tanh().parts(),

        (_, Some(chlo::AnyOp::Square(_))) => z.square().parts(),
        (_, Some(chlo::AnyOp::Sinh(_))) => z.sinh().parts(),
        (_, Some(chlo::AnyOp::Cosh(_))) => z.cosh().parts(),
        (_, Some(chlo::AnyOp::Asin(_))) => z.asin().parts(),
        (_, Some(chlo::AnyOp::Acos(_))) => z.acos().parts(),
        (_, Some(chlo::AnyOp::Atan(_))) => z.times_i().atanh().over_i().parts(),
        (_, Some(chlo::AnyOp::Asinh(_))) => z.times_i().asin().over_i().parts(),
        (_, Some(chlo::AnyOp::Acosh(_))) => z.acosh().parts(),
        (_, Some(chlo::AnyOp::Atanh(_))) => z.atanh().parts(),
        _ => bail!(op, "has no meaning for complex numbers"),
    })
}

impl<'c> Complex<'c> {
    fn sign(self) -> Self {
        let tame = self.tamed();
        let size = tame.abs();
        self.if_else(self.is_zero(), tame.map(|part| part / size))
    }

    fn square(self) -> Self {
        let (re, im) = (self.re.abs(), self.im.abs());
        // Where the difference is zero, the sum may have overflowed.
        let difference = re - im;
        let re = difference.compare(Eq, 0.0).select(difference, difference * (re + im));
        Self { re, im: self.re * self.im * 2.0 }
    }

    /// `(a cos(im), b sin(im))`. On the real axis it is real even if `b` is infinite.
    fn turned(self, a: Tensor<'c>, b: Tensor<'c>) -> Self {
        let im = self.im.compare(Eq, 0.0).select(self.im, b * self.im.unary("sine"));
        Self { re: a * self.im.unary("cosine"), im }
    }

    /// A function that grows as `e^reach`, where `reach` is the real part or its magnitude. A small sine or cosine can
    /// bring it back into range, so the growth beyond what a float holds is applied last.
    fn steep(self, reach: Tensor<'c>, function: impl FnOnce(Self) -> Self) -> Self {
        let limit = if self.is_double() { 709.0 } else { 88.0 };
        let is_beyond = reach.compare(Gt, limit);
        let capped = function(Self { re: is_beyond.select(self.re.max(-limit).min(limit), self.re), ..self });
        let root = ((reach - limit) * 0.5).unary("exponential");
        capped.map(|part| (is_beyond & part.compare(Ne, 0.0)).select(part * root * root, part))
    }

    fn exp(self) -> Self {
        self.steep(self.re, |z| {
            let size = z.re.unary("exponential");
            z.turned(size, size)
        })
    }

    fn logistic(self) -> Self {
        let is_left = self.re.compare(Lt, 0.0);
        let small = self.if_else(is_left, -self).exp();
        small.if_else(is_left, self.like(1.0)) / small.shifted(1.0)
    }

    fn exp2(self) -> Self {
        let size = self.re.unary("exp2");
        self.scale(LN_2).turned(size, size)
    }

    fn expm1(self) -> Self {
        self.steep(self.re, |z| {
            let turned = z.turned(z.re.unary("exponential_minus_one"), z.re.unary("exponential"));
            let half_sine = (z.im * 0.5).unary("sine");
            Self { re: turned.re - half_sine * half_sine * 2.0, ..turned }
        })
    }

    fn log(self) -> Self {
        Self { re: self.log_abs(), im: self.im.binary("atan2", self.re) }
    }

    fn log1p(self) -> Self {
        let plain = self.shifted(1.0).log();
        let near_zero = (self.re * (self.re + 2.0) + self.im * self.im).unary("log_plus_one") * 0.5;
        Self { re: self.balance().0.compare(Lt, 0.5).select(near_zero, plain.re), ..plain }
    }

    fn power(self, exponent: Self) -> Self {
        let vanishes = self.is_zero() & exponent.re.compare(Gt, 0.0);
        let power = self.like(0.0).if_else(vanishes, (exponent * self.log()).exp());
        self.like(1.0).if_else(exponent.is_zero(), power)
    }

    fn atan2(self, x: Self) -> Self {
        ((x + self.times_i()) / (x * x + self * self).sqrt()).log().over_i()
    }

    fn sinh(self) -> Self {
        self.steep(self.re.abs(), |z| z.turned(z.re.unary("chlo.sinh"), z.re.unary("chlo.cosh")))
    }

    fn cosh(self) -> Self {
        self.steep(self.re.abs(), |z| z.turned(z.re.unary("chlo.cosh"), z.re.unary("chlo.sinh")))
    }

    fn tanh(self) -> Self {
        // Further out the result no longer changes, and the squares would overflow.
        let limit = if self.is_double() { 350.0 } else { 40.0 };
        let re = self.re.max(-limit).min(limit);
        let (sinh, cosine) = (re.unary("chlo.sinh"), self.im.unary("cosine"));
        let size = sinh * sinh + cosine * cosine;
        Self { re: sinh * re.unary("chlo.cosh") / size, im: self.im.unary("sine") * cosine / size }
    }
}
