//! `hlo-shard-rows`: lets each device do only its own rows of the work that follows an all-reduce.
//!
//! After an all-reduce, every device of a group adds the same residual and takes the same norm. Such work treats each
//! row on its own. So the all-reduce becomes a reduce-scatter, the work runs on a device's own rows, and an all-gather
//! follows where other work needs them all. What only such work uses, as the residual, is never gathered. Work that
//! also reads something of a device's own gives each device other rows, and is left as it is.
//!
//! It runs after `hlo-scatter-reductions`, which takes the all-reduces that need no gather at all.

mod rewrite;
mod rows;

use floe_hlo::stablehlo::AllReduceOp;
use floe_isa::{CollectiveKind, DgeLevel, Target};
use floe_mlir::{Block, Op, Options, Pass, Region, Result, Value};
use floe_module::{cores_of, devices_of, dge_levels_of, target_of};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::rows::{Division, Rows};
use super::{Party, bytes, combiner_op, must_run};
use crate::{known::Differences, tensor::Combiner};

pub static PASS: Pass =
    Pass::on_module("hlo-shard-rows", "Do the work between all-reduces on each device's own rows", run);

/// The estimates are rough, so the rewrite must promise to take no more than this share of the time.
const WORTH_IT: f64 = 0.95;

/// All-reduces, and the work on their rows that joins them.
struct Stretch<'c> {
    party: Party,
    rows: Rows,
    /// In the order of their block.
    ops: IndexSet<Op<'c>>,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    // A device finds its rows of other tensors by its number.
    if !dge_levels_of(module)?.contains(DgeLevel::VectorDynamicOffsets) {
        return Ok(());
    }
    let (target, cores, devices) = (target_of(module)?, cores_of(module)?, devices_of(module)?.get());
    let (mut differences, mut all) = (FxHashMap::default(), Vec::new());
    for block in module.walk().flat_map(Op::regions).flat_map(Region::blocks).filter(has_all_reduce) {
        all.extend(stretches(block, devices, &mut differences)?);
    }
    for stretch in all {
        let division = Division::of(stretch.rows, stretch.party.size(), bytes(stretch.ops[0].result(0).ty()));
        let [before, after] = stretch.times(division, target, cores);
        if after < WORTH_IT * before {
            rewrite::apply(&stretch, division, devices);
        }
    }
    Ok(())
}

fn has_all_reduce(block: &Block<'_>) -> bool {
    block.ops().any(|op| AllReduceOp::cast(op).is_some() && !must_run(op))
}

/// `differences` has those within each party that has been met so far.
fn stretches<'c>(
    block: Block<'c>,
    devices: usize,
    differences: &mut FxHashMap<Party, Differences<'c>>,
) -> Result<Vec<Stretch<'c>>> {
    let (mut all, mut homes) = (Vec::<Stretch>::new(), FxHashMap::<Op, usize>::default());
    for op in block.ops() {
        let met = op
            .operands()
            .filter_map(|operand| homes.get(&operand.defining_op()?).copied())
            .sorted()
            .dedup()
            .collect_vec();
        if AllReduceOp::cast(op).is_some() {
            let (party, rows) = (Party::of(op)?, Rows::of(op.result(0).ty()));
            if rows.count() >= party.size()
                && party.groups.concat().len() == devices
                && Combiner::of(op.body_block()).is_some()
            {
                if !differences.contains_key(&party) {
                    differences.insert(party.clone(), Differences::within(&party.groups, op.module())?);
                }
                homes.insert(op, all.len());
                all.push(Stretch { party, rows, ops: [op].into() });
            }
        } else if let [home, others @ ..] = &met[..]
            && met.iter().map(|&it| (&all[it].party, all[it].rows)).all_equal()
            && all[*home].rows.are_apart_in(op)
            && !differences[&all[*home].party].contains(op.result(0))
        {
            let joining =
                others.iter().flat_map(|&other| std::mem::take(&mut all[other].ops)).chain([op]).collect_vec();
            homes.extend(joining.iter().map(|&op| (op, *home)));
            all[*home].ops.extend(joining);
        }
    }
    all.retain(|stretch| !stretch.ops.is_empty());
    let positions: FxHashMap<Op, usize> = block.ops().zip(0..).collect();
    for stretch in &mut all {
        stretch.ops.sort_by_key(|op| positions[op]);
        stretch.trim();
    }
    Ok(all)
}

impl<'c> Stretch<'c> {
    fn has(&self, value: Value<'c>) -> bool {
        value.defining_op().is_some_and(|op| self.ops.contains(&op))
    }

    /// Whether other work needs all the rows of `value`.
    fn gives(&self, value: Value<'c>) -> bool {
        value.users().any(|user| !self.ops.contains(&user) || AllReduceOp::cast(user).is_some())
    }

    /// Leaves out each last op that only makes more to gather.
    fn trim(&mut self) {
        for op in self.ops.iter().rev().copied().filter(|&op| AllReduceOp::cast(op).is_none()).collect_vec() {
            let is_last =
                op.result(0).users().all(|user| !self.ops.contains(&user) || AllReduceOp::cast(user).is_some());
            let ungathered = op.operands().unique().filter(|&operand| self.has(operand) && !self.gives(operand));
            if is_last && bytes(op.result(0).ty()) > ungathered.map(|operand| bytes(operand.ty())).sum() {
                self.ops.shift_remove(&op);
            }
        }
    }

    /// As it is, and with the rows divided. The work is taken to wait for HBM, and to be fused between all-reduces.
    fn times(&self, division: Division, target: &Target, cores: u32) -> [f64; 2] {
        let link_ns = |kind, value: Value, scale: f64| {
            self.party.ns(&target.fabric, kind, (scale * bytes(value.ty()) as f64) as u64)
        };
        let moving_ns = |value: Value| bytes(value.ty()) as f64 / (f64::from(cores) * target.peak_dma_bytes_per_ns());
        let (padding, boundary_ns) =
            (division.padded() as f64 / self.rows.count() as f64, target.stalls.kernel_boundary_ns);
        let ([mut before, mut after], mut work) = ([0.0; 2], 0.0);
        // For each op, how many all-reduces come before it.
        let mut stages = FxHashMap::default();
        let mut stage = 0;
        for &op in &self.ops {
            let result = op.result(0);
            if AllReduceOp::cast(op).is_some() {
                let combiner = combiner_op(Combiner::of(op.body_block()).expect("it has been expanded"));
                before += link_ns(CollectiveKind::AllReduce(combiner), result, 1.0);
                after += link_ns(CollectiveKind::ReduceScatter(combiner), result, padding);
                if padding > 1.0 {
                    after += boundary_ns + 2.0 * moving_ns(self.rows.to_pad(op.operand(0)));
                }
                stage += 1;
            } else {
                let is_stored = |operand: Value<'c>| {
                    let maker = operand.defining_op();
                    maker.is_some_and(|maker| {
                        AllReduceOp::cast(maker).is_some() || stages.get(&maker).is_some_and(|&made| made < stage)
                    })
                };
                work += op
                    .operands()
                    .unique()
                    .filter(|&operand| self.has(operand) && is_stored(operand))
                    .map(moving_ns)
                    .sum::<f64>();
                work += if self.gives(result) { moving_ns(result) } else { 0.0 };
            }
            if self.gives(result) {
                after += boundary_ns + link_ns(CollectiveKind::AllGather, result, padding);
            }
            stages.insert(op, stage);
        }
        [before + work, after + work / self.party.size() as f64]
    }
}
