//! Fuses a statistic that several kernels need into the first of them, which stores it for the rest.
//!
//! Training keeps the maximum and the sum of a softmax for the backward pass. A sum may not be computed twice, so each
//! would otherwise take a pass of its own over the rows.

use std::collections::BTreeMap;

use floe_mlir::{Builder, Op, Value};
use floe_penguin::NestOp;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{KernelGraph, KernelId};
use crate::heuristics::LARGEST_STATISTIC;
use crate::ir::{self, ValueTable};
use crate::kernel::{Kernel, Saving};

/// What takes the place of the kernel `id`, and computes statistics that others did.
#[derive(Clone)]
pub struct Host {
    pub id: KernelId,
    pub kernel: Kernel,
    /// The kernels that it stands in for, each with the [`Saving::view`] of its result.
    pub saved: Vec<(KernelId, Option<Kernel>)>,
}

impl Host {
    /// Computes the result of the kernel `statistic` too.
    pub fn saving(&self, statistic: KernelId, kernels: &KernelGraph) -> Option<Self> {
        let producer = kernels.movable_producer(statistic).ok()?;
        let aligned = self.kernel.aligned_with(producer.result, &producer.kernel.shape())?;
        let Saving { kernel, view } = aligned.saving(producer.result, producer.kernel.points())?;
        let saved = self.saved.iter().cloned().chain([(statistic, view)]).collect();
        Some(Self { id: self.id, kernel: kernel.inlining(producer.result, producer.kernel).ok()?, saved })
    }
}

impl KernelGraph<'_> {
    /// Whether no kernel before `host` needs one of its statistics, and those after it can read them as it stores them.
    pub fn can_admit(&self, host: &Host) -> bool {
        self.reading_from(host).is_some()
    }

    /// Puts `host` in, if it can be.
    pub fn admit(&mut self, host: Host) {
        let Some(readers) = self.reading_from(&host) else { return };
        let results = host.saved.iter().filter_map(|saved| self.result(saved.0)).collect_vec();
        readers.into_iter().for_each(|(id, kernel)| self.replace(id, kernel));
        host.saved.iter().for_each(|saved| self.set(saved.0, None));
        self.writers.extend(results.iter().map(|&result| (result, host.id)));
        self.replace(host.id, host.kernel);
        let entry = &mut self.entries[host.id];
        entry.saved.extend(results);
        entry.result = None;
    }

    /// The other readers of the statistics that must change to read them as `host` stores them.
    fn reading_from(&self, host: &Host) -> Option<BTreeMap<KernelId, Kernel>> {
        let stays = |id: &KernelId| *id != host.id && host.saved.iter().all(|saved| saved.0 != *id);
        let mut changed = BTreeMap::new();
        for (statistic, view) in &host.saved {
            let result = self.result(*statistic)?;
            for reader in self.readers(result).into_iter().filter(stays) {
                if reader < host.id {
                    return None;
                }
                if let Some(view) = view {
                    let kernel: &Kernel = changed.get(&reader).or(self.kernel(reader))?;
                    changed.insert(reader, kernel.inlining(result, view).ok()?);
                }
            }
        }
        Some(changed)
    }
}

/// Moves the small kernels that follow from statistics down to their first users, so that a host can come before them.
pub fn sink_derived_statistics(function: Op<'_>) {
    let mut table = ValueTable::new(function.context());
    let (mut statistics, mut derived) = (FxHashSet::default(), Vec::new());
    for op in ir::tensor_ops(function).into_iter().filter(|&op| NestOp::cast(op).is_some() && op.result_count() == 1) {
        let is_plain = |kernel: &Kernel| !kernel.has_matmul() && kernel.points() <= LARGEST_STATISTIC;
        let Some(kernel) = table.rewritable(op).filter(is_plain) else { continue };
        let operands = kernel.operands();
        let is_small = kernel.graph.nodes().all(|(_, node)| kernel.graph.points(node.axes) <= LARGEST_STATISTIC);
        let is_derived = is_small && operands.iter().any(|operand| statistics.contains(operand));
        if is_derived || !is_small {
            statistics.insert(table.tensor(op.result(0)));
        }
        if is_derived {
            let tensors = operands.into_iter().map(|operand| table[operand]);
            derived.push((op, tensors.filter(|tensor| tensor.ty().element_count() > LARGEST_STATISTIC).collect_vec()));
        }
    }
    derived.into_iter().rev().for_each(|(op, large)| sink(op, &large));
}

/// Moves `op` down to its first user, but not so far that one of its `large` operands would live longer.
fn sink<'c>(op: Op<'c>, large: &[Value<'c>]) {
    let users = |tensor| ir::users(tensor).into_iter().filter_map(|user| ir::ancestor_beside(user, op));
    let earlier = |a: Op<'c>, b: Op<'c>| if a.is_before(b) { a } else { b };
    let last_user = |&tensor| users(tensor).reduce(|a, b| if a.is_before(b) { b } else { a });
    let is_nest = |&user: &Op<'c>| NestOp::cast(user).is_some();
    // An update would have to work on a copy.
    let limits = large.iter().filter_map(last_user).map(|last| last.next().filter(|_| is_nest(&last)).unwrap_or(last));
    let Some(place) = users(op.result(0)).chain(limits).reduce(earlier).filter(|&place| place != op) else { return };
    let is_above = |view: &Op<'c>| view.block() == op.block() && view.is_before(place);
    let views = ir::reshapes(op.result(0)).into_iter().filter(is_above).collect_vec();
    [op].into_iter().chain(views).for_each(|moved| Builder::before(place).move_op(moved));
}
