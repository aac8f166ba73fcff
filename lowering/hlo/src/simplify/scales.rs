//! Moves a constant factor from the operands of a matmul to its result.
//!
//! There it is free, since the sums must leave PSUM anyway. On an operand it costs a pass, and keeps a transfer from
//! feeding the matmul directly.

use std::ops::RangeInclusive;

use floe_hlo::stablehlo::{AnyOp, DotGeneralOp};
use floe_mlir::{Builder, Type, Value};

use crate::{known::Known, tensor::Tensor};

/// A factor beyond these may be what keeps the sums in range.
const MILD_FACTORS: RangeInclusive<f64> = 1.0 / 256.0..=256.0;

pub fn after_product<'c>(product: DotGeneralOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (b, ty) = (Builder::before(*product), product.result().ty());
    if !ty.element().is_float() || ty.element().bit_width() > Some(32) {
        return None;
    }
    let sides = [product.lhs(), product.rhs()].map(|side| (side, unscaled(b, side, known)));
    let factor = sides.iter().filter_map(|(_, found)| Some(found.as_ref()?.1)).reduce(|a, b| a * b)?;
    let operands = sides.map(|(side, found)| found.map_or(Tensor::new(b, side), |(bare, _)| bare));
    let sums = Tensor::copy_op(*product, &operands, Type::tensor(&ty.shape(), operands[0].f32()));
    Some((sums * factor).convert(ty.element()))
}

/// `value` without a constant factor that only it needs, and that factor.
fn unscaled<'c>(b: Builder<'c>, value: Value<'c>, known: &mut Known<'c>) -> Option<(Tensor<'c>, f64)> {
    let op =
        value.defining_op().filter(|_| value.users().count() == 1 && value.ty().element().bit_width() > Some(8))?;
    let mut constant = |position: usize| known.splat(op.operand(position))?.as_float();
    let (bare, factor) = match AnyOp::cast(op)? {
        AnyOp::Multiply(_) => constant(1).map(|by| (0, by)).or_else(|| constant(0).map(|by| (1, by)))?,
        AnyOp::Divide(_) => (0, constant(1)?.recip()),
        AnyOp::BroadcastInDim(_) | AnyOp::Reshape(_) | AnyOp::Transpose(_) => {
            let (bare, factor) = unscaled(b, op.operand(0), known)?;
            return Some((Tensor::copy_op(op, &[bare], value.ty()), factor));
        }
        _ => return None,
    };
    MILD_FACTORS.contains(&factor.abs()).then(|| (Tensor::new(b, op.operand(bare)), factor))
}
