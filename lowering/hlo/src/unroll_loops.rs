//! `hlo-unroll-loops`: runs several trips of a counted loop as one, where a trip is too short to repay its branch.
//!
//! Nothing stays on the chip from one trip to the next, and none overlaps another. Within a trip both happen, so the
//! state of a recurrence stays in SBUF and its weights are loaded once. The rows that the joined trips read and write
//! are neighbours, so they move as one block. It runs before `hlo-simplify`, which folds the counters that become known.

use floe_hlo::stablehlo::{AnyOp, BroadcastInDimOp, WhileOp};
use floe_mlir::{Attribute, Block, Builder, Mapping, Op, Options, Pass, Result, Type, Value};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::{
    known::{Known, Number, Range, Trips, deep},
    tensor::{Tensor, repeat, values},
};

pub static PASS: Pass = Pass::on_module("hlo-unroll-loops", "Join the short trips of counted loops", run);

/// A trip that makes a larger tensor is long beside the few microseconds that lie between two trips.
const LARGEST_TENSOR: i64 = 1 << 18;
/// One that reads larger weights could not keep them in SBUF anyway.
const LARGEST_WEIGHTS: i64 = 1 << 23;
/// Longer rows are worth a transfer each, and their block would only be one more copy.
const LARGEST_BLOCK: i64 = 1 << 20;
/// These bound the code, and the kernels that have to be planned.
const MOST_JOINED_TRIPS: i64 = 64;
const MOST_JOINED_OPS: i64 = 2048;
/// Where tensors are computed from the counter, each trip's kernels may differ, and must then be planned anew.
const MOST_DIFFERING_OPS: i64 = 256;

struct Unrolling<'c> {
    op: WhileOp<'c>,
    trips: Trips,
    joined: i64,
    rows: Vec<Rows<'c>>,
}

/// A `dynamic_slice` or a `dynamic_update_slice` that takes the next row of a tensor on each trip.
struct Rows<'c> {
    op: Op<'c>,
    dim: usize,
    /// Of one row.
    elements: i64,
    /// The row of the first trip, and 1 or -1.
    first: i64,
    step: i64,
    /// For an update: where the loop carries the tensor.
    slot: Option<usize>,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut known = Known::of(module);
    let unrollings = module.walk().filter_map(|op| plan(WhileOp::cast(op)?, &mut known)).collect_vec();
    unrollings.iter().try_for_each(Unrolling::apply)
}

fn plan<'c>(op: WhileOp<'c>, known: &mut Known<'c>) -> Option<Unrolling<'c>> {
    let body = op.body().block();
    let trips = known.trips(op).filter(|trips| i32::try_from(trips.count).is_ok_and(|count| count > 1))?;
    let is_short = |inner: Op| match AnyOp::cast(inner) {
        Some(AnyOp::While(_) | AnyOp::If(_) | AnyOp::Case(_)) => false,
        Some(AnyOp::DynamicUpdateSlice(_) | AnyOp::Scatter(_)) => is_within(inner.operands().skip(1), LARGEST_TENSOR),
        Some(AnyOp::DotGeneral(_) | AnyOp::Convolution(_)) if !is_within(inner.operands(), LARGEST_WEIGHTS) => false,
        _ => is_within(inner.results(), LARGEST_TENSOR) && inner.name() != "func.call",
    };
    let most_ops = if is_spread(body.argument(trips.slot)) { MOST_DIFFERING_OPS } else { MOST_JOINED_OPS };
    let room = (most_ops / body.ops().flat_map(Op::walk).count() as i64).min(MOST_JOINED_TRIPS);
    if room < 2 || !body.ops().flat_map(Op::walk).all(is_short) {
        return None;
    }
    // What is left over is written out too, so a count that leaves nothing is worth being somewhat smaller.
    let count = trips.count as i64;
    let joined = (2.max(room / 2)..=room).rfind(|joined| count % joined == 0).unwrap_or(room).min(count);
    let rows = body.ops().filter_map(|inner| Rows::of(inner, body, trips, known));
    let rows = rows.filter(|rows| rows.elements * joined <= LARGEST_BLOCK).collect();
    Some(Unrolling { op, trips, joined, rows })
}

/// Whether `counter`, or a scalar that is computed from it, is broadcast.
fn is_spread(counter: Value<'_>) -> bool {
    let (mut pending, mut seen) = (vec![counter], FxHashSet::default());
    while let Some(scalar) = pending.pop() {
        for user in scalar.users().filter(|&user| seen.insert(user)) {
            match user.results().next() {
                Some(result) if result.ty().rank() == 0 => pending.push(result),
                _ if BroadcastInDimOp::cast(user).is_some() => return true,
                _ => {}
            }
        }
    }
    false
}

fn is_within<'c>(mut tensors: impl Iterator<Item = Value<'c>>, elements: i64) -> bool {
    tensors.all(|tensor| tensor.ty().element_count() <= elements)
}

impl<'c> Rows<'c> {
    fn of(op: Op<'c>, body: Block<'c>, trips: Trips, known: &mut Known<'c>) -> Option<Self> {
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
    fn start(&self, from: Tensor<'c>, count: i64) -> Tensor<'c> {
        from * self.step + (self.first + (self.step * (count - 1)).min(0))
    }

    /// Where in that block the row of the trip `number` is.
    fn place(&self, number: i64, count: i64) -> i64 {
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

impl<'c> Unrolling<'c> {
    fn apply(&self) -> Result<()> {
        let (count, state) = (self.trips.count as i64, Tensor::operands(*self.op));
        let rounds = count / self.joined;
        let join =
            |round: Tensor<'c>, state: &[Tensor<'c>]| Ok(self.trips_from(round * self.joined, self.joined, state));
        let state = repeat(rounds, 1, &state, join)?;
        let b = Builder::before(*self.op);
        let done = Tensor::splat(b, &[], Attribute::int(Type::integer(b.context(), 32), rounds * self.joined));
        let state = if count % self.joined > 0 { self.trips_from(done, count % self.joined, &state) } else { state };
        self.op.replace_with(values(&state));
        Ok(())
    }

    /// The state after `count` trips, from the trip `from` on.
    fn trips_from(&self, from: Tensor<'c>, count: i64, state: &[Tensor<'c>]) -> Vec<Tensor<'c>> {
        let (b, body) = (from.builder(), self.op.body().block());
        let mut state = values(state);
        let outside = |tensor: Value<'c>, state: &[Value<'c>]| match tensor.as_argument() {
            Some((block, slot)) if block == body => Tensor::new(b, state[slot]),
            _ => Tensor::new(b, tensor),
        };
        let (writes, reads): (Vec<&Rows>, Vec<&Rows>) = self.rows.iter().partition(|rows| rows.slot.is_some());
        let read_block =
            |rows: &&Rows<'c>| outside(rows.op.operand(0), &state).rows_at(rows.dim, rows.start(from, count), count);
        let blocks = reads.iter().map(read_block).collect_vec();

        let mut written = vec![Vec::new(); writes.len()];
        for number in 0..count {
            let mut mapping: Mapping = body.arguments().zip(state).collect();
            for op in body.ops().take_while(|&op| op != body.terminator()) {
                if let Some(at) = reads.iter().position(|rows| rows.op == op) {
                    let place = reads[at].place(number, count);
                    let block = Tensor::new(b.at(op.location()), blocks[at].value);
                    mapping.insert(op.result(0), block.slice(reads[at].dim, place..place + 1).value);
                } else if let Some(at) = writes.iter().position(|rows| rows.op == op) {
                    written[at].push(Tensor::new(b.at(op.location()), mapping.lookup(op.operand(1))));
                    mapping.insert(op.result(0), mapping.lookup(op.operand(0)));
                } else {
                    b.clone_op(op, &mut mapping);
                }
            }
            state = body.terminator().operands().map(|value| mapping.lookup(value)).collect();
        }

        for (rows, mut parts) in writes.into_iter().zip(written) {
            if rows.step < 0 {
                parts.reverse();
            }
            let slot = rows.slot.expect("it is an update");
            let whole = Tensor::new(b.at(rows.op.location()), state[slot]);
            state[slot] = whole.put(rows.dim, rows.start(from, count), Tensor::concatenate(&parts, rows.dim)).value;
        }
        state.into_iter().map(|value| Tensor::new(b, value)).collect()
    }
}
