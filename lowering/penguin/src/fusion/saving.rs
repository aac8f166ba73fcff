//! Fuses a statistic that several kernels need into the first of them, which stores it for the rest.
//!
//! Training keeps the maximum and the sum of a softmax for the backward pass. A sum may not be computed twice, so each
//! would otherwise take a pass of its own over the rows.

use std::collections::BTreeMap;

use floe_mlir::{Builder, Op};
use floe_penguin::NestOp;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{KernelGraph, KernelId};
use crate::ir::{self, ValueTable};
use crate::kernel::{Kernel, Saving, TensorId};

/// What takes the place of the kernel `id`, and computes statistics that others did.
pub struct Host {
    pub id: KernelId,
    pub kernel: Kernel,
    /// The kernels that it stands in for, each with the [`Saving::view`] of its result.
    pub saved: Vec<(KernelId, Option<Kernel>)>,
}

impl Host {
    /// Computes the result of the kernel `statistic` too.
    pub fn saving(mut self, statistic: KernelId, kernels: &KernelGraph) -> Option<Self> {
        let producer = kernels.movable_producer(statistic).ok()?;
        let aligned = self.kernel.aligned_with(producer.result, &producer.kernel.shape())?;
        let Saving { kernel, view } = aligned.saving(producer.result, producer.kernel.points())?;
        self.kernel = kernel.inlining(producer.result, producer.kernel).ok()?;
        self.saved.push((statistic, view));
        Some(self)
    }
}

impl KernelGraph<'_> {
    /// Puts `host` in, unless a kernel before it needs one of its statistics. Says whether it did.
    pub fn admit(&mut self, host: Host) -> bool {
        let results = host.saved.iter().filter_map(|saved| self.result(saved.0)).collect_vec();
        let Some(readers) = self.reading_from(&host, &results) else { return false };
        readers.into_iter().for_each(|(id, kernel)| self.replace(id, kernel));
        host.saved.iter().for_each(|saved| self.set(saved.0, None));
        self.writers.extend(results.iter().map(|&result| (result, host.id)));
        self.replace(host.id, host.kernel);
        let entry = &mut self.entries[host.id];
        entry.saved.extend(results);
        entry.result = None;
        true
    }

    /// The other readers of `results` that must change to read them as `host` stores them.
    fn reading_from(&self, host: &Host, results: &[TensorId]) -> Option<BTreeMap<KernelId, Kernel>> {
        let stays = |id: &KernelId| *id != host.id && host.saved.iter().all(|saved| saved.0 != *id);
        let mut changed = BTreeMap::new();
        for (&result, (_, view)) in results.iter().zip(&host.saved) {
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

/// Moves what is only derived from statistics down to its first user, so that a host can come before it.
pub fn sink_derived_statistics<'c>(function: Op<'c>) {
    let mut table = ValueTable::new(function.context());
    let (mut statistics, mut derived) = (FxHashSet::default(), Vec::new());
    for op in ir::tensor_ops(function).into_iter().filter(|&op| NestOp::cast(op).is_some() && op.result_count() == 1) {
        let Some(kernel) = table.rewritable(op).filter(|it| !it.has_matmul()) else { continue };
        let is_statistic = |operand: &TensorId| {
            statistics.contains(operand) && table[*operand].ty().element_count() == kernel.points()
        };
        let operands = kernel.operands();
        let is_derived = kernel.is_elementwise() && !operands.is_empty() && operands.iter().all(is_statistic);
        if is_derived || !kernel.is_elementwise() {
            statistics.insert(table.tensor(op.result(0)));
        }
        derived.extend(is_derived.then_some(op));
    }
    for op in derived.into_iter().rev() {
        let users = ir::users(op.result(0)).into_iter().filter_map(|user| ir::ancestor_beside(user, op));
        let Some(first) = users.reduce(|first, user| if user.is_before(first) { user } else { first }) else {
            continue;
        };
        let is_above = |view: &Op<'c>| view.block() == op.block() && view.is_before(first);
        let views = ir::reshapes(op.result(0)).into_iter().filter(is_above).collect_vec();
        [op].into_iter().chain(views).for_each(|moved| Builder::before(first).move_op(moved));
    }
}
