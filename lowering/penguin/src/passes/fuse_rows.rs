//! `penguin-fuse-rows`: fuses reductions with what comes before and after them, so that a row crosses HBM once each way.
//!
//! A softmax or a normalisation becomes one nest, in which each value that is passed over twice is a local tensor.
//! The cost model decides, since a row may not fit in SBUF or may lie across the partitions. Kernels with a matmul are
//! left to `penguin-tritium`, which runs next and so sees a softmax whole.

use floe_mlir::{Op, Options, Pass, Result};

use crate::fusion::{CostModel, KernelGraph};
use crate::heuristics::ROW_FUSION_TOLERANCE;
use crate::plan::Machine;

pub static PASS: Pass =
    Pass::on_function("penguin-fuse-rows", "Fuse reductions with their producers and consumers", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut model = CostModel::new(Machine::of(function)?, ROW_FUSION_TOLERANCE);
    let mut kernels = KernelGraph::read(function);
    // Going backwards, the paths of a diamond have joined by the time that its top is reached.
    let last_first = kernels.ids().rev();
    model.fuse(&mut kernels, last_first, |producer, consumers| {
        !producer.has_matmul() && !consumers.iter().any(|consumer| consumer.kernel.has_matmul())
    });
    model.stage_rows(&mut kernels);
    kernels.write();
    Ok(())
}
