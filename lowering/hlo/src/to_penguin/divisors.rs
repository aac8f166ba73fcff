//! Finds the divisors that cannot be one of fp32's subnormals, whose reciprocals overflow.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Attribute, FloatKind, TypeKind, Value};

use crate::known::{Softmax, splat};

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
        Some(AnyOp::Reduce(sum)) => Softmax::with_sum(sum).is_some(),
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
