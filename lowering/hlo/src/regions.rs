//! Questions about the regions that work on single elements: combiners and comparators.

use floe_hlo::{
    Direction, chlo,
    stablehlo::{AnyOp, CompareOp},
};
use floe_mlir::{Block, Op, Value};
use rustc_hash::FxHashSet;

/// Whether `op` stands, at any depth, in a combiner or a comparator.
pub fn in_scalar_region(op: Op<'_>) -> bool {
    op.ancestors().skip(1).any(has_scalar_regions)
}

pub fn has_scalar_regions(op: Op<'_>) -> bool {
    use AnyOp::*;
    matches!(
        AnyOp::cast(op),
        Some(
            AllReduce(_)
                | CollectiveReduce(_)
                | ReduceScatter(_)
                | Map(_)
                | Reduce(_)
                | ReduceWindow(_)
                | Scatter(_)
                | SelectAndScatter(_)
                | Sort(_)
        )
    )
}

/// Whether `op` computes each element from the elements at the same place, and is not one to decompose.
#[rustfmt::skip]
pub fn is_elementwise(op: Op<'_>) -> bool {
    use AnyOp::*;
    use chlo::AnyOp as Chlo;
    match AnyOp::cast(op) {
        Some(BitcastConvert(op)) => op.operand().ty().rank() == op.result().ty().rank(),
        Some(op) => matches!(op,
            Abs(_) | Add(_) | And(_) | Atan2(_) | Cbrt(_) | Ceil(_) | Clamp(_) | Compare(_) | Complex(_) | Convert(_)
            | Cosine(_) | CountLeadingZeros(_) | Divide(_) | Exp2(_) | Exponential(_) | ExponentialMinusOne(_)
            | Floor(_) | Fma(_) | Imag(_) | IsFinite(_) | Log(_) | Log2(_) | LogPlusOne(_) | Logistic(_) | Maximum(_)
            | Minimum(_) | Multiply(_) | Negate(_) | Not(_) | Or(_) | Popcnt(_) | Power(_) | Real(_)
            | ReducePrecision(_) | Remainder(_)
            | RoundNearestAfz(_) | RoundNearestEven(_) | Rsqrt(_) | Select(_) | ShiftLeft(_) | ShiftRightArithmetic(_)
            | ShiftRightLogical(_) | Sign(_) | Sine(_) | Sqrt(_) | Subtract(_) | Tan(_) | Tanh(_) | Xor(_)),
        None => matches!(chlo::AnyOp::cast(op), Some(
            Chlo::Acos(_) | Chlo::Acosh(_) | Chlo::Asin(_) | Chlo::Asinh(_) | Chlo::Atan(_) | Chlo::Atanh(_)
            | Chlo::BesselI1e(_) | Chlo::Cosh(_) | Chlo::Digamma(_) | Chlo::Erf(_) | Chlo::ErfInv(_) | Chlo::Erfc(_)
            | Chlo::Lgamma(_) | Chlo::NextAfter(_) | Chlo::Polygamma(_) | Chlo::Sinh(_) | Chlo::Square(_)
            | Chlo::Tan(_) | Chlo::Zeta(_))),
    }
}

/// Whether `op` can be part of a loop body. At rank 0, an op that moves elements gives its first operand.
pub fn works_on_scalars(op: Op<'_>) -> bool {
    use AnyOp::*;
    let moves =
        matches!(AnyOp::cast(op), Some(BroadcastInDim(_) | Pad(_) | Reshape(_) | Reverse(_) | Slice(_) | Transpose(_)));
    op.operands().chain(op.results()).all(|value| value.ty().rank() == 0)
        && (is_elementwise(op) || moves || matches!(AnyOp::cast(op), Some(Constant(_))))
}

/// Whether a combiner or a comparator is a formula, which can become the body of a loop nest.
pub fn is_formula(block: Block<'_>) -> bool {
    block.ops().all(|op| op == block.terminator() || works_on_scalars(op))
}

/// The values that `roots` are computed from in `block`, with the roots themselves.
pub fn sources<'c>(block: Block<'c>, roots: &[Value<'c>]) -> FxHashSet<Value<'c>> {
    let mut needed: FxHashSet<Value> = roots.iter().copied().collect();
    for op in block.ops_reversed() {
        if op.results().any(|result| needed.contains(&result)) {
            needed.extend(op.operands());
        }
    }
    needed
}

/// The one op that a combiner of one input applies to its two arguments, if that is all it does.
pub fn sole_op(block: Block<'_>) -> Option<AnyOp<'_>> {
    let op = block.terminator().operand(0).defining_op()?;
    let on_arguments = op.operands().eq(block.arguments()) || op.operands().eq(block.arguments().rev());
    AnyOp::cast(op).filter(|_| block.argument_count() == 2 && on_arguments)
}

/// The comparison that a comparator makes, and how it relates the first argument to the second, if that is all it does.
pub fn sole_comparison(block: Block<'_>) -> Option<(CompareOp<'_>, Direction)> {
    let compare = CompareOp::defining(block.terminator().operand(0))?;
    match [compare.lhs(), compare.rhs()].map(|operand| block.arguments().position(|argument| argument == operand)) {
        [Some(0), Some(1)] => Some((compare, compare.direction())),
        [Some(1), Some(0)] => Some((compare, compare.direction().mirrored())),
        _ => None,
    }
}

/// Whether some result of a combiner reads an input other than its own.
pub fn couples_inputs(block: Block<'_>) -> bool {
    let count = block.argument_count() / 2;
    block.terminator().operands().enumerate().any(|(input, combined)| {
        let read = sources(block, &[combined]);
        block.arguments().enumerate().any(|(number, argument)| number % count != input && read.contains(&argument))
    })
}
