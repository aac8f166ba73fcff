//! `penguin-save-statistics`: has a kernel compute the statistics of its rows that later kernels need too, and store them.
//!
//! Training keeps a normalisation's mean and variance, and the maximum and the sum of the logits. A sum may not be computed
//! twice, so fusion leaves each a pass of its own over the rows. This runs after fusion and layout, which treat a nest with
//! several results as opaque.

use floe_mlir::{Op, Options, Pass, Result};

use crate::fusion::{CostModel, Host, KernelGraph, KernelId, sink_derived_statistics};
use crate::heuristics::{
    LARGEST_STATISTIC, MERGE_TOLERANCE, MOST_SAVED_STATISTICS, MOST_SCORED_NODES, RESIDENT_RESULT_BYTES,
};
use crate::kernel::Kernel;
use crate::plan::Machine;
use crate::reason::Scores;
use crate::remarks;

pub static PASS: Pass =
    Pass::on_function("penguin-save-statistics", "Store the statistics of rows from the kernel that uses them", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut model = CostModel::new(Machine::of(function)?, MERGE_TOLERANCE);
    sink_derived_statistics(function);
    let mut kernels = KernelGraph::read(function);
    for id in kernels.ids() {
        let weighed = hosts(id, &kernels).into_iter().filter_map(|host| weigh(host, &kernels, &mut model));
        let gain = |scores: &Scores| scores.limit_ns - scores.after_ns;
        let Some((host, scores)) = weighed.max_by(|a, b| gain(&a.1).total_cmp(&gain(&b.1))) else { continue };
        let (subject, count, pays) = (kernels.subject(id), host.saved.len(), gain(&scores) > 0.0);
        kernels.remark(id, |_| remarks::saved_statistics(subject, count, pays, scores));
        if pays {
            kernels.admit(host);
        }
    }
    kernels.write();
    Ok(())
}

/// The kernel `id` with more and more of its statistics, the latest first. Each ends in one that takes a pass.
fn hosts(id: KernelId, kernels: &KernelGraph) -> Vec<Host> {
    let is_large = |kernel: &&Kernel| !kernel.has_matmul() && kernel.result_bytes() > RESIDENT_RESULT_BYTES;
    let Some(kernel) = kernels.kernel(id).filter(is_large) else { return Vec::new() };
    let mut host = Host { id, kernel: kernel.clone(), saved: Vec::new() };
    let (mut hosts, mut before) = (Vec::new(), id);
    while host.saved.len() < MOST_SAVED_STATISTICS {
        let writers = host.kernel.operands().into_iter().filter_map(|operand| kernels.writer(operand));
        let statistics = writers.filter(|&it| it < before && is_statistic(it, kernels, MOST_SAVED_STATISTICS));
        let Some(latest) = statistics.max() else { break };
        before = latest;
        let fits = |larger: &Host| larger.kernel.graph.size() <= MOST_SCORED_NODES && kernels.can_admit(larger);
        if let Some(larger) = host.saving(latest, kernels).filter(fits) {
            host = larger;
            hosts.extend(kernels.kernel(latest).filter(|it| !it.is_elementwise()).map(|_| host.clone()));
        }
    }
    hosts
}

/// Whether the kernel `id` reduces rows, or follows from one that does within so many `steps`.
fn is_statistic(id: KernelId, kernels: &KernelGraph, steps: usize) -> bool {
    let is_plain = |kernel: &&Kernel| kernel.points() <= LARGEST_STATISTIC && !kernel.has_matmul() && !kernel.gathers();
    kernels.kernel(id).filter(is_plain).is_some_and(|kernel| {
        let mut writers = kernel.operands().into_iter().filter_map(|operand| kernels.writer(operand));
        !kernel.is_elementwise() || (steps > 1 && writers.any(|writer| is_statistic(writer, kernels, steps - 1)))
    })
}

/// `host` with its rows on the chip, which is what saves the passes, and its scores.
fn weigh(host: Host, kernels: &KernelGraph, model: &mut CostModel) -> Option<(Host, Scores)> {
    let host = Host { kernel: host.kernel.with_rows_staged()?, ..host };
    let changed = [(host.id, host.kernel.clone())].into();
    let scores = model.compare(kernels, &changed, &host.saved.iter().map(|saved| saved.0).collect());
    scores.before_ns.is_finite().then_some((host, scores))
}
