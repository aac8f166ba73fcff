//! `penguin-reduce-in-parts`: has the kernel that makes a large tensor reduce each of its rows too, and store those parts.
//!
//! A batch normalisation, the norm of a gradient and a loss each reduce a tensor that must reach HBM anyway. They then
//! read the parts, and take no pass over the tensor. Two cores can also divide the rows, however few the results are. This
//! runs after fusion and layout, which treat a nest with several results as opaque.

use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::NestOp;
use itertools::Itertools;

use crate::heuristics::{MOST_SAVED_STATISTICS, MOST_SCORED_NODES, PARTS_TOLERANCE, RESIDENT_RESULT_BYTES};
use crate::ir::{self, ValueTable};
use crate::kernel::{Kernel, Parts, TensorId};
use crate::plan::Machine;
use crate::planner::{Effort, Planner};
use crate::reason::Scores;
use crate::remarks::{self, Subject};

pub static PASS: Pass =
    Pass::on_function("penguin-reduce-in-parts", "Reduce the rows of a tensor in the kernel that makes it", run);

/// What takes the place of a producer, and of those of its readers that reduce its result.
struct Change<'c> {
    host: Kernel,
    readers: Vec<(Op<'c>, Kernel)>,
}

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut planner = Planner::new(Machine::of(function)?, Effort::Quick);
    let mut table = ValueTable::new(function.context());
    // Consumers go first, so that no op is replaced before its turn.
    for op in ir::tensor_ops(function).into_iter().rev() {
        if NestOp::cast(op).is_some()
            && op.result_count() == 1
            && let Some(change) = weigh(op, &mut table, &mut planner)
        {
            let results = table.insert_before(op, &change.host);
            let parts = TensorId::stand_ins().zip(results[1..].iter().copied()).collect_vec();
            change
                .readers
                .iter()
                .rev()
                .for_each(|(reader, kernel)| table.replace(*reader, &kernel.renamed(&parts), None));
            table.stand_for(op, results[0]);
        }
    }
    ir::erase_unused(function);
    Ok(())
}

fn weigh<'c>(op: Op<'c>, table: &mut ValueTable<'c>, planner: &mut Planner) -> Option<Change<'c>> {
    let producer = table.rewritable(op).filter(|it| it.result_bytes() > RESIDENT_RESULT_BYTES)?;
    let tensor = table.tensor(op.result(0));
    let readers = readers(op, table);
    let means = means(tensor, &readers, table);

    let is_early =
        |tensor| table[tensor].defining_op().is_none_or(|writer| writer.block() != op.block() || writer.is_before(op));
    let mut parts = Parts::new(&producer, tensor, readers.iter().map(|(_, kernel)| kernel), &is_early, &means)?;
    let changed = readers.iter().filter_map(|(reader, kernel)| Some((kernel, (*reader, parts.reading(kernel)?))));
    let (before, readers): (Vec<_>, Vec<_>) = changed.unzip();
    if !(1..=MOST_SAVED_STATISTICS).contains(&parts.count()) {
        return None;
    }
    let host = parts.host(&producer).filter(|host| host.graph.size() <= MOST_SCORED_NODES)?;

    let before = planner.times([&producer].into_iter().chain(before));
    let after_ns = planner.times([&host].into_iter().chain(readers.iter().map(|(_, kernel)| kernel))).iter().sum();
    let (producer_ns, readers_ns) = (before[0], before[1..].iter().sum::<f64>());
    let scores =
        Scores { before_ns: producer_ns + readers_ns, after_ns, limit_ns: producer_ns + PARTS_TOLERANCE * readers_ns };
    let pays = scores.before_ns.is_finite() && scores.after_ns < scores.limit_ns;
    if op.context().wants_remarks() {
        remarks::parts(Subject::of_kernel(op, &producer, table), parts.count(), pays, scores).remark(op.context());
    }
    pays.then_some(Change { host, readers })
}

/// The kernels that read the result of `op`, in the program's order.
fn readers<'c>(op: Op<'c>, table: &mut ValueTable<'c>) -> Vec<(Op<'c>, Kernel)> {
    let users = ir::users(op.result(0)).into_iter().filter_map(|user| ir::ancestor_beside(user, op)).unique();
    let users = users.filter(|&user| ir::computes(user)).sorted_by(|a, b| b.is_before(*a).cmp(&a.is_before(*b)));
    users.filter_map(|user| Some((user, table.rewritable(user)?))).collect()
}

/// The means of `tensor` that its readers give, or theirs in turn, as a long sum takes two kernels.
fn means<'c>(tensor: TensorId, first: &[(Op<'c>, Kernel)], table: &mut ValueTable<'c>) -> Vec<TensorId> {
    let (mut means, mut pending) = (Vec::new(), first.to_vec());
    while let Some((op, kernel)) = pending.pop() {
        if kernel.store.is_none() && kernel.graph.is_mean(kernel.results[0], tensor, &means) {
            means.push(table.tensor(op.result(0)));
            pending.extend(readers(op, table));
        }
    }
    means
}
