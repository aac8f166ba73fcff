//! The rows that a counted loop reads and writes, and the loop in rounds of several trips.

use floe_hlo::stablehlo::{AnyOp, WhileOp};
use floe_mlir::{Attribute, Block, Builder, Op, Result, Type, Value};
use itertools::Itertools;

use crate::{
    known::{Known, Number, Range, Trips, deep},
    tensor::{Tensor, repeat, values},
};

/// A `dynamic_slice` or a `dynamic_update_slice` that takes the next row of a tensor on each trip.
pub struct Rows<'c> {
    pub op: Op<'c>,
    pub dim: usize,
    /// Of one row.
    pub elements: i64,
    /// The row of the first trip, and 1 or -1.
    first: i64,
    pub step: i64,
    /// For an update: where the loop carries the tensor.
    pub slot: Option<usize>,
}

impl<'c> Rows<'c> {
    pub fn of(op: Op<'c>, body: Block<'c>, trips: Trips, known: &mut Known<'c>) -> Option<Self> {
        let carried_at = |tensor: Value<'c>| tensor.as_argument().filter(|&(block, _)| block == body).map(|it| it.1);
        let returned = |slot: usize| body.terminator().operand(slot);
        let (row, starts, slot) = match AnyOp::cast(op)? {
            AnyOp::DynamicSlice(slice) => {
                let is_passed_on = carried_at(slice.operand()).is_some_and(|slot| returned(slot) == slice.operand());
                let is_invariant = is_passed_on || !slice.operand().is_defined_inside(body.parent());
                (is_invariant.then(|| slice.result())?, slice.start_indices(), None)
            }
            // Its rows may be written late only if nothing in the loop reads them.
            AnyOp::DynamicUpdateSlice(update) => {
                let slot = carried_at(update.operand()).filter(|&slot| returned(slot) == update.result())?;
                let is_unread = [update.operand(), update.result()].iter().all(|tensor| tensor.uses().len() == 1);
                (is_unread.then(|| update.update())?, update.start_indices(), Some(slot))
            }
            _ => return None,
        };
        let (whole, row) = (op.operand(0).ty().shape(), row.ty().shape());
        let dim =
            (0..row.len()).filter(|&dim| row[dim] != whole[dim]).exactly_one().ok().filter(|&dim| row[dim] == 1)?;
        let (first, step) = progression(starts[dim], body.argument(trips.slot), trips, known)?;
        let is_unclamped =
            [first, first + step * (trips.count - 1)].iter().all(|row| (0..whole[dim].into()).contains(row))
                && i32::try_from(whole[dim]).is_ok();
        (step.abs() == 1 && is_unclamped).then_some(Self {
            op,
            dim,
            elements: row.iter().product(),
            first: first as i64,
            step: step as i64,
            slot,
        })
    }

    /// The start of the block that `count` trips take, from the trip `from` on.
    pub fn start(&self, from: Tensor<'c>, count: i64) -> Tensor<'c> {
        from * self.step + (self.first + (self.step * (count - 1)).min(0))
    }

    /// A block with its rows in the order of the trips, or back in their own.
    pub fn in_order_of_trips(&self, block: Tensor<'c>) -> Tensor<'c> {
        if self.step > 0 { block } else { block.reverse(&[self.dim]) }
    }

    /// Where in that block the row of the trip `number` is.
    pub fn place(&self, number: i64, count: i64) -> i64 {
        if self.step > 0 { number } else { count - 1 - number }
    }
}

/// What `index` is on the first trip, and what each trip adds, if it is a sum of the counter and constants.
fn progression<'c>(index: Value<'c>, counter: Value<'c>, trips: Trips, known: &mut Known<'c>) -> Option<(i128, i128)> {
    if index == counter {
        return Some((trips.first, trips.step));
    } else if let Some(Number::Int(constant)) = known.splat(index) {
        return Some((constant, 0));
    }
    let op = index.defining_op()?;
    let sign = match AnyOp::cast(op)? {
        AnyOp::Add(_) => 1,
        AnyOp::Subtract(_) => -1,
        _ => return None,
    };
    // One side is a constant, so that a chain of sums is followed only once.
    op.operands().find(|&side| known.splat(side).is_some())?;
    let [left, right] = [0, 1].map(|side| deep(|| progression(op.operand(side), counter, trips, known)));
    let (first, step) = left.zip(right).map(|(a, b)| (a.0 + sign * b.0, a.1 + sign * b.1))?;
    let holds = |value| Range::only(value).is_inside(Range::of_type(index.ty()));
    (holds(first) && holds(first + step * (trips.count - 1))).then_some((first, step))
}

/// Replaces a loop by one whose trips are `size` of the old, and by a shorter round for what is left over.
///
/// `round` takes the number of its first trip, its length and the state, and gives the next state.
pub fn in_rounds<'c>(
    op: WhileOp<'c>,
    trips: Trips,
    size: i64,
    round: impl Fn(Tensor<'c>, i64, &[Tensor<'c>]) -> Vec<Tensor<'c>>,
) -> Result<()> {
    let (rounds, rest) = (trips.count as i64 / size, trips.count as i64 % size);
    let state = repeat(rounds, 1, &Tensor::operands(*op), |number, state| Ok(round(number * size, size, state)))?;
    let b = Builder::before(*op);
    let done = Tensor::splat(b, &[], Attribute::int(Type::integer(b.context(), 32), rounds * size));
    op.replace_with(values(&if rest > 0 { round(done, rest, &state) } else { state }));
    Ok(())
}
