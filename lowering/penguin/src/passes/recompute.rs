//! `penguin-recompute`: never stores a large product of thin matrices that several matmuls need, or what follows from it.
//!
//! That is attention's gradient. Each matmul and each statistic computes the scores again, a tile at a time, and only a
//! number for each row passes between them. No single fusion would pay on the way there, so all are weighed together.
//! The forward matmul computes the softmax's maximum and sum on its way, if whole rows fit on the chip, and stores them.
//! It runs before `penguin-fuse-rows`, which would put the scores into one kernel with sums that cannot be repeated.

use std::collections::{BTreeMap, BTreeSet};

use floe_mlir::{Op, Options, Pass, Result};
use itertools::Itertools;

use crate::fusion::{CostModel, Host, KernelGraph, KernelId, sink_derived_statistics};
use crate::heuristics::{MOST_SCORED_NODES, REGION_TOLERANCE, RESIDENT_RESULT_BYTES};
use crate::kernel::Kernel;
use crate::plan::Machine;
use crate::remarks;

pub static PASS: Pass =
    Pass::on_function("penguin-recompute", "Compute large products again instead of storing them", run);

/// Kernels with the same points that are to be computed wherever they are read.
struct Region {
    members: BTreeSet<KernelId>,
    /// The other kernels that read them.
    readers: BTreeSet<KernelId>,
}

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut model = CostModel::new(Machine::of(function)?, REGION_TOLERANCE);
    sink_derived_statistics(function);
    let mut kernels = KernelGraph::read(function);
    let mut unvisited = cheap_to_repeat(&kernels);
    while let Some(first) = unvisited.pop_first() {
        let region = Region::around(first, &kernels, &mut unvisited);
        let Some(changed) = region.recomputed(&kernels) else { continue };
        let scores = model.compare(&kernels, &changed, &region.members);
        let pays = scores.after_ns < scores.limit_ns;
        kernels.remark(first, |kernels| remarks::recomputation(kernels.subject(first), changed.len(), pays, scores));
        if pays {
            let host = region.host(&kernels).filter(|host| {
                let apart = host.saved.iter().map(|saved| saved.0).chain([host.id]).map(|id| &changed[&id]);
                let times = model.times([&host.kernel].into_iter().chain(apart));
                times[0] < times[1..].iter().sum()
            });
            changed.into_iter().for_each(|(id, kernel)| kernels.replace(id, kernel));
            region.members.into_iter().rev().for_each(|id| kernels.prune(id));
            host.into_iter().for_each(|host| kernels.admit(host));
        }
    }
    kernels.write();
    Ok(())
}

/// The large products of thin matrices, and the elementwise kernels that follow from those.
fn cheap_to_repeat(kernels: &KernelGraph) -> BTreeSet<KernelId> {
    let mut found = BTreeSet::new();
    for id in kernels.ids() {
        let Ok(producer) = kernels.movable_producer(id) else { continue };
        let kernel = producer.kernel;
        let is_found = |writer: KernelId| {
            found.contains(&writer) && kernels.kernel(writer).is_some_and(|it| it.points() == kernel.points())
        };
        let follows = || kernel.operands().into_iter().filter_map(|operand| kernels.writer(operand)).any(is_found);
        if !kernel.gathers() && (is_thin_product(kernel) || (kernel.is_elementwise() && follows())) {
            found.insert(id);
        }
    }
    found
}

fn is_thin_product(kernel: &Kernel) -> bool {
    let graph = &kernel.graph;
    let is_short = kernel.reductions().exactly_one().is_ok_and(|(_, sum)| graph.is_short_sum(sum));
    let is_larger = kernel.loads().all(|(load, ..)| graph.points(graph[load].axes) < kernel.points());
    kernel.has_matmul() && is_short && is_larger && kernel.result_bytes() > RESIDENT_RESULT_BYTES
}

impl Region {
    /// Takes from `candidates` all that are connected with `first`.
    fn around(first: KernelId, kernels: &KernelGraph, candidates: &mut BTreeSet<KernelId>) -> Self {
        let points = |id| kernels.kernel(id).map(Kernel::points);
        let consumers = |id| kernels.consumers(id).into_iter().map(|consumer| consumer.id);
        let (mut members, mut pending) = (BTreeSet::new(), vec![first]);
        while let Some(id) = pending.pop() {
            members.insert(id);
            let operands = kernels.kernel(id).into_iter().flat_map(Kernel::operands);
            let neighbours = operands.filter_map(|operand| kernels.writer(operand)).chain(consumers(id));
            pending.extend(neighbours.filter(|&other| points(other) == points(first) && candidates.remove(&other)));
        }
        let readers = members.iter().flat_map(|&id| consumers(id)).filter(|id| !members.contains(id)).collect();
        Self { members, readers }
    }

    /// The first matmul among the readers, with the statistics before it and each row of the members computed once.
    fn host(&self, kernels: &KernelGraph) -> Option<Host> {
        let id = self.readers.iter().copied().find(|&id| kernels.kernel(id).is_some_and(Kernel::has_matmul))?;
        let mut host = Host { id, kernel: kernels.kernel(id)?.clone(), saved: Vec::new() };
        for &earlier in self.members.union(&self.readers).filter(|&&other| other < id).collect_vec().into_iter().rev() {
            let producer = kernels.producer(earlier)?;
            if !host.kernel.operands().contains(&producer.result) {
                continue;
            }
            if self.members.contains(&earlier) {
                let reader = host.kernel.staged(producer.result).unwrap_or(host.kernel);
                let is_shared = kernels.consumers(earlier).len() > 1;
                let member = if is_shared { &producer.kernel.repeatable()? } else { producer.kernel };
                host.kernel = reader.inlining(producer.result, member).ok()?;
            } else {
                host = host.saving(earlier, kernels)?;
            }
        }
        let is_of_use = !host.saved.is_empty() && host.kernel.graph.size() <= MOST_SCORED_NODES;
        is_of_use.then(|| Host { kernel: host.kernel.with_division_deferred(), ..host })
    }

    /// What takes the place of each reader. `None` unless several are matmuls: one alone can absorb the rest by fusion.
    fn recomputed(&self, kernels: &KernelGraph) -> Option<BTreeMap<KernelId, Kernel>> {
        let readers = self.readers.iter().filter_map(|&id| Some((id, kernels.kernel(id)?))).collect_vec();
        if readers.iter().filter(|(_, kernel)| kernel.has_matmul()).count() < 2 {
            return None;
        }
        let with_members = |reader: &Kernel| {
            let mut kernel = reader.clone();
            for member in self.members.iter().rev().filter_map(|&id| kernels.producer(id)) {
                if kernel.operands().contains(&member.result) {
                    kernel = kernel.inlining(member.result, &member.kernel.repeatable()?).ok()?;
                }
            }
            (kernel.graph.size() <= MOST_SCORED_NODES).then(|| kernel.with_masks_outermost())
        };
        readers.into_iter().map(|(id, reader)| Some((id, with_members(reader)?))).collect()
    }
}
