//! Multiplies out the `(x + shift) * scale` of a layer normalisation, since Scalar computes `x * scale + bias`.
//!
//! For 16-bit `x`, what that loses to cancellation is far below the resolution of `x`.

use floe_isa::{ActivationFunction, AluOp, DType};

use super::Native;
use crate::kernel::{Expr, Graph, NodeId};

/// With at least this epsilon, the scale is at most 2^20.
const LEAST_EPSILON: f64 = 1.0 / (1u64 << 40) as f64;
/// Below this mean, `x * scale` can overflow only where the result does. Above it, the elements are all equal or their
/// variance is infinite, and all become zero.
const GREATEST_MEAN: f64 = (1u128 << 98) as f64;

impl Graph<Native> {
    /// Whether `centred` is a row of 16-bit values plus a column, and `scale` the `rsqrt` of a variance about that column,
    /// plus an epsilon.
    pub(super) fn is_normalisation(&self, centred: NodeId, scale: NodeId) -> bool {
        let Some((Native::Alu(AluOp::Add), &[x, shift])) = self.as_apply(centred) else { return false };
        let is_by_row = self[shift].axes == self[scale].axes && self[scale].axes != self[x].axes;
        let is_wide_enough = self[x].dtype.bytes() == 2 && self[centred].dtype == DType::F32;
        let is_deviation =
            |node| matches!(self.as_apply(node), Some((Native::Alu(AluOp::Add), &[_, by])) if by == shift);
        let square = Native::Activation(ActivationFunction::Square);
        let Some((Native::Simd(AluOp::Rsqrt), &[padded])) = self.as_apply(scale) else { return false };
        let Some((Native::Alu(AluOp::Add), &[a, b])) = self.as_apply(padded) else { return false };
        is_by_row
            && is_wide_enough
            && [a, b].into_iter().any(|epsilon| self.as_constant(epsilon) >= Some(LEAST_EPSILON))
            && self.any_under(
                scale,
                |node| matches!(&node.expr, Expr::Apply(op, of) if *op == square && is_deviation(of[0])),
            )
    }

    /// For operands that [`Self::is_normalisation`] accepts.
    pub(super) fn multiplied_out(&mut self, centred: NodeId, scale: NodeId, dtype: DType) -> NodeId {
        let &[x, shift] = &self[centred].expr.operands()[..] else { unreachable!("it is a sum") };
        let magnitude = self.alu(AluOp::Abs, shift, 0.0);
        let fits = self.alu(AluOp::Less, magnitude, GREATEST_MEAN);
        let scale = self.times(scale, fits);
        let scaled = self.times(x, scale);
        let bias = self.times(shift, scale);
        self.alu_as(AluOp::Add, scaled, bias, dtype)
    }
}
