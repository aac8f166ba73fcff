//! Moves a factor from the operands of a matmul to its result: a constant, or the scales of quantised weights.
//!
//! There it is free, since the sums must leave PSUM anyway. On an operand it costs a pass, and keeps a transfer from
//! feeding the matmul directly.

use std::ops::RangeInclusive;

use floe_hlo::{
    DotSide, other_dims,
    stablehlo::{AnyOp, BroadcastInDimOp, DotGeneralOp, MultiplyOp, ReshapeOp, TransposeOp},
    to_dims,
};
use floe_mlir::{Builder, FloatKind, Op, Type, TypeKind, Value};
use itertools::Itertools;

use super::dot_dims::in_result;
use crate::{
    known::{Known, deep, unspread},
    tensor::{Combiner, Tensor},
};

/// A constant beyond these may be what keeps the sums in range.
const MILD_FACTORS: RangeInclusive<f64> = 1.0 / 256.0..=256.0;
/// So may the scales of weights that could be greater than this.
const GREATEST_WEIGHT: f64 = (1 << 24) as f64;
/// A shorter group would leave most rows of Tensor idle.
const SHORTEST_GROUP: i64 = 32;
/// A group must have this many terms for each row of the other operand, or scaling its sums is no less work.
const TERMS_PER_ROW: i64 = 4;
/// How many ops deep the bound of a weight is looked for.
const MOST_STEPS_TO_BOUND: usize = 8;

/// An operand as `bare` × `constant` × `scales`.
#[derive(Clone, Copy)]
struct Factored<'c> {
    bare: Tensor<'c>,
    constant: f64,
    /// They have the operand's shape, and repeat along its summed dimensions.
    scales: Option<Tensor<'c>>,
}

pub fn after_product<'c>(product: DotGeneralOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (b, ty, sides) = (Builder::before(*product), product.result().ty(), product.sides());
    let is_empty = product.operands().any(|side| side.ty().element_count() == 0);
    if !ty.element().is_float() || ty.element().bit_width() > Some(32) || is_empty {
        return None;
    }
    let mut operands = [0, 1].map(|side| factored(b, product.operand(side), &sides[side].contracting, known));
    // The scales of one side may be what keeps those of the other in range, so only the larger side's move.
    if operands.iter().all(|operand| operand.scales.is_some()) {
        let smaller = usize::from(product.rhs().ty().element_count() < product.lhs().ty().element_count());
        operands[smaller] = Factored::whole(Tensor::operand(*product, smaller));
    }
    let constant = operands[0].constant * operands[1].constant;
    if operands.iter().map(|it| it.bare.value).eq(product.operands()) || !MILD_FACTORS.contains(&constant.abs()) {
        return None;
    }

    // A constant that shrinks the sums goes before the scales, and one that grows them after.
    let bare = operands.map(|operand| operand.bare);
    let sums = Tensor::copy_op(*product, &bare, Type::tensor(&ty.shape(), bare[0].f32()));
    let mut scaled = if constant.abs() < 1.0 { sums * constant } else { sums };
    for (at, (operand, side)) in operands.iter().zip(&sides).enumerate() {
        if let Some(scales) = operand.scales {
            let kept = other_dims(scales.rank(), &[&side.contracting]);
            let once = side.contracting.iter().fold(scales, |scales, &dim| scales.slice(dim, 0..1));
            let places = kept.iter().map(|&dim| in_result(&sides, at, dim).expect("it is not summed")).collect_vec();
            scaled = scaled * once.reshape(&scales.sizes(&kept)).widen().broadcast(&ty.shape(), &places);
        }
    }
    Some(if constant.abs() < 1.0 { scaled } else { scaled * constant }.convert(ty.element()))
}

/// For weights with a scale for each group of terms: a product for each group, and the sum of those times their scales.
/// That pays if the other operand has few rows, since a group's sums are then fewer than its weights.
pub fn after_each_group<'c>(product: DotGeneralOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (ty, sides) = (product.result().ty(), product.sides());
    let is_plain = sides[0].batching.is_empty() && sides[0].contracting.len() == 1 && ty.element_count() > 0;
    if !ty.element().is_float() || ty.element().bit_width() > Some(32) || !is_plain {
        return None;
    }
    let (side, [bare, scales]) = [1, 0]
        .into_iter()
        .find_map(|side| Some((side, in_groups(Tensor::operand(*product, side), &sides[side], known)?)))?;
    let (other, own) = (Tensor::operand(*product, 1 - side), &sides[1 - side]);
    let (groups, size, free) = (bare.size(0), bare.size(1), other.sizes(&own.free));
    if size < SHORTEST_GROUP || free.iter().product::<i64>() * TERMS_PER_ROW > size {
        return None;
    }

    // Both operands have the groups first, and then their terms.
    let other =
        other.transpose(&[&own.contracting[..], &own.free].concat()).reshape(&[&[groups, size], &free[..]].concat());
    let operands = if side == 0 { [bare, other] } else { [other, bare] };
    let by_groups =
        operands.map(|it| DotSide { batching: vec![0], contracting: vec![1], free: (2..it.rank()).collect() });
    let sums = operands[0].dot_general(operands[1], &by_groups, bare.f32());
    let first_free = if side == 0 { 1 } else { 1 + free.len() };
    let places = [0].into_iter().chain(first_free..).take(bare.rank() - 1).collect_vec();
    let scales = scales.slice(1, 0..1).squeeze(1).widen().broadcast(&sums.shape(), &places);
    Some((sums * scales).reduce(Combiner::Add, &[0]).convert(ty.element()))
}

/// If `weights` are small numbers times a scale for each group of terms: both, by group, term and free dimensions.
fn in_groups<'c>(weights: Tensor<'c>, side: &DotSide, known: &mut Known<'c>) -> Option<[Tensor<'c>; 2]> {
    let private = |value: Value<'c>| Some(value).filter(|value| value.users().count() == 1);
    let (value, mut order) = (private(weights.value)?, [&side.contracting[..], &side.free].concat());
    let value = TransposeOp::defining(value).map_or(Some(value), |transpose| {
        order = order.iter().map(|&dim| to_dims(transpose.permutation())[dim]).collect();
        private(transpose.operand())
    })?;
    let grouped = private(ReshapeOp::defining(value)?.operand())?;
    let (flat, split, summed) = (value.ty().shape(), grouped.ty().shape(), order[0]);
    let splits_only_terms =
        split.len() == flat.len() + 1 && split[..summed] == flat[..summed] && split[summed + 2..] == flat[summed + 1..];
    let multiply = *MultiplyOp::defining(grouped).filter(|_| splits_only_terms && has_full_range(grouped))?;
    let pair = [[0, 1], [1, 0]].map(|pair| pair.map(|position| multiply.operand(position))).into_iter().find(
        |&[bare, scales]| {
            repeats_along(scales, summed + 1) && bound(bare, known, MOST_STEPS_TO_BOUND) <= GREATEST_WEIGHT
        },
    )?;
    let free = order[1..].iter().map(|&dim| if dim > summed { dim + 1 } else { dim });
    let order = [summed, summed + 1].into_iter().chain(free).collect_vec();
    Some(pair.map(|value| Tensor::new(weights.builder(), value).transpose(&order)))
}

impl<'c> Factored<'c> {
    fn whole(bare: Tensor<'c>) -> Self {
        Self { bare, constant: 1.0, scales: None }
    }
}

/// `value` apart from the factors that only it needs, and that repeat along the dimensions `summed`.
fn factored<'c>(b: Builder<'c>, value: Value<'c>, summed: &[usize], known: &mut Known<'c>) -> Factored<'c> {
    deep(|| with_factor_removed(b, value, summed, known)).unwrap_or(Factored::whole(Tensor::new(b, value)))
}

fn with_factor_removed<'c>(
    b: Builder<'c>,
    value: Value<'c>,
    summed: &[usize],
    known: &mut Known<'c>,
) -> Option<Factored<'c>> {
    let is_private = (value.users().count() == 1 || is_shared_multiple(value, known))
        && matches!(value.ty().element().bit_width(), Some(16 | 32));
    let op = value.defining_op().filter(|_| is_private && value.ty().element().is_float())?;
    let mut inner = |position: usize, summed: &[usize]| factored(b, op.operand(position), summed, known);
    let through = |inner: Factored<'c>| {
        let copy = |operand| Tensor::copy_op(op, &[operand], value.ty());
        (inner.bare.value != op.operand(0)).then(|| Factored {
            bare: copy(inner.bare),
            scales: inner.scales.map(copy),
            ..inner
        })
    };
    match AnyOp::cast(op)? {
        AnyOp::Transpose(transpose) => {
            let sources = to_dims(transpose.permutation());
            through(inner(0, &summed.iter().map(|&dim| sources[dim]).collect_vec()))
        }
        AnyOp::Convert(_) if [value, op.operand(0)].into_iter().all(has_full_range) => through(inner(0, summed)),
        // Only a constant repeats along every dimension, wherever these take the summed ones.
        AnyOp::BroadcastInDim(_) | AnyOp::Reshape(_) => {
            through(inner(0, &(0..op.operand(0).ty().rank()).collect_vec()))
        }
        AnyOp::Divide(_) => {
            let constant = known.splat(op.operand(1))?.as_float()?.recip();
            times_constant(factored(b, op.operand(0), summed, known), constant)
        }
        AnyOp::Multiply(_) => [(0, 1), (1, 0)].into_iter().find_map(|(rest, factor)| {
            let (rest, factor) = (op.operand(rest), op.operand(factor));
            if let Some(constant) = known.splat(factor) {
                return times_constant(factored(b, rest, summed, known), constant.as_float()?);
            }
            let is_scale = summed.iter().all(|&dim| repeats_along(factor, dim));
            if !is_scale || bound(rest, known, MOST_STEPS_TO_BOUND) > GREATEST_WEIGHT {
                return None;
            }
            let rest = factored(b, rest, summed, known);
            rest.scales.is_none().then(|| Factored { scales: Some(Tensor::new(b, factor)), ..rest })
        }),
        _ => None,
    }
}

/// Whether `value` is a constant multiple that only products take. Each will take the constant out, and none then needs it.
fn is_shared_multiple<'c>(value: Value<'c>, known: &mut Known<'c>) -> bool {
    fn only_multiplies(user: Op<'_>) -> bool {
        match AnyOp::cast(user) {
            Some(AnyOp::Convert(_) | AnyOp::Reshape(_) | AnyOp::Transpose(_)) => {
                user.result(0).users().all(only_multiplies)
            }
            other => matches!(other, Some(AnyOp::DotGeneral(_))),
        }
    }
    let has_constant = |product: MultiplyOp<'c>| product.operands().any(|factor| known.splat(factor).is_some());
    let multiple = unspread(value).and_then(|(source, _)| MultiplyOp::defining(source));
    multiple.is_some_and(has_constant) && value.users().all(only_multiplies)
}

fn times_constant(rest: Factored<'_>, constant: f64) -> Option<Factored<'_>> {
    let constant = constant * rest.constant;
    MILD_FACTORS.contains(&constant.abs()).then_some(Factored { constant, ..rest })
}

/// Whether it has the range of `f32`, and so keeps its digits when it is scaled.
pub fn has_full_range(value: Value<'_>) -> bool {
    matches!(value.ty().element().kind(), TypeKind::Float(FloatKind::BF16 | FloatKind::F32))
}

fn repeats_along(value: Value<'_>, dim: usize) -> bool {
    let is_broadcast = |broadcast: BroadcastInDimOp| {
        let source = to_dims(broadcast.broadcast_dimensions()).into_iter().position(|to| to == dim);
        source.is_none_or(|source| repeats_along(broadcast.operand(), source))
    };
    value.ty().shape()[dim] == 1 || BroadcastInDimOp::defining(value).is_some_and(is_broadcast)
}

/// No finite element of `value` has a greater magnitude, going by the narrow types that it was converted from.
fn bound<'c>(value: Value<'c>, known: &mut Known<'c>, steps: usize) -> f64 {
    if let Some(constant) = known.splat(value).and_then(|number| number.as_float()) {
        return constant.abs();
    }
    let Some(op) = value.defining_op().filter(|_| steps > 0) else { return f64::INFINITY };
    let mut of = |position: usize| bound(op.operand(position), known, steps - 1);
    match AnyOp::cast(op) {
        Some(AnyOp::Convert(_)) if has_full_range(op.operand(0)) => of(0),
        Some(AnyOp::Convert(_)) if op.operand(0).ty().element().bit_width() <= Some(16) => f64::from(1 << 16),
        Some(AnyOp::BroadcastInDim(_) | AnyOp::Reshape(_) | AnyOp::Transpose(_)) => of(0),
        Some(AnyOp::Add(_) | AnyOp::Subtract(_)) => of(0) + of(1),
        Some(AnyOp::Multiply(_)) => Some(of(0) * of(1)).filter(|product| !product.is_nan()).unwrap_or(f64::INFINITY),
        _ => f64::INFINITY,
    }
}
