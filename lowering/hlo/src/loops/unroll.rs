//! `hlo-unroll-loops`: runs several trips of a counted loop as one, where a trip is too short to repay its branch.
//!
//! Nothing stays on the chip from one trip to the next, and none overlaps another. Within a trip both happen, so the
//! state of a recurrence stays in SBUF and its weights are loaded once. The rows that the joined trips read and write
//! are neighbours, so they move as one block. It runs before `hlo-simplify`, which folds the counters that become known.

use floe_hlo::stablehlo::{AnyOp, BroadcastInDimOp, WhileOp};
use floe_mlir::{Mapping, Op, Options, Pass, Result, Value};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::rows::{Rows, in_rounds};
use crate::{
    known::{Known, Trips},
    regions::is_elementwise,
    tensor::{Tensor, values},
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
/// A loop of elementwise work on tensors of any size is written out if it has no more trips than this.
const MOST_FUSED_TRIPS: i64 = 8;
/// Where tensors are computed from the counter, each trip's kernels may differ, and must then be planned anew.
const MOST_DIFFERING_OPS: i64 = 256;

struct Unrolling<'c> {
    op: WhileOp<'c>,
    trips: Trips,
    joined: i64,
    rows: Vec<Rows<'c>>,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut known = Known::of(module);
    let unrollings = module.walk().filter_map(|op| plan(WhileOp::cast(op)?, &mut known)).collect_vec();
    unrollings.iter().try_for_each(|it| {
        in_rounds(it.op, it.trips, it.joined, |from, count, state| it.trips_from(from, count, state))
    })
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
    // Written out whole, these fuse, and the state then never leaves the chip. JAX's threefry for the CPU is such a loop.
    let fuses = |inner: Op| is_short(inner) || is_elementwise(inner) || BroadcastInDimOp::cast(inner).is_some();
    let is_few = trips.count as i64 <= room.min(MOST_FUSED_TRIPS);
    if room < 2 || !body.ops().flat_map(Op::walk).all(|inner| if is_few { fuses(inner) } else { is_short(inner) }) {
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

impl<'c> Unrolling<'c> {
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
