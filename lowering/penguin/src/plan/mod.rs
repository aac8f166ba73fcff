//! How a kernel is laid on the machine, what that costs, and the search for the cheapest way.

mod estimate;
pub mod neighbours;
mod search;
mod shard;
mod start;

use floe_isa::{DgeLevel, Target};
use floe_mlir::{Op, Options, PassOption, Result};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use estimate::{cost_in, estimate, obeys_rules};
pub use search::{Choice, Effort};
pub use shard::Shard;
pub use start::best_row_length;

use crate::kernel::{Axes, Axis, Kernel, Signature};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The parallel axis that lies along the partitions. Without one, a single partition does the work.
    pub lanes: Option<Axis>,
    /// The parallel axes in the order of their block loops, outermost first.
    pub order: Axes,
    /// By axis: how many of its steps are on the chip together.
    pub blocks: Vec<i64>,
    /// Without one, the first core does the work.
    pub shard: Option<Shard>,
    /// Whether a matmul's operands that lie the wrong way are turned by the transfers that load them.
    pub dma_transposes: bool,
    /// If the result is a sum: how many elements at the end of each row of a block the store adds as it moves them.
    pub dma_sums: i64,
}

impl Plan {
    pub fn block(&self, axis: Axis) -> i64 {
        self.blocks[axis.index()]
    }

    /// The cores that have work.
    pub fn cores(&self) -> std::ops::Range<u8> {
        0..1 + u8::from(self.shard.is_some())
    }
}

/// The target, how many of its cores there are, and the transfers that the DGE levels permit on it.
#[derive(Clone, Copy)]
pub struct Machine {
    pub target: &'static Target,
    pub cores: u32,
    always_shards: bool,
    scalar_offsets: bool,
    pub vector_offsets: bool,
    pub reducing_transfers: bool,
}

pub const ALWAYS_SHARD: PassOption<bool> =
    PassOption::new("always-shard", "false", "Split kernels between two cores even where that does not pay");

impl Machine {
    /// For a pass that has the option [`ALWAYS_SHARD`].
    pub fn with_options(op: Op<'_>, options: &Options) -> Result<Self> {
        let machine = Self::of(op)?;
        Ok(Self { always_shards: machine.cores > 1 && options.get(&ALWAYS_SHARD)?, ..machine })
    }

    pub fn of(op: Op<'_>) -> Result<Self> {
        let levels = floe_module::dge_levels_of(op)?;
        Ok(Self {
            target: floe_module::target_of(op)?,
            cores: floe_module::cores_of(op)?,
            always_shards: false,
            scalar_offsets: levels.contains(DgeLevel::ScalarDynamicOffset),
            vector_offsets: levels.contains(DgeLevel::VectorDynamicOffsets),
            reducing_transfers: levels.contains(DgeLevel::DstReduce),
        })
    }
}

/// Searches once for each distinct kernel, so a model's repeated layers cost nothing more.
pub struct Planner {
    pub machine: Machine,
    effort: Effort,
    known: FxHashMap<Signature, Vec<Choice>>,
}

impl Planner {
    pub fn new(machine: Machine, effort: Effort) -> Self {
        Self { machine, effort, known: FxHashMap::default() }
    }

    /// The least time of each of these canonical kernels, which is infinite if the engines cannot run it.
    pub fn times<'k>(&mut self, kernels: impl IntoIterator<Item = &'k Kernel>) -> Vec<f64> {
        self.ways(kernels).iter().map(|ways| ways.first().map_or(f64::INFINITY, |way| way.ns)).collect()
    }

    /// For each of them the best way found, and then the best with each other shard axis that comes near it.
    pub fn ways<'k>(&mut self, kernels: impl IntoIterator<Item = &'k Kernel>) -> Vec<Vec<Choice>> {
        let signed = kernels.into_iter().map(|kernel| (kernel.signature(), kernel)).collect_vec();
        let unknown =
            signed.iter().filter(|entry| !self.known.contains_key(&entry.0)).unique_by(|entry| &entry.0).collect_vec();
        let search = |(signature, kernel): &(Signature, &Kernel)| {
            (signature.clone(), search::ways(kernel, self.machine, self.effort))
        };
        let found: Vec<_> = unknown.into_par_iter().map(search).collect();
        self.known.extend(found);
        signed.iter().map(|entry| self.known[&entry.0].clone()).collect()
    }
}
