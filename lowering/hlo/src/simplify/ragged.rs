//! Finds `ragged_dot` as JAX writes it out: a copy of the rows for each group, masked to that group's run of them.

use floe_hlo::{
    Direction,
    stablehlo::{
        AndOp, AnyOp, BroadcastInDimOp, CompareOp, ConcatenateOp, DotGeneralOp, ReduceWindowOp, SelectOp, SliceOp,
    },
};
use floe_mlir::{Builder, Op, Value};
use itertools::Itertools;

use crate::{
    grouped::{Grouped, before_each},
    known::{Known, Number, Range, counts_along},
    regions::{is_elementwise, sole_op},
    tensor::{Combiner, Tensor, branch},
    to_penguin::as_scan,
};

/// Enough for the mask, and for weights that are dequantised.
const MOST_MOVED_OPS: usize = 8;

pub fn by_groups<'c>(product: DotGeneralOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (b, [left, right]) = (Builder::before(*product), product.sides());
    let masked = SelectOp::defining(product.lhs())?;
    let fills_with_zero = known.splat(masked.operand(2)).is_some_and(|fill| fill.as_whole() == Some(0));
    if !fills_with_zero || !left.batching.is_empty() || left.free != [1] || right.free.len() != 1 {
        return None;
    }
    let rows = broadcast_from(masked.operand(1), &[1, 2])
        .filter(|rows| rows.ty().shape() == product.lhs().ty().shape()[1..])?;
    let partner = |dim: usize| Some(right.contracting[left.contracting.iter().position(|&own| own == dim)?]);
    let order = [partner(0)?, partner(2)?, right.free[0]];
    let ends = ends_of_runs(masked.pred(), known)?;
    let (shape, element) = (product.rhs().ty().shape(), product.result().ty().element());
    let grouped = Grouped::new(*product, rows.ty().shape()[0], order.map(|dim| shape[dim]))?;

    let tiled = |b| {
        let matrices = computed_at(b, product.rhs(), MOST_MOVED_OPS).transpose(&order);
        grouped.product(Tensor::new(b, rows), matrices, Tensor::new(b, ends), element)
    };
    if never_falls(ends, known) {
        return Some(tiled(b));
    }
    // A negative size makes runs overlap, and then only the product as it was written is right.
    let ends = Tensor::new(b, ends);
    let falls = ends.compare(Direction::Lt, before_each(ends));
    let is_sound = falls.convert(ends.f32()).reduce(Combiner::Max, &[0]).compare(Direction::Eq, 0);
    let as_written = |b| {
        let operands = [product.lhs(), product.rhs()].map(|operand| computed_at(b, operand, MOST_MOVED_OPS));
        Tensor::copy_op(*product, &operands, product.result().ty())
    };
    Some(branch(is_sound, product.result().ty(), [&tiled, &as_written]))
}

/// `value`, with copies at `b` of the elementwise ops that only it needs. Nothing fuses into a branch from outside.
fn computed_at<'c>(b: Builder<'c>, value: Value<'c>, depth: usize) -> Tensor<'c> {
    let is_private = |op: &Op| {
        depth > 0 && is_elementwise(*op) && value.users().filter(|user| user.block() == op.block()).count() == 1
    };
    let Some(op) = value.defining_op().filter(is_private) else { return Tensor::new(b, value) };
    let operands = op.operands().map(|operand| computed_at(b, operand, depth - 1)).collect_vec();
    Tensor::copy_op(op, &operands, value.ty())
}

/// The operand of a broadcast that puts its dimensions at `dims`.
fn broadcast_from<'c>(value: Value<'c>, dims: &[i64]) -> Option<Value<'c>> {
    BroadcastInDimOp::defining(value).filter(|op| op.broadcast_dimensions() == dims).map(BroadcastInDimOp::operand)
}

/// For the mask `start[g] <= row < end[g]`, in which each run starts where the one before it ends: the ends.
fn ends_of_runs<'c>(mask: Value<'c>, known: &mut Known<'c>) -> Option<Value<'c>> {
    let both = AndOp::defining(mask)?;
    let compared = |side, direction| CompareOp::defining(both.operand(side)).filter(|it| it.direction() == direction);
    let (from, until) = (compared(0, Direction::Le)?, compared(1, Direction::Lt)?);
    let (starts, ends) = (broadcast_from(from.lhs(), &[0])?, broadcast_from(until.rhs(), &[0])?);
    let groups = mask.ty().shape()[0];

    let shifted = ConcatenateOp::defining(starts).filter(|join| join.operand_count() == 2)?;
    let earlier = SliceOp::defining(shifted.operand(1)).filter(|slice| slice.operand() == ends)?;
    let follows_on = earlier.start_indices() == [0]
        && earlier.result().ty().shape() == [groups - 1]
        && earlier.strides() == [1]
        && known.splat(shifted.operand(0)) == Some(Number::Int(0));
    let counts_rows = counts_along(from.rhs(), 1) && counts_along(until.lhs(), 1);
    (follows_on && counts_rows && ends.ty().shape() == [groups] && starts.ty() == ends.ty()).then_some(ends)
}

/// Whether `ends` is a running sum of sizes, none of which is negative, that does not wrap around.
fn never_falls<'c>(ends: Value<'c>, known: &mut Known<'c>) -> bool {
    ReduceWindowOp::defining(ends).is_some_and(|sum| {
        let adds_forwards =
            matches!(sole_op(sum.body_block()), Some(AnyOp::Add(_))) && as_scan(sum) == Some((0, false));
        let sizes = known.range(sum.operand(0));
        adds_forwards
            && sizes.is_natural()
            && sizes.high * i128::from(ends.ty().shape()[0]) <= Range::of_type(ends.ty()).high
    })
}
