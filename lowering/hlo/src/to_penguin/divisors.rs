//! Finds the divisors that cannot be one of fp32's subnormals, whose reciprocals overflow.

use floe_hlo::stablehlo::{AnyOp, BroadcastInDimOp, ReduceOp};
use floe_mlir::{Attribute, FloatKind, TypeKind, Value};

use crate::{known::splat, regions::sole_op};

const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
/// A sum is zero, or at least half the last place of either term. With a term of this size, that is normal.
const LEAST_TERM: f64 = LEAST_NORMAL * (1 << 25) as f64;

pub fn is_never_subnormal(value: Value<'_>) -> bool {
    let source = unspread(value);
    if !matches!(source.ty().element().kind(), TypeKind::Float(FloatKind::BF16 | FloatKind::F32 | FloatKind::F64)) {
        return true;
    }
    if let Some(constant) = constant(source) {
        return constant.abs() >= LEAST_NORMAL;
    }
    let Some(op) = source.defining_op() else { return false };
    let mut constants = op.operands().filter_map(constant);
    match AnyOp::cast(op) {
        Some(AnyOp::Sqrt(_) | AnyOp::Rsqrt(_)) => true,
        Some(AnyOp::Add(_) | AnyOp::Subtract(_)) => constants.any(|term| term.abs() >= LEAST_TERM),
        Some(AnyOp::Maximum(_)) => constants.any(|floor| floor >= LEAST_NORMAL),
        Some(AnyOp::Reduce(sum)) => is_softmax_sum(sum).is_some(),
        _ => false,
    }
}

fn constant(value: Value<'_>) -> Option<f64> {
    splat(value).and_then(Attribute::as_float)
}

/// Looks through the ops that only repeat or convert elements.
fn unspread(mut value: Value<'_>) -> Value<'_> {
    while let Some(op) = value.defining_op()
        && matches!(AnyOp::cast(op), Some(AnyOp::BroadcastInDim(_) | AnyOp::Convert(_) | AnyOp::Reshape(_)))
    {
        value = op.operand(0);
    }
    value
}

/// `Some` for the sum of exp(x - m) over rows whose maximum is m, which has a term of 1.
fn is_softmax_sum(sum: ReduceOp<'_>) -> Option<()> {
    let AnyOp::Add(_) = sole_op(sum.body_block())? else { return None };
    let AnyOp::Exponential(exponential) = AnyOp::cast(unconverted(sum.operand(0)).defining_op()?)? else { return None };
    let AnyOp::Subtract(shifted) = AnyOp::cast(exponential.operand().defining_op()?)? else { return None };
    let spread = BroadcastInDimOp::defining(shifted.rhs())?;

    // JAX takes one more maximum, with minus infinity.
    let mut peak = unspread(spread.operand());
    if let Some(AnyOp::Maximum(op)) = peak.defining_op().and_then(AnyOp::cast)
        && constant(op.lhs()) == Some(f64::NEG_INFINITY)
    {
        peak = op.rhs();
    }
    let peak = ReduceOp::defining(peak)?;
    let AnyOp::Maximum(_) = sole_op(peak.body_block())? else { return None };

    let mut spread_dims = spread.broadcast_dimensions().into_iter().zip(spread.operand().ty().shape());
    let is_along_rows = spread_dims.all(|(dim, size)| size == 1 || !sum.dimensions().contains(&dim));
    let starts_afresh = constant(peak.operand(1))? == f64::NEG_INFINITY && constant(sum.operand(1))? == 0.0;
    let is_own_peak = peak.operand(0) == shifted.lhs() && peak.dimensions() == sum.dimensions();
    (is_along_rows && starts_afresh && is_own_peak).then_some(())
}

fn unconverted(value: Value<'_>) -> Value<'_> {
    match value.defining_op().and_then(AnyOp::cast) {
        Some(AnyOp::Convert(convert)) => convert.operand(),
        _ => value,
    }
}
