//! Finds `ragged_dot` as JAX writes it out: a copy of the rows for each group, masked to that group's run of them.

use floe_hlo::{
    Direction,
    stablehlo::{
        AndOp, AnyOp, BroadcastInDimOp, CompareOp, ConcatenateOp, DotGeneralOp, ReduceWindowOp, SelectOp, SliceOp,
    },
};
use floe_mlir::{Builder, Value};

use crate::{
    grouped::Grouped,
    known::{Known, Number, Range, counts_along},
    regions::sole_op,
    tensor::{Combiner, Tensor, branch},
    to_penguin::as_scan,
};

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
    let grouped = Grouped::new(Tensor::new(b, rows), Tensor::new(b, product.rhs()).transpose(&order))?;

    let (ends, element) = (Tensor::new(b, ends), product.result().ty().element());
    if never_falls(ends.value, known) {
        return Some(grouped.product(ends, element));
    }
    // A negative size makes runs overlap, and then only the product as it was written is right.
    let rises = (ends.slice(0, 1..ends.size(0))).compare(Direction::Ge, ends.slice(0, 0..ends.size(0) - 1));
    let faults = (!rises).convert(ends.f32()).reduce(Combiner::Add, &[0]);
    let is_sound = faults.compare(Direction::Eq, 0) & ends.slice(0, 0..1).squeeze(0).compare(Direction::Ge, 0);
    let tiled = |b| grouped.product(Tensor::new(b, ends.value), element);
    let as_written = |b| {
        let select = Tensor::copy_op(
            *masked,
            &masked.operands().map(|it| Tensor::new(b, it)).collect::<Vec<_>>(),
            masked.result().ty(),
        );
        Tensor::copy_op(*product, &[select, Tensor::new(b, product.rhs())], product.result().ty())
    };
    Some(branch(is_sound, product.result().ty(), [&tiled, &as_written]))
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
