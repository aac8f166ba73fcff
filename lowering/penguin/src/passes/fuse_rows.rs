//! `penguin-fuse-rows`: fuses reductions with what comes before and after them, so that a row crosses HBM once each way.
//!
//! A softmax or a normalisation becomes one nest, in which each value that is passed over twice is a local tensor.
//! The cost model decides, since a row may not fit in SBUF or may lie across the partitions. Kernels with a matmul are
//! left to `penguin-tritium`, which runs next and so sees a softmax whole.

use floe_mlir::{Op, Options, Pass, Result};

use crate::fusion::{Flow, Judge};
use crate::plan::Machine;

pub static PASS: Pass =
    Pass::on_function("penguin-fuse-rows", "Fuse reductions with their producers and consumers", run);

/// A fusion that only breaks even often opens the way for one that pays.
const TOLERANCE: f64 = 1.05;

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let (mut flow, mut judge) = (Flow::read(function), Judge::new(Machine::of(function)?, TOLERANCE));
    // Going backwards, the paths of a diamond have joined by the time that its top is reached.
    let last_first = flow.ids().rev();
    judge.fuse(&mut flow, last_first, |producer, consumers| {
        !producer.has_matmul() && !consumers.iter().any(|consumer| consumer.has_matmul())
    });
    judge.stage_rows(&mut flow);
    flow.write();
    Ok(())
}
