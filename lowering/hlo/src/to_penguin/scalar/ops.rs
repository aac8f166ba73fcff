//! What each elementwise op computes for one element.

use floe_hlo::{chlo, stablehlo};
use floe_mlir::Op;

use super::Scalar;

/// `op` must be one that [`works_on_scalars`](crate::regions::works_on_scalars), and have operands.
pub fn compute<'c>(op: Op<'c>, operands: &[Scalar<'c>]) -> Scalar<'c> {
    match (stablehlo::AnyOp::cast(op), chlo::AnyOp::cast(op), operands) {
        (Some(stablehlo::AnyOp::Select(_)), _, &[pred, on_true, on_false]) => pred.select(on_true, on_false),
        (Some(stablehlo::AnyOp::Clamp(_)), _, &[min, x, max]) => x.max(min).min(max),
        (Some(stablehlo::AnyOp::Fma(_)), _, &[a, b, c]) => a.fma(b, c),
        (Some(op), _, &[x]) => unary(op, x),
        (Some(op), _, &[x, y]) => binary(op, x, y),
        (_, Some(op), _) => special(op, operands),
        _ => unreachable!("`{}` is not elementwise", op.name()),
    }
}

fn unary<'c>(op: stablehlo::AnyOp<'c>, x: Scalar<'c>) -> Scalar<'c> {
    use stablehlo::AnyOp::*;
    match op {
        Abs(_) => x.abs(),
        Negate(_) => -x,
        Sign(_) => x.sign(),
        Not(_) => !x,
        Popcnt(_) => x.unary("math.ctpop"),
        CountLeadingZeros(_) => x.unary("math.ctlz"),

        Ceil(_) => x.unary("math.ceil"),
        Floor(_) => x.unary("math.floor"),
        RoundNearestAfz(_) => x.unary("math.round"),
        RoundNearestEven(_) => x.unary("math.roundeven"),
        IsFinite(_) => x.is_finite(),

        Cbrt(_) => x.unary("math.cbrt"),
        Cosine(_) => x.unary("math.cos"),
        Exp2(_) => x.in_f32_or_wider(Scalar::exp2),
        Exponential(_) => x.unary("math.exp"),
        ExponentialMinusOne(_) => x.unary("math.expm1"),
        Log(_) => x.unary("math.log"),
        Log2(_) => x.in_f32_or_wider(Scalar::log2),
        LogPlusOne(_) => x.unary("math.log1p"),
        Logistic(_) => x.logistic(),
        Rsqrt(_) => x.unary("math.rsqrt"),
        Sine(_) => x.unary("math.sin"),
        Sqrt(_) => x.unary("math.sqrt"),
        Tan(_) => x.unary("math.tan"),
        Tanh(_) => x.unary("math.tanh"),

        Convert(op) => x.convert(op.result().ty().element()),
        BitcastConvert(op) => x.bitcast(op.result().ty().element()),
        ReducePrecision(op) => x.reduce_precision(op.exponent_bits(), op.mantissa_bits()),

        // At rank 0, as in a combiner, there is nowhere to move an element.
        BroadcastInDim(_) | Reshape(_) | Reverse(_) | Slice(_) | Transpose(_) => x,
        _ => unreachable!("{op:?} is not a unary elementwise op"),
    }
}

fn binary<'c>(op: stablehlo::AnyOp<'c>, x: Scalar<'c>, y: Scalar<'c>) -> Scalar<'c> {
    use stablehlo::AnyOp::*;
    match op {
        Add(_) => x + y,
        Subtract(_) => x - y,
        Multiply(_) => x * y,
        Divide(_) => x / y,
        Remainder(_) => x % y,
        Maximum(_) => x.max(y),
        Minimum(_) => x.min(y),
        Power(_) if x.ty.is_float() => x.binary("math.powf", y),
        Power(_) => x.integer_power(y),
        Atan2(_) => x.binary("math.atan2", y),

        And(_) => x & y,
        Or(_) => x | y,
        Xor(_) => x ^ y,
        ShiftLeft(_) => x << y,
        ShiftRightLogical(_) => x >> y,
        ShiftRightArithmetic(_) => x.binary("arith.shrsi", y),

        Compare(op) if op.is_total_order() => x.total_order_key().compare(op.direction(), y.total_order_key()),
        Compare(op) => x.compare(op.direction(), y),

        Pad(_) => x,
        _ => unreachable!("{op:?} is not a binary elementwise op"),
    }
}

fn special<'c>(op: chlo::AnyOp<'c>, operands: &[Scalar<'c>]) -> Scalar<'c> {
    use chlo::AnyOp::*;
    let x = operands[0];
    match op {
        Acos(_) => x.unary("math.acos"),
        Acosh(_) => x.unary("math.acosh"),
        Asin(_) => x.unary("math.asin"),
        Asinh(_) => x.unary("math.asinh"),
        Atan(_) => x.unary("math.atan"),
        Atanh(_) => x.unary("math.atanh"),
        Cosh(_) => x.unary("math.cosh"),
        Sinh(_) => x.unary("math.sinh"),
        Tan(_) => x.unary("math.tan"),
        Erf(_) => x.unary("math.erf"),
        Erfc(_) => x.unary("math.erfc"),
        ErfInv(_) => x.in_f32_or_wider(Scalar::erf_inv),
        Square(_) => x * x,
        NextAfter(_) => x.next_after(operands[1]),
        Lgamma(_) => x.in_f32_or_wider(Scalar::lgamma),
        Digamma(_) => x.in_f32_or_wider(Scalar::digamma),
        BesselI1e(_) => x.in_f32_or_wider(Scalar::bessel_i1e),
        Polygamma(_) => operands[1].in_f32_or_wider(|y| y.polygamma(x.convert(y.ty))),
        Zeta(_) => x.in_f32_or_wider(|x| x.zeta(operands[1].convert(x.ty))),
        _ => unreachable!("{op:?} is not elementwise"),
    }
}
