//! `penguin-share-padding`: has every reader of a tensor use its padded copy, so that the producer can write only that.
//!
//! The output of a residual block is padded for the next convolution, and added to the next output as it is. It runs
//! after `penguin-layout`, which moves plain tensors more freely than padded ones.

use std::collections::BTreeMap;

use floe_mlir::{Op, Options, Pass, Result};

use crate::fusion::{CostModel, KernelGraph, KernelId};
use crate::heuristics::SHARED_PADDING_TOLERANCE;
use crate::kernel::Kernel;
use crate::plan::Machine;
use crate::remarks;

pub static PASS: Pass =
    Pass::on_function("penguin-share-padding", "Read a tensor from its padded copy, and store only that", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut model = CostModel::new(Machine::of(function)?, SHARED_PADDING_TOLERANCE);
    let mut kernels = KernelGraph::read(function);
    for pad in kernels.ids() {
        let Some((producer, changed)) = without_original(&kernels, pad) else { continue };
        let scores = model.compare(&kernels, &changed, &[producer].into());
        let pays = scores.after_ns < scores.limit_ns;
        kernels.remark(producer, |kernels| remarks::shared_padding(kernels.subject(producer), pays, scores));
        if pays {
            changed.into_iter().for_each(|(id, kernel)| kernels.replace(id, kernel));
            kernels.prune(producer);
        }
    }
    kernels.write();
    Ok(())
}

/// If `pad` only pads a tensor: the kernel that makes that, and all its readers as they would be without it.
fn without_original(kernels: &KernelGraph, pad: KernelId) -> Option<(KernelId, BTreeMap<KernelId, Kernel>)> {
    let padding = kernels.kernel(pad)?;
    let (original, padded) = (padding.padded_tensor()?, kernels.result(pad)?);
    let writer = kernels.writer(original)?;
    let producer = kernels.movable_producer(writer).ok()?.kernel;
    if producer.points() != padding.points() || kernels.is_updated(padded) {
        return None;
    }
    let changed = |reader: KernelId| match reader.cmp(&pad) {
        std::cmp::Ordering::Less => None,
        std::cmp::Ordering::Equal => Some((pad, padding.inlining(original, producer).ok()?)),
        std::cmp::Ordering::Greater => Some((reader, kernels.kernel(reader)?.reading_copy(original, padding, padded)?)),
    };
    Some((writer, kernels.readers(original).into_iter().map(changed).collect::<Option<_>>()?))
}
