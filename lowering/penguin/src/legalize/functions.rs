//! Float functions that no one instruction computes over their whole domain. All take and give fp32 values.

use std::f64::consts::{FRAC_PI_2, LN_2, TAU};

use floe_isa::ActivationFunction::{Abs, Erf, Exp, Log, Sign, Sin, Sqrt, Tanh};
use floe_isa::{AluOp, DType};

use super::Native;
use crate::kernel::{Graph, NodeId};

/// From here on every fp32 is a whole number.
const WHOLE: f64 = (1 << 23) as f64;

/// Values beyond 2^±`TAME_EXPONENT` are scaled by 2^∓`RESCALE_EXPONENT`. That brings every fp32, subnormals too, into
/// the range of `log`.
const TAME_EXPONENT: i32 = 60;
const RESCALE_EXPONENT: f64 = 90.0;

/// The bits of 1 / 2π, after 24 zeros.
const TURNS_PER_RADIAN: [u32; 7] =
    [0x0000_0028, 0xbe60_db93, 0x9105_4a7f, 0x09d5_f47d, 0x4d37_7036, 0xd8a5_664f, 0x10e4_107f];

/// A least-squares fit of exp(x²) erfc(x) / t in t = 1 / (1 + x/2) for 0 <= x <= 10.1, highest power first. In fp32 its
/// relative error is under 2.5e-7.
const SCALED_ERFC: [f64; 9] =
    [-0.062481023, 0.29988676, -0.5161567, 0.3080921, -0.045218565, 0.2096986, 0.24153735, 0.28256422, 0.282077];

/// A minimax fit of log(erfc(x)) over `ERFC_TAIL`, highest power first. Its error is under 3e-4, which is less than a
/// 16-bit float can show. Beyond the range, erfc rounds to zero in those types.
const LOG_ERFC: [f64; 6] = [-2.1250678e-5, 8.400445e-4, -0.013834911, -0.873954, -0.76875675, -0.23756744];
const ERFC_TAIL: [f64; 2] = [2.5, 10.0];

impl Graph<Native> {
    pub(super) fn float_bits(&mut self, x: NodeId) -> NodeId {
        self.view(x, DType::F32, DType::I32)
    }

    /// `x`, negated where `sign` is negative.
    pub(super) fn signed_by(&mut self, x: NodeId, sign: NodeId) -> NodeId {
        let x = self.float_bits(x);
        let sign = self.float_bits(sign);
        let sign = self.bits(AluOp::BitwiseAnd, sign, i32::MIN);
        let bits = self.bits(AluOp::BitwiseXor, x, sign);
        self.view(bits, DType::I32, DType::F32)
    }

    pub(super) fn copy_sign(&mut self, x: NodeId, sign: NodeId) -> NodeId {
        self.odd(sign, |graph, _| graph.activation(Abs, x))
    }

    /// Extends `function` from the magnitude of `x` to both signs.
    fn odd(&mut self, x: NodeId, function: impl FnOnce(&mut Self, NodeId) -> NodeId) -> NodeId {
        let magnitude = self.activation(Abs, x);
        let result = function(self, magnitude);
        self.signed_by(result, x)
    }

    pub(super) fn round_even(&mut self, x: NodeId) -> NodeId {
        self.odd(x, |graph, magnitude| {
            let has_fraction = graph.alu(AluOp::Less, magnitude, WHOLE);
            let lifted = graph.plus(magnitude, WHOLE);
            let rounded = graph.minus(lifted, WHOLE);
            graph.select(has_fraction, rounded, magnitude)
        })
    }

    pub(super) fn floor(&mut self, x: NodeId) -> NodeId {
        let nearest = self.round_even(x);
        let went_up = self.alu(AluOp::Greater, nearest, x);
        self.minus(nearest, went_up)
    }

    pub(super) fn ceil(&mut self, x: NodeId) -> NodeId {
        let negated = self.times(x, -1.0);
        let floor = self.floor(negated);
        self.times(floor, -1.0)
    }

    pub(super) fn trunc(&mut self, x: NodeId) -> NodeId {
        self.odd(x, Self::floor)
    }

    pub(super) fn round_away(&mut self, x: NodeId) -> NodeId {
        self.odd(x, |graph, magnitude| {
            let whole = graph.floor(magnitude);
            let fraction = graph.minus(magnitude, whole);
            let goes_up = graph.alu(AluOp::GreaterEqual, fraction, 0.5);
            graph.plus(whole, goes_up)
        })
    }

    /// 2^(`steps` × `exponent`), put together as bits.
    pub(super) fn power_of_two(&mut self, steps: NodeId, exponent: f64) -> NodeId {
        let bits = self.affine(steps, exponent * WHOLE, 127.0 * WHOLE);
        self.view(bits, DType::I32, DType::F32)
    }

    /// `x` × 2^(steps × `RESCALE_EXPONENT`) in the tame range, and those steps: -1, 0 or 1.
    fn tamed(&mut self, x: NodeId) -> (NodeId, NodeId) {
        let tiny = self.alu(AluOp::Less, x, 2f64.powi(-TAME_EXPONENT));
        let huge = self.alu(AluOp::Greater, x, 2f64.powi(TAME_EXPONENT));
        let steps = self.minus(tiny, huge);
        let factor = self.power_of_two(steps, RESCALE_EXPONENT);
        (self.times(x, factor), steps)
    }

    pub(super) fn log(&mut self, x: NodeId) -> NodeId {
        let (tame, steps) = self.tamed(x);
        let log = self.activation(Log, tame);
        let correction = self.times(steps, -RESCALE_EXPONENT * LN_2);
        self.plus(correction, log)
    }

    /// Scaling by 2^64 below 2, and by 2^-64 from there on, brings every fp32 into the activation's range. The top bit
    /// of the exponent says which, and is all that the two factors differ in.
    pub(super) fn sqrt(&mut self, x: NodeId) -> NodeId {
        let bits = self.float_bits(x);
        let top_bit = self.bits(AluOp::BitwiseAnd, bits, 1 << 30);
        let factor_bits = self.bits(AluOp::BitwiseXor, top_bit, 2f32.powi(64).to_bits() as i32);
        let factor = self.view(factor_bits, DType::I32, DType::F32);
        let tame = self.times(x, factor);
        let root = self.activation(Sqrt, tame);
        // The factor's exponent, halved and negated about the bias.
        let undoing_bits = self.affine(factor_bits, -0.5, 1.5 * 127.0 * WHOLE);
        let undoing = self.view(undoing_bits, DType::I32, DType::F32);
        self.times(root, undoing)
    }

    /// The root of `x`, but for an error of up to 2^-52. Scaled down, and moved away from zero by the least that the
    /// activation takes, every fp32 is in its range.
    pub(super) fn rough_sqrt(&mut self, x: NodeId) -> NodeId {
        let sign = self.activation(Sign, x);
        let least = self.times(sign, 2f64.powi(-104));
        let moved = self.plus(least, x);
        let tame = self.times(moved, 2f64.powi(-12));
        let root = self.activation(Sqrt, tame);
        self.times(root, 2f64.powi(6))
    }

    /// Near zero, 2t / (1 - t) with t = tanh(x/2) does not cancel as exp(x) - 1 does.
    pub(super) fn expm1(&mut self, x: NodeId) -> NodeId {
        let half = self.times(x, 0.5);
        let t = self.activation(Tanh, half);
        let divisor = self.affine(t, -0.5, 0.5);
        let inverse = self.reciprocal(divisor);
        let near = self.times(t, inverse);
        let exp = self.activation(Exp, x);
        let magnitude = self.activation(Abs, x);
        let far = self.minus(exp, 1.0);
        let is_near = self.alu(AluOp::Less, magnitude, 1.0);
        self.select(is_near, near, far)
    }

    /// log(u) for u = 1 + x, plus to first order what rounding u lost.
    pub(super) fn log1p(&mut self, x: NodeId) -> NodeId {
        let u = self.plus(x, 1.0);
        let log = self.log(u);
        let kept = self.minus(u, 1.0);
        let inverse = self.reciprocal(u);
        let lost = self.minus(x, kept);
        let correction = self.times(lost, inverse);
        let corrected = self.plus(log, correction);
        let magnitude = self.activation(Abs, x);
        // The logarithm is never above x, so this only gives a zero its sign.
        let signed = self.alu(AluOp::Minimum, corrected, x);
        let is_near = self.alu(AluOp::Less, magnitude, 1.0);
        self.select(is_near, signed, log)
    }

    /// 1 - erf(x) cancels for large x, where a polynomial takes over.
    pub(super) fn erfc(&mut self, x: NodeId) -> NodeId {
        let divisor = self.affine(x, 0.5, 1.0);
        let t = self.reciprocal(divisor);
        let scaled = self.polynomial_times(t, &SCALED_ERFC);
        let square = self.times(x, x);
        let exponent = self.times(square, -1.0);
        let decay = self.activation(Exp, exponent);
        let tail = self.times(scaled, decay);
        self.erfc_with_tail(x, 0.5, tail)
    }

    /// For a result of 16 bits or fewer. It bears more of the cancellation, and a shorter polynomial.
    pub(super) fn narrow_erfc(&mut self, x: NodeId) -> NodeId {
        let [powers @ .., constant] = &LOG_ERFC;
        let clamped = self.alu(AluOp::Minimum, x, ERFC_TAIL[1]);
        let varying = self.polynomial_times(clamped, powers);
        let exponent = self.plus(varying, *constant);
        let tail = self.activation(Exp, exponent);
        self.erfc_with_tail(x, ERFC_TAIL[0], tail)
    }

    fn erfc_with_tail(&mut self, x: NodeId, start: f64, tail: NodeId) -> NodeId {
        let erf = self.activation(Erf, x);
        let near = self.minus(1.0, erf);
        let is_far = self.alu(AluOp::Greater, x, start);
        self.select(is_far, tail, near)
    }

    /// `x` times a polynomial in `x`, whose highest power comes first. Each step is one instruction.
    fn polynomial_times(&mut self, x: NodeId, coefficients: &[f64]) -> NodeId {
        let leading = self.times(x, coefficients[0]);
        coefficients[1..].iter().fold(leading, |partial, &coefficient| {
            let sum = self.plus(partial, coefficient);
            self.times(sum, x)
        })
    }

    pub(super) fn sin(&mut self, x: NodeId) -> NodeId {
        self.odd(x, |graph, magnitude| {
            let phase = graph.phase(magnitude);
            graph.sine_of(magnitude, magnitude, phase)
        })
    }

    pub(super) fn cos(&mut self, x: NodeId) -> NodeId {
        let magnitude = self.activation(Abs, x);
        let phase = self.phase(magnitude);
        let complement = self.minus(FRAC_PI_2, magnitude);
        let quarter_turn_on = self.exact(AluOp::Add, phase, 1 << 30);
        self.sine_of(magnitude, complement, quarter_turn_on)
    }

    /// The sine of `small_angle` where `magnitude` is too small to have a phase, and else of `phase`.
    fn sine_of(&mut self, magnitude: NodeId, small_angle: NodeId, phase: NodeId) -> NodeId {
        // Mirroring into ±π/2 before rounding to fp32 keeps the zeros of the sine accurate.
        let doubled = self.bits(AluOp::LeftShift, phase, 1);
        let top_bits_differ = self.bits(AluOp::BitwiseXor, doubled, phase);
        let is_far = self.alu(AluOp::Less, top_bits_differ, 0.0);
        let mirrored = self.exact(AluOp::Subtract, i32::MIN, phase);
        let near = self.select_as(is_far, mirrored, phase, DType::I32);
        let reduced = self.times(near, TAU / 2f64.powi(32));
        let nan_unless_finite = self.times(magnitude, 0.0);
        let reduced = self.plus(reduced, nan_unless_finite);
        let is_small = self.alu(AluOp::Less, magnitude, 1.0);
        let angle = self.select(is_small, small_angle, reduced);
        self.activation(Sin, angle)
    }

    /// The fraction of a turn in `magnitude` radians, in units of 2^-32, for any magnitude from 0.5 up. This is Payne
    /// and Hanek's reduction: of 1 / 2π, only the 64 bits that the exponent points at reach the fraction.
    fn phase(&mut self, magnitude: NodeId) -> NodeId {
        let bits = self.float_bits(magnitude);
        let fraction = self.bits(AluOp::BitwiseAnd, bits, (1 << 23) - 1);
        let significand = self.bits(AluOp::BitwiseOr, fraction, 1 << 23);
        let exponent = self.bits(AluOp::RightShift, bits, 23);
        let position = self.minus(exponent, 126.0);
        let position = self.alu(AluOp::Maximum, position, 0.0);

        let words = [0, 1, 2].map(|skip| {
            let first = self.constant(f64::from(TURNS_PER_RADIAN[skip] as i32), DType::I32);
            (1..5).fold(first, |word, n| {
                let is_reached = self.alu(AluOp::GreaterEqual, position, 32.0 * n as f64);
                self.select_as(is_reached, TURNS_PER_RADIAN[skip + n] as i32, word, DType::I32)
            })
        });
        let left = self.bits(AluOp::BitwiseAnd, position, 31);
        let right = self.bits(AluOp::BitwiseXor, left, 31);
        let [high, low] = [0, 1].map(|n| {
            let upper = self.bits(AluOp::LeftShift, words[n], left);
            let halved = self.bits(AluOp::RightShift, words[n + 1], 1);
            let lower = self.bits(AluOp::RightShift, halved, right);
            self.bits(AluOp::BitwiseOr, upper, lower)
        });

        let low = self.view(low, DType::I32, DType::U32);
        let low = self.times(low, 2f64.powi(-32));
        let carried = self.times(low, significand);
        let wrapped = self.exact(AluOp::Multiply, high, significand);
        self.exact(AluOp::Add, wrapped, carried)
    }
}
