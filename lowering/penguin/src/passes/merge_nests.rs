//! `penguin-merge-nests`: makes one nest with several results of those that pass over the same large tensors.
//!
//! Fusion cannot absorb a producer whose result is needed in HBM too: an optimiser's moments, or an activation that is
//! saved for the backward pass. Merged, it is stored and used in one pass. So is an operand that two nests both read.
//!
//! A nest moves down to the later one, so nothing between them may use its results, or overwrite what it reads. It runs
//! after fusion and layout, which treat a nest with several results as opaque.

use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::{AnyOp, NestOp};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::heuristics::{MERGE_TOLERANCE, MOST_MERGED_RESULTS, MOST_SCORED_NODES, RESIDENT_RESULT_BYTES};
use crate::ir::{self, ValueTable};
use crate::kernel::{Kernel, TensorId};
use crate::plan::Machine;
use crate::planner::{Effort, Planner};
use crate::reason::Scores;
use crate::remarks::{self, Subject};

pub static PASS: Pass = Pass::on_function("penguin-merge-nests", "Merge nests into ones with several results", run);

/// Nests that become one, in the place of the last.
struct Group<'c> {
    ops: Vec<Op<'c>>,
    kernel: Kernel,
    /// Of all the ops, in their order.
    results: Vec<TensorId>,
}

fn run<'c>(function: Op<'c>, _: &Options) -> Result<()> {
    let mut table = ValueTable::new(function.context());
    let mut planner = Planner::new(Machine::of(function)?, Effort::Quick);
    let mut groups: Vec<Option<Group>> = Vec::new();
    // For each tensor, the groups that write or read all of it and can still move down.
    let mut movable = FxHashMap::<TensorId, Vec<usize>>::default();
    for op in ir::tensor_ops(function).into_iter().filter(|&op| NestOp::cast(op).is_some()) {
        let Some(kernel) = table.rewritable(op).filter(|it| is_large(it) && it.summaries.is_empty()) else { continue };
        let results = op.results().map(|result| table.tensor(result)).collect();
        let mut group = Group { ops: vec![op], kernel, results };
        let neighbours = group.streams().into_iter().filter_map(|tensor| movable.get(&tensor)).flatten().copied();
        for at in neighbours.sorted().rev().dedup().collect_vec() {
            let Some(earlier) = groups[at].as_ref().filter(|it| it.can_join(&group, &table)) else { continue };
            if let Some(kernel) = merge_if_quicker(earlier, &group, &table, &mut planner) {
                let Group { ops, results, .. } = groups[at].take().expect("it was just weighed");
                group = Group { ops: [ops, group.ops].concat(), kernel, results: [results, group.results].concat() };
            }
        }
        group.streams().into_iter().for_each(|tensor| movable.entry(tensor).or_default().push(groups.len()));
        groups.push(Some(group));
    }

    // Consumers go first, so that their new loads follow a producer's result to its new nest.
    for group in groups.iter().rev().flatten().filter(|group| group.ops.len() > 1) {
        table.replace_all(&group.ops.iter().flat_map(|op| op.results()).collect_vec(), group.last(), &group.kernel);
    }
    ir::erase_unused(function);
    Ok(())
}

/// A smaller result stays in SBUF for its readers anyway.
fn is_large(kernel: &Kernel) -> bool {
    kernel.result_bytes() > RESIDENT_RESULT_BYTES
}

fn merge_if_quicker<'c>(
    earlier: &Group<'c>,
    later: &Group<'c>,
    table: &ValueTable<'c>,
    planner: &mut Planner,
) -> Option<Kernel> {
    let too_many = earlier.results.len() + later.results.len() > MOST_MERGED_RESULTS;
    if too_many || (earlier.kernel.has_matmul() && later.kernel.has_matmul()) {
        return None;
    }
    let merged = later.kernel.merged_with(&earlier.kernel, &earlier.results)?;
    if merged.graph.size() > MOST_SCORED_NODES {
        return None;
    }
    let times = planner.times([&earlier.kernel, &later.kernel, &merged]);
    let before_ns = times[0] + times[1];
    let scores = Scores { before_ns, after_ns: times[2], limit_ns: MERGE_TOLERANCE * before_ns };
    // A nest that falls back must not drag another along.
    let pays = before_ns.is_finite() && scores.after_ns < scores.limit_ns;
    let context = later.last().context();
    if context.wants_remarks() {
        let subject = |group: &Group<'c>| Subject::of_kernel(group.last(), &group.kernel, table);
        remarks::merge(subject(earlier), subject(later), pays, scores).remark(context);
    }
    pays.then_some(merged)
}

impl<'c> Group<'c> {
    fn last(&self) -> Op<'c> {
        *self.ops.last().expect("a group has an op")
    }

    /// Its results, and the operands of which each point reads its own element.
    fn streams(&self) -> Vec<TensorId> {
        let written = self.kernel.written();
        let own = self.kernel.loads().filter(|&(_, _, address)| *address == written).map(|(_, tensor, _)| tensor);
        own.chain(self.results.iter().copied()).unique().collect()
    }

    /// Whether it can move down to `later`.
    fn can_join(&self, later: &Self, table: &ValueTable<'c>) -> bool {
        let place = later.last();
        if self.last().block() != place.block() {
            return false;
        }
        let users_between = |tensor: TensorId| {
            let users = ir::users(table[tensor]).into_iter().filter_map(|user| ir::ancestor_beside(user, place));
            users.filter(|user| user.is_before(place) && !self.ops.contains(user) && !later.ops.contains(user))
        };
        // An update or a loop would have to work on a copy, to leave the operand as it was.
        let may_overwrite = |user: Op<'c>| {
            self.last().is_before(user) && !matches!(AnyOp::cast(user), Some(AnyOp::Nest(_) | AnyOp::Scan(_)))
        };
        self.results.iter().all(|&result| users_between(result).next().is_none())
            && self.kernel.operands().into_iter().all(|operand| !users_between(operand).any(may_overwrite))
    }
}
