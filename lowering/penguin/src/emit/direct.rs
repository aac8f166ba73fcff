//! Copies from HBM to HBM, for a kernel that only moves long runs.
//!
//! Through SBUF, each DMA engine serves its own few partitions, and moves each byte twice. So this pays for a large
//! tensor, and for one whose axes are all too short to fill the partitions.

use floe_isa::DmaCopy;
use itertools::Itertools;

use super::scope::Steps;
use super::tile::{Simplified, strided};
use super::{Emitter, Facts, Result};
use crate::heuristics::{DIRECT_RUN_BYTES, FEWEST_DIRECT_RUNS};
use crate::kernel::{AxisSet, Expr, Linear, Source};
use crate::plan::Plan;

/// The dimensions that a transfer walks in HBM.
const MOST_DIMENSIONS: usize = 4;

impl Facts {
    /// Where the kernel reads, if `plan` has it copied directly. That is any plan without lanes.
    pub fn direct_source(&self, plan: &Plan) -> Option<&Linear> {
        let (kernel, graph) = (&self.kernel, &self.kernel.graph);
        let &[result] = &kernel.results[..] else { return None };
        let Expr::Load(Source::Tensor(_), source) = &graph[result].expr else { return None };
        let written = kernel.written();
        let run = written.linear.innermost().filter(|&run| source.linear.coefficient(run) == 1)?;

        let is_plain = kernel.store.as_ref().is_none_or(|store| store.unique && store.combined.is_none());
        let is_static =
            [source, &written].iter().all(|it| it.data.is_empty() && it.linear.terms().iter().all(|term| term.1 > 0));
        let has_runs = written.linear.coefficient(run) == 1
            && DIRECT_RUN_BYTES.contains(&(graph.extent(run) * graph[result].dtype.bytes() as i64))
            && kernel.points() / graph.extent(run) >= FEWEST_DIRECT_RUNS;
        (plan.lanes.is_none() && is_plain && is_static && has_runs).then_some(&source.linear)
    }
}

impl Emitter<'_> {
    pub fn copy_directly(&mut self, source: &Linear) -> Result<()> {
        let kernel = &self.facts.kernel;
        let (written, dtype) = (kernel.written().linear, self.graph[kernel.results[0]].dtype);
        let axes = AxisSet::of(&kernel.axes).iter().sorted_by_key(|&axis| -written.coefficient(axis)).collect_vec();
        let (looped, walked) = axes.split_at(axes.len().saturating_sub(MOST_DIMENSIONS));
        let steps: Steps = looped.iter().map(|&axis| self.piece(axis, 1)).collect();
        self.each(&steps, &mut |emitter| {
            let side = |tensor, address: &Linear| {
                let dimensions = walked.iter().map(|&axis| (address.coefficient(axis), emitter.len(axis)));
                strided(tensor, dtype, &emitter.at_start(address), dimensions)
            };
            let src = side(emitter.function.parameters[0], source).simplified();
            emitter.push(DmaCopy::new(side(emitter.output(0), &written), src));
            Ok(())
        })
    }
}
