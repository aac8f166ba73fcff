//! Finds the quickest plan for each kernel, and keeps what else it tried, so that a remark can say why.

pub mod affinity;
pub mod residency;
mod search;
mod start;

use std::sync::LazyLock;

use itertools::Itertools;
use quick_cache::sync::Cache;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::heuristics::REMEMBERED_SEARCHES;
use crate::kernel::{Axes, Axis, AxisChange, Kernel, Signature};
use crate::plan::{Machine, MachineKey, Plan};
use crate::reason::Infeasible;

/// Each pass asks again about the kernels that the last one left alone. A search depends on its key alone.
static SEARCHED: LazyLock<Cache<(Signature, MachineKey, Effort), Findings>> =
    LazyLock::new(|| Cache::new(REMEMBERED_SEARCHES));

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Small blocks that are legal, and no more.
    Least,
    /// Enough to compare kernels.
    Quick,
    Thorough,
}

/// A feasible plan, and its estimated time.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The plan is for the kernel after this change.
    pub change: AxisChange,
    pub plan: Plan,
    pub arrangement: Arrangement,
    pub ns: f64,
}

/// The part of a plan that a descent never changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrangement {
    /// The parallel axes, and their extents.
    pub axes: Axes,
    pub shape: Vec<i64>,
    /// Positions in `axes`.
    pub lanes: Option<usize>,
    pub shard: Option<usize>,
}

/// A parallel axis to have along the partitions. If `change` splits it, that is its outer part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lanes {
    pub change: AxisChange,
    pub axis: Axis,
}

/// The least time that was seen in one arrangement, or why no plan of it was feasible.
#[derive(Clone)]
pub struct Trial {
    pub arrangement: Arrangement,
    pub outcome: Result<f64, Infeasible>,
}

/// What the search for one kernel found.
#[derive(Clone)]
pub struct Findings {
    /// The best plan, and then the best with each other shard axis that comes near it. There is at least one.
    pub choices: Result<Vec<Choice>, Infeasible>,
    pub trials: Vec<Trial>,
}

impl Findings {
    pub fn best_ns(&self) -> Result<f64, Infeasible> {
        match &self.choices {
            Ok(choices) => Ok(choices[0].ns),
            Err(reason) => Err(*reason),
        }
    }
}

/// Searches once for each distinct kernel, so a model's repeated layers cost nothing more.
pub struct Planner {
    pub machine: Machine,
    effort: Effort,
    known: FxHashMap<Signature, Findings>,
    known_with_lanes: FxHashMap<(Signature, Lanes), Findings>,
}

impl Planner {
    pub fn new(machine: Machine, effort: Effort) -> Self {
        Self { machine, effort, known: FxHashMap::default(), known_with_lanes: FxHashMap::default() }
    }

    /// The least time of each of these canonical kernels, which is infinite if it has no plan.
    pub fn times<'k>(&mut self, kernels: impl IntoIterator<Item = &'k Kernel>) -> Vec<f64> {
        self.search(kernels).iter().map(|findings| findings.best_ns().unwrap_or(f64::INFINITY)).collect()
    }

    /// The findings for a canonical kernel whose lanes have been chosen.
    pub fn search_with(&mut self, kernel: &Kernel, lanes: Lanes) -> &Findings {
        let search = || search::search(kernel, Some(lanes), self.machine, self.effort);
        self.known_with_lanes.entry((kernel.signature(), lanes)).or_insert_with(search)
    }

    fn findings(&self, signature: &Signature, kernel: &Kernel) -> Findings {
        let key = (signature.clone(), self.machine.key(), self.effort);
        SEARCHED.get(&key).unwrap_or_else(|| {
            let findings = search::search(kernel, None, self.machine, self.effort);
            SEARCHED.insert(key, findings.clone());
            findings
        })
    }

    /// The findings for each of these canonical kernels. Those that are new are searched in parallel.
    pub fn search<'k>(&mut self, kernels: impl IntoIterator<Item = &'k Kernel>) -> Vec<&Findings> {
        let signed = kernels.into_iter().map(|kernel| (kernel.signature(), kernel)).collect_vec();
        let unknown = signed
            .iter()
            .filter(|(signature, _)| !self.known.contains_key(signature))
            .unique_by(|(signature, _)| signature)
            .collect_vec();
        let found: Vec<_> = unknown
            .into_par_iter()
            .map(|(signature, kernel)| (signature.clone(), self.findings(signature, kernel)))
            .collect();
        self.known.extend(found);
        signed.iter().map(|(signature, _)| &self.known[signature]).collect()
    }
}
