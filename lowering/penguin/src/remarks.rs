//! Words the middle end's decisions as remarks at the user's ops. Callers ask the context first whether any are wanted.

use floe_mlir::{Error, Location, Op};
use itertools::Itertools;

use crate::ir::ValueTable;
use crate::kernel::Kernel;
use crate::planner::{Arrangement, Choice, Trial};
use crate::reason::{Fallback, NotFused, Scores, Time};

/// The op of the user's that a remark is about.
#[derive(Clone, Copy)]
pub struct Subject<'c> {
    location: Location<'c>,
    /// For when the location has no name.
    op_name: &'c str,
}

impl<'c> Subject<'c> {
    pub fn of_op(op: Op<'c>) -> Self {
        Self { location: op.location(), op_name: op.name() }
    }

    /// A fused kernel is known by its last matmul, and not by the epilogue whose place it has taken.
    pub fn of_kernel(op: Op<'c>, kernel: &Kernel, table: &ValueTable<'c>) -> Self {
        match kernel.matmuls().last() {
            Some((matmul, _)) => Self { location: table.locations[kernel.graph[matmul].location], op_name: op.name() },
            None => Self::of_op(op),
        }
    }

    /// The last part of a framework's name, such as `jit(f)/dot_general`, in backticks.
    fn name(self) -> String {
        let path = self.location.place().name;
        let last = path.as_deref().and_then(|path| path.rsplit('/').next());
        format!("`{}`", last.unwrap_or(self.op_name))
    }

    fn says(self, predicate: String) -> Error {
        self.location.error(format!("{} {predicate}", self.name()))
    }
}

pub fn fusion(producer: Subject, consumers: &[Subject], verdict: Result<Scores, NotFused>) -> Error {
    let into = consumers.iter().map(|consumer| consumer.name()).unique().join(" and ");
    let remark = producer.says(match verdict {
        Ok(scores) => format!("is fused into {into}: {}", scores.describe("fused", "apart")),
        Err(reason) => format!("is not fused into {into}: {reason}"),
    });
    consumers.iter().fold(remark, |remark, consumer| remark.note_at(consumer.location, "its result is read here"))
}

/// `tensors` counts those that would be transposed together.
pub fn layout(writer: Subject, tensors: usize, is_transposed: bool, scores: Scores) -> Error {
    let verb = if is_transposed { "stores" } else { "does not store" };
    let remark = writer.says(format!("{verb} its result transposed: {}", scores.describe("transposed", "as it is")));
    if tensors > 1 { remark.note(format!("the times are for {tensors} tensors that share one layout")) } else { remark }
}

pub fn recomputation(product: Subject, readers: usize, is_recomputed: bool, scores: Scores) -> Error {
    let verb = if is_recomputed { "is" } else { "is not" };
    product.says(format!("{verb} computed again in {readers} kernels: {}", scores.describe("recomputed", "stored")))
}

pub fn saved_statistics(host: Subject, count: usize, is_saved: bool, scores: Scores) -> Error {
    let verb = if is_saved { "computes and stores" } else { "does not compute" };
    host.says(format!("{verb} {count} of the statistics of its rows: {}", scores.describe("together", "apart")))
}

pub fn parts(producer: Subject, count: usize, is_stored: bool, scores: Scores) -> Error {
    let verb = if is_stored { "stores" } else { "does not store" };
    producer.says(format!(
        "{verb} {count} reductions of each row for its readers: {}",
        scores.describe("together", "apart")
    ))
}

pub fn shared_padding(producer: Subject, is_shared: bool, scores: Scores) -> Error {
    let verb = if is_shared { "stores" } else { "does not store" };
    producer.says(format!("{verb} only its padded result: {}", scores.describe("padded", "both ways")))
}

pub fn merge(earlier: Subject, later: Subject, is_merged: bool, scores: Scores) -> Error {
    let verb = if is_merged { "shares" } else { "does not share" };
    let remark = earlier.says(format!("{verb} a nest with {}: {}", later.name(), scores.describe("merged", "apart")));
    remark.note_at(later.location, "it visits the same points")
}

pub fn split_reduction(reduction: Subject, is_split: bool, scores: Scores) -> Error {
    let verb = if is_split { "gives" } else { "does not give" };
    reduction.says(format!("{verb} each core half of its reduction: {}", scores.describe("halved", "whole")))
}

/// The plan that was taken, and a note on the best that was tried in each other arrangement.
pub fn plan(kernel: Subject, chosen: &Choice, trials: &[Trial]) -> Error {
    let blocks = chosen.arrangement.axes.iter().map(|&axis| chosen.plan.block(axis));
    let mut remark = kernel.says(format!(
        "is planned at {}: {}, in blocks of {}",
        Time(chosen.ns),
        describe(&chosen.arrangement),
        shape(blocks)
    ));
    for trial in trials.iter().filter(|trial| trial.arrangement != chosen.arrangement) {
        let arrangement = describe(&trial.arrangement);
        remark = remark.note(match trial.outcome {
            Ok(ns) => format!("{arrangement} was tried at {}", Time(ns)),
            Err(reason) => format!("{arrangement} is infeasible: {reason}"),
        });
    }
    if trials.iter().any(|trial| trial.outcome.is_ok_and(|ns| ns < chosen.ns)) {
        remark = remark.note("a plan that is quicker alone would lose more than that at barriers between the cores");
    }
    remark
}

pub fn own_plan(kernel: Subject) -> Error {
    kernel.says("keeps the plan that it has, and so is fused with nothing".to_owned())
}

pub fn scan(op: Subject) -> Error {
    op.says("is a scan that one instruction carries along each row, and is fused with nothing".to_owned())
}

pub fn fallback(op: Subject, reason: &Fallback) -> Error {
    let remark = op.says(format!("falls back to a scalar program: {reason}"));
    match reason.help() {
        Some(help) => remark.help(help),
        None => remark,
    }
}

fn describe(arrangement: &Arrangement) -> String {
    let lanes = match arrangement.lanes {
        Some(axis) => format!("with axis {axis} on the partitions"),
        None => "on one partition".to_owned(),
    };
    let shard = match arrangement.shard {
        Some(axis) => format!(" and axis {axis} over two cores"),
        None => String::new(),
    };
    format!("{} {lanes}{shard}", shape(arrangement.shape.iter().copied()))
}

fn shape(mut extents: impl Iterator<Item = i64>) -> String {
    format!("[{}]", extents.join(", "))
}
