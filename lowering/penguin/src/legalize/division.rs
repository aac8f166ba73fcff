//! Division of floats. The engines have only a reciprocal, and a product with that can be wrong in its last place.

use floe_isa::ActivationFunction::{Abs, Rsqrt, Square};
use floe_isa::{AluOp, DType};

use super::bounds::Bounds;
use super::{Legalizer, Native};
use crate::heuristics::FEWEST_DIVISORS_ON_SCALAR;
use crate::kernel::{BOOL, Graph, NodeId};

/// The bits of an fp32's significand, without the leading one.
const FRACTION_BITS: i32 = 23;
/// The exponents of normal numbers.
const LEAST_EXPONENT: f64 = -126.0;
const GREATEST_EXPONENT: f64 = 127.0;
/// Multiplying by 2 to this makes every subnormal normal.
const LIFT: f64 = 24.0;

impl Legalizer<'_> {
    /// The quotient `id` of the lowered nodes `a` and `b`.
    pub(super) fn divide(&mut self, id: NodeId, a: NodeId, b: NodeId) -> NodeId {
        let node = &self.source[id];
        // No quotient of 8-bit significands lies as near to a tie as a product with the reciprocal can stray.
        let may_stray = node.fast_math.arcp || node.fast_math.afn || node.dtype == DType::BF16;
        if may_stray && let Some(inverse) = self.reciprocal_on_scalar(id, b) {
            let is_one = self.out.as_constant(a) == Some(1.0);
            return if is_one { inverse } else { self.out.alu_as(AluOp::Multiply, a, inverse, node.dtype) };
        }
        if self.out.as_constant(a) == Some(1.0) {
            return self.out.reciprocal(b);
        }
        if let Some(divisor) = self.out.as_constant(b) {
            let inverse = (1.0 / divisor) as f32;
            let is_power_of_two = (divisor as f32).to_bits().trailing_zeros() >= FRACTION_BITS as u32;
            if inverse.is_normal() && (may_stray || is_power_of_two) {
                return self.out.alu_as(AluOp::Multiply, a, f64::from(inverse), node.dtype);
            }
        }
        if !may_stray {
            return self.out.rounded_quotient(a, b);
        }
        if !node.fast_math.arcp {
            return self.out.lifted_quotient(a, b, node.dtype);
        }
        let inverse = self.out.reciprocal(b);
        self.out.alu_as(AluOp::Multiply, a, inverse, node.dtype)
    }

    /// The reciprocal of `b` as the square of its `rsqrt`, if the quotient `id` has many divisors that are known to lie
    /// in that activation's range. Scalar takes two cycles for it, where Vector takes eight.
    fn reciprocal_on_scalar(&mut self, id: NodeId, b: NodeId) -> Option<NodeId> {
        let divisor = self.source[id].expr.operands()[1];
        let axes = self.source[divisor].axes;
        if axes != self.source[id].axes || self.source.points(axes) < FEWEST_DIVISORS_ON_SCALAR {
            return None;
        }
        let Bounds { least, greatest } = self.source.bounds(divisor)?;
        let range = Rsqrt.valid_magnitudes()?;
        let fits = |scale: &f64| least * scale >= *range.start() as f64 && greatest * scale <= *range.end() as f64;
        // The second leaves room for the largest fp32, and is a power of four.
        let scale = [1.0, 2f64.powi(-32)].into_iter().find(fits)?;
        let b = if scale == 1.0 { b } else { self.out.times(b, scale) };
        let root = self.out.activation(Rsqrt, b);
        let root = if scale == 1.0 { root } else { self.out.times(root, scale.sqrt()) };
        Some(self.out.activation(Square, root))
    }
}

/// A magnitude, as `significand` × 2^`exponent` times a factor that is the same for all.
struct Normalised {
    /// From 2 to below 4, unless it is zero, infinite or NaN.
    significand: NodeId,
    exponent: NodeId,
}

impl Graph<Native> {
    /// 1 where `magnitude` is subnormal, and the power of two that then makes it normal.
    fn lift(&mut self, magnitude: NodeId) -> (NodeId, NodeId) {
        let is_subnormal = self.alu(AluOp::Less, magnitude, f64::from(f32::MIN_POSITIVE));
        (is_subnormal, self.affine(is_subnormal, 2f64.powf(LIFT) - 1.0, 1.0))
    }

    /// `a` times the reciprocal of `b`, in a way that does not overflow for a tiny `b`.
    fn lifted_quotient(&mut self, a: NodeId, b: NodeId, dtype: DType) -> NodeId {
        let magnitude = self.alu(AluOp::Abs, b, 0.0);
        let (_, factor) = self.lift(magnitude);
        let lifted = self.times(b, factor);
        let inverse = self.reciprocal(lifted);
        let quotient = self.times(a, inverse);
        self.alu_as(AluOp::Multiply, quotient, factor, dtype)
    }

    fn clamped(&mut self, x: NodeId, least: f64, greatest: f64) -> NodeId {
        let raised = self.alu(AluOp::Maximum, x, least);
        self.alu(AluOp::Minimum, raised, greatest)
    }

    fn normalised(&mut self, x: NodeId) -> Normalised {
        let magnitude = self.activation(Abs, x);
        let (is_subnormal, factor) = self.lift(magnitude);
        let lifted = self.times(magnitude, factor);
        let bits = self.float_bits(lifted);
        let field = self.bits(AluOp::RightShift, bits, FRACTION_BITS);
        // Zeros, infinities and NaNs get a finite scale, and so stay what they are.
        let field = self.clamped(field, 1.0, 254.0);
        let steps = self.minus(128.0, field);
        let scale = self.power_of_two(steps, 1.0);
        let lowered = self.times(is_subnormal, -LIFT);
        Normalised { significand: self.times(lifted, scale), exponent: self.plus(lowered, field) }
    }

    /// `a / b` in fp32 as IEEE 754 defines it, subnormals included.
    fn rounded_quotient(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let dividend = self.normalised(a);
        let divisor = self.normalised(b);
        let inverse = self.reciprocal(divisor.significand);
        let rough = self.times(dividend.significand, inverse);

        // The bits that the result has after the point of `rough`. A subnormal has fewer, and below -2 it is zero.
        let is_below_one = self.alu(AluOp::Less, dividend.significand, divisor.significand);
        let gap = self.minus(dividend.exponent, divisor.exponent);
        let if_normal = self.plus(is_below_one, f64::from(FRACTION_BITS));
        let if_subnormal = self.plus(gap, f64::from(FRACTION_BITS) - LEAST_EXPONENT);
        let places = self.alu(AluOp::Minimum, if_subnormal, if_normal);
        let places = self.alu(AluOp::Maximum, places, -2.0);
        let whole = self.rounded_ratio([dividend.significand, divisor.significand], [rough, inverse], places);

        // Each of these products is exact, or overflows as the quotient does.
        let exponent = self.minus(gap, is_below_one);
        let in_range = self.clamped(exponent, LEAST_EXPONENT, GREATEST_EXPONENT);
        let scale = self.power_of_two(in_range, 1.0);
        let overflows = self.alu(AluOp::Greater, exponent, GREATEST_EXPONENT);
        let excess = self.plus(overflows, 1.0);
        let significand = self.times(whole, 2f64.powi(-FRACTION_BITS));
        let scaled = self.times(significand, scale);
        let magnitude = self.times(excess, scaled);

        // If either side is zero, infinite or NaN, `rough` is the answer already.
        let is_nonzero = self.alu(AluOp::Greater, rough, 0.0);
        let is_finite = self.alu(AluOp::Less, rough, f64::INFINITY);
        let is_ordinary = self.alu_as(AluOp::LogicalAnd, is_nonzero, is_finite, BOOL);
        let magnitude = self.select(is_ordinary, magnitude, rough);
        let signed = self.signed_by(magnitude, a);
        self.signed_by(signed, b)
    }

    /// 2^`places` × `a` / `b`, rounded to the nearest whole number and a tie to even. `a` and `b` are significands,
    /// `inverse` is the reciprocal of `b`, and `rough` is its product with `a`.
    ///
    /// A first guess is out by less than 3. Its remainder is then small, so 32-bit integers give it exactly, although
    /// the products wrap. All is counted in quarters of the last place of `b`, which keeps the halves whole.
    fn rounded_ratio(&mut self, [a, b]: [NodeId; 2], [rough, inverse]: [NodeId; 2], places: NodeId) -> NodeId {
        let scale = self.power_of_two(places, 1.0);
        let guess = self.times(rough, scale);
        let guess = self.cast(guess, DType::I32);

        let quarters = 2f64.powi(FRACTION_BITS + 1);
        let digits = self.times(a, quarters / 4.0);
        let shift = self.plus(places, 2.0);
        let dividend = self.bits(AluOp::LeftShift, digits, shift);
        let divisor = self.times(b, quarters);
        let half_divisor = self.times(b, quarters / 2.0);
        let covered = self.exact(AluOp::Multiply, guess, divisor);
        let remainder = self.exact(AluOp::Subtract, dividend, covered);

        // Leaning down by a quarter leaves only two candidates: `lower`, and the number after it.
        let per_quarter = self.times(inverse, 1.0 / quarters);
        let error = self.times(remainder, per_quarter);
        let leaning = self.plus(error, -0.25);
        let correction = self.cast(leaning, DType::I32);
        let lower = self.alu_as(AluOp::Add, guess, correction, DType::I32);

        let halves = self.affine(correction, 2.0, 1.0);
        let midpoint = self.exact(AluOp::Multiply, halves, half_divisor);
        let past_midpoint = self.exact(AluOp::Subtract, remainder, midpoint);
        let is_odd = self.bits(AluOp::BitwiseAnd, lower, 1);
        let tie_broken = self.plus(past_midpoint, is_odd);
        let goes_up = self.alu(AluOp::Greater, tie_broken, 0.0);
        self.plus(goes_up, lower)
    }
}
