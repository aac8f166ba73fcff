//! How a kernel is laid on the machine, what that costs, and the search for the cheapest way.

mod estimate;
mod search;
mod start;

use floe_isa::Target;
use floe_mlir::{Op, Result};
use floe_planes::DgeLevel;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use estimate::cost_in;
pub use search::{Choice, Effort};
pub use start::best_row_length;

use crate::kernel::{Axes, Axis, Kernel, Signature};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The parallel axis that lies along the partitions. Without one, a single partition does the work.
    pub lanes: Option<Axis>,
    /// The parallel axes in the order of their block loops, outermost first.
    pub order: Axes,
    /// By axis: how many of its steps are on the chip together.
    pub blocks: Vec<i64>,
}

impl Plan {
    pub fn block(&self, axis: Axis) -> i64 {
        self.blocks[axis.index()]
    }
}

/// The target, and the transfers that the DGE levels permit on it.
#[derive(Clone, Copy)]
pub struct Machine {
    pub target: &'static Target,
    scalar_offsets: bool,
    vector_offsets: bool,
}

impl Machine {
    pub fn of(op: Op<'_>) -> Result<Self> {
        let levels = floe_target_passes::dge_levels(op)?;
        Ok(Self {
            target: floe_walrus::target_of(op)?,
            scalar_offsets: levels.contains(DgeLevel::ScalarDynamicOffset),
            vector_offsets: levels.contains(DgeLevel::VectorDynamicOffsets),
        })
    }
}

/// Searches once for each distinct kernel, so a model's repeated layers cost nothing more.
pub struct Planner {
    pub machine: Machine,
    effort: Effort,
    known: FxHashMap<Signature, Option<Choice>>,
}

impl Planner {
    pub fn new(machine: Machine, effort: Effort) -> Self {
        Self { machine, effort, known: FxHashMap::default() }
    }

    /// For each of these canonical kernels the best way found, if the engines can run it at all.
    pub fn choose<'k>(&mut self, kernels: impl IntoIterator<Item = &'k Kernel>) -> Vec<Option<Choice>> {
        let signed = kernels.into_iter().map(|kernel| (kernel.signature(), kernel)).collect_vec();
        let unknown =
            signed.iter().filter(|entry| !self.known.contains_key(&entry.0)).unique_by(|entry| &entry.0).collect_vec();
        let search = |(signature, kernel): &(Signature, &Kernel)| {
            (signature.clone(), search::best(kernel, self.machine, self.effort))
        };
        let found: Vec<_> = unknown.into_par_iter().map(search).collect();
        self.known.extend(found);
        signed.iter().map(|entry| self.known[&entry.0].clone()).collect()
    }
}
