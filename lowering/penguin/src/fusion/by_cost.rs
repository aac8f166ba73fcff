//! Fuses where the cost model says that one kernel beats two.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Flow, KernelId};
use crate::kernel::Kernel;
use crate::plan::{Effort, Machine, Planner};

/// What a kernel costs by being one: its last store and the next kernel's first load.
const BOUNDARY_NS: f64 = 3000.0;

/// Each consumer computes the producer again, which hardly ever pays for more than these.
const MOST_CONSUMERS: usize = 4;
/// The weights of more would not stay on the chip together, and each multiplies the plans to search.
const MOST_MATMULS: usize = 2;
/// Enough for the gradient of a normalisation. The time to plan a kernel grows with both, and a chain of small ops would
/// otherwise be planned again at each link.
const MOST_REDUCTIONS: usize = 8;
const MOST_NODES: usize = 128;
/// Computing a producer in several consumers must gain this much more. The loads that it saves may not have been
/// needed anyway, since the back end keeps what it can in SBUF.
const REPEATING_MARGIN: f64 = 0.93;

pub struct Judge {
    planner: Planner,
    /// How many times the cost of two kernels their fusion may be estimated at.
    tolerance: f64,
}

impl Judge {
    pub fn new(machine: Machine, tolerance: f64) -> Self {
        Self { planner: Planner::new(machine, Effort::Quick), tolerance }
    }

    /// Tries each of `producers` that `is_candidate` accepts together with its consumers.
    pub fn fuse(
        &mut self,
        flow: &mut Flow,
        producers: impl IntoIterator<Item = KernelId>,
        is_candidate: impl Fn(&Kernel, &[&Kernel]) -> bool,
    ) {
        for id in producers {
            for (consumer, fused) in self.fusion(flow, id, &is_candidate).unwrap_or_default() {
                flow.replace(consumer, fused);
            }
            flow.prune(id);
        }
    }

    /// Each consumer of `id` computing its result for itself, if that is quicker than sharing it through HBM.
    fn fusion(
        &mut self,
        flow: &Flow,
        id: KernelId,
        is_candidate: impl Fn(&Kernel, &[&Kernel]) -> bool,
    ) -> Option<Vec<(KernelId, Kernel)>> {
        let ((producer, tensor), (ids, consumers)): (_, (Vec<_>, Vec<_>)) =
            (flow.producer(id)?, flow.consumers(id)?.into_iter().unzip());
        if !(1..=MOST_CONSUMERS).contains(&consumers.len()) || !is_candidate(producer, &consumers) {
            return None;
        }
        let inlined = if consumers.len() > 1 { &producer.repeatable()? } else { producer };
        // With several loads, the producer runs once into a local tensor, or at each of them unless it is a matmul.
        let ways = |consumer: &&Kernel| {
            let most_matmuls = MOST_MATMULS.min(consumer.matmuls().count() + producer.matmuls().count());
            let hosts = consumer.staged(tensor).into_iter().chain([(*consumer).clone()]);
            let fused = hosts
                .filter_map(|host| host.inlining(tensor, inlined))
                .filter(|fused| fused.matmuls().count() <= most_matmuls && fused.is_quick_to_plan());
            let forms = fused
                .flat_map(|fused| fused.with_softmax_streamed().into_iter().chain([fused.with_division_deferred()]));
            Some(forms.collect_vec()).filter(|ways| !ways.is_empty())
        };
        let ways: Vec<_> = consumers.iter().map(ways).collect::<Option<_>>()?;
        let apart = self.costs([producer].into_iter().chain(consumers)).into_iter().sum::<f64>() + BOUNDARY_NS;
        // A kernel that takes the slow road must not drag another along.
        if apart.is_infinite() {
            return None;
        }
        let mut costs = self.costs(ways.iter().flatten()).into_iter();
        let best = |ways: Vec<Kernel>| {
            let rank = |(kernel, ns): &(Kernel, f64)| ns * kernel.bulk();
            ways.into_iter().zip(costs.by_ref()).min_by(|a, b| rank(a).total_cmp(&rank(b)))
        };
        let (fused, costs): (Vec<_>, Vec<_>) = ways.into_iter().filter_map(best).unzip();
        let margin = if ids.len() > 1 { REPEATING_MARGIN } else { 1.0 };
        (costs.iter().sum::<f64>() <= apart * self.tolerance * margin).then(|| ids.into_iter().zip(fused).collect())
    }

    /// Puts all of these kernels in their places, or none.
    pub fn replace_if_quicker(&mut self, flow: &mut Flow, changed: BTreeMap<KernelId, Kernel>) {
        let kernels = changed.keys().filter_map(|&id| flow.kernel(id)).chain(changed.values()).collect_vec();
        let times = self.planner.times(kernels);
        let [before, after] = [&times[..changed.len()], &times[changed.len()..]].map(|times| times.iter().sum::<f64>());
        if after < before * self.tolerance {
            changed.into_iter().for_each(|(id, kernel)| flow.replace(id, kernel));
        }
    }

    /// Keeps on the chip the rows that a kernel reads several times, where they fit. This comes last, because a later
    /// load of such a row would not share the local tensor.
    pub fn stage_rows(&mut self, flow: &mut Flow) {
        for id in flow.ids() {
            let Some((kernel, staged)) = flow.kernel(id).and_then(|kernel| Some((kernel, kernel.with_rows_staged()?)))
            else {
                continue;
            };
            if let [plain, kept] = self.planner.times([kernel, &staged])[..]
                && kept < plain
            {
                flow.replace(id, staged);
            }
        }
    }

    /// The time of each kernel, with its rows staged if that is quicker.
    fn costs<'k>(&mut self, kernels: impl Iterator<Item = &'k Kernel>) -> Vec<f64> {
        let forms = kernels.map(|kernel| (kernel, kernel.with_rows_staged())).collect_vec();
        let both = forms.iter().flat_map(|(kernel, staged)| [kernel, staged.as_ref().unwrap_or(kernel)]).collect_vec();
        self.planner.times(both).into_iter().tuples().map(|(plain, staged)| plain.min(staged)).collect()
    }
}

impl Kernel {
    fn is_quick_to_plan(&self) -> bool {
        self.reductions().count() <= MOST_REDUCTIONS && self.graph.size() <= MOST_NODES
    }

    /// Tells apart two forms of about the same cost. Repeated work that DMA hides now would show after the next fusion.
    fn bulk(&self) -> f64 {
        let operators =
            self.graph.nodes().filter(|(id, node)| !node.axes.is_empty() && self.graph.as_apply(*id).is_some()).count();
        1.01f64.powi(operators as i32)
    }
    /// `None` if it reads no row twice.
    fn with_rows_staged(&self) -> Option<Self> {
        let stage = |so_far: Option<Self>, tensor| so_far.as_ref().unwrap_or(self).staged(tensor).or(so_far);
        self.operands().into_iter().fold(None, stage).map(|staged| staged.canonical())
    }
}
