//! `hlo-scan-recurrences`: computes all the trips of a loop at once, if each state is only scaled and added to.
//!
//! Such a state, h' = a·h + b, is a scan of the pairs (a, b), which one instruction carries along a row. The rest of the
//! body does not depend on earlier trips, and becomes ops on tensors with one more dimension. That is a moving average,
//! a discounted return, and the layers of Mamba. It runs before `hlo-unroll-loops`, which takes the other loops.

use floe_hlo::stablehlo::WhileOp;
use floe_mlir::{Op, Options, Pass, Result};
use itertools::Itertools;

use super::{
    over_trips::{OverTrips, Steps},
    rows::{Rows, in_rounds},
};
use crate::{
    known::{Known, Trips},
    tensor::Tensor,
};

pub static PASS: Pass = Pass::on_module("hlo-scan-recurrences", "Make scans of the loops that are linear", run);

/// The trips that are taken at once: enough to repay the transposes around a scan, and no more than an instruction takes.
const TRIPS: std::ops::RangeInclusive<i64> = 32..=2048;
/// The most elements of a tensor over all of those trips.
const LARGEST_TENSOR: i64 = 1 << 27;
/// A larger state keeps the engines busy trip by trip, and a scan gains only if it has fewer elements to transpose.
const SMALL_STATE: i64 = 1 << 14;

struct Scanning<'c> {
    op: WhileOp<'c>,
    trips: Trips,
    at_once: i64,
    steps: Steps<'c>,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut known = Known::of(module);
    let scannings = module.walk().filter_map(|op| plan(WhileOp::cast(op)?, &mut known)).collect_vec();
    scannings
        .iter()
        .try_for_each(|it| in_rounds(it.op, it.trips, it.at_once, |from, count, state| it.round(from, count, state)))
}

fn plan<'c>(op: WhileOp<'c>, known: &mut Known<'c>) -> Option<Scanning<'c>> {
    let body = op.body().block();
    let trips = known.trips(op).filter(|trips| i32::try_from(trips.count).is_ok())?;
    let rows = body.ops().filter_map(|inner| Rows::of(inner, body, trips, known)).collect();
    let steps = Steps::of(body, trips.slot, rows)?;

    let state = steps.states.iter().map(|&slot| body.argument(slot).ty().element_count()).max()?;
    let is_expanded = steps.rows.iter().all(|rows| rows.elements < state);
    let at_once = (LARGEST_TENSOR / steps.largest().max(1)).min(*TRIPS.end()).min(trips.count as i64);
    (TRIPS.contains(&at_once) && (state <= SMALL_STATE || is_expanded)).then_some(Scanning {
        op,
        trips,
        at_once,
        steps,
    })
}

impl<'c> Scanning<'c> {
    /// The state after `count` trips, from the trip `from` on.
    fn round(&self, from: Tensor<'c>, count: i64, before: &[Tensor<'c>]) -> Vec<Tensor<'c>> {
        let body = self.op.body().block();
        let before = before.iter().map(|tensor| Tensor::new(from.builder(), tensor.value)).collect_vec();
        let mut over_trips = OverTrips::new(&self.steps, from, count, &before);

        let mut after = before.clone();
        let counter = before[self.trips.slot];
        after[self.trips.slot] = counter + (self.trips.step as i64).wrapping_mul(count);
        for &slot in &self.steps.states {
            let all = over_trips.each(body.terminator().operand(slot));
            after[slot] = all.slice(all.rank() - 1, count - 1..count).squeeze(all.rank() - 1);
        }
        for (rows, slot) in self.steps.rows.iter().filter_map(|rows| Some((rows, rows.slot?))) {
            let all = over_trips.each(rows.op.operand(1));
            let all = Tensor::new(from.builder().at(rows.op.location()), all.value);
            let last = all.rank() - 1;
            let block = rows.in_order_of_trips(all.swap(rows.dim, last).squeeze(last));
            after[slot] =
                Tensor::new(block.builder(), before[slot].value).put(rows.dim, rows.start(from, count), block);
        }
        after
    }
}
