//! Fuses where the cost model says that one kernel beats two.

use itertools::Itertools;

use super::{Flow, KernelId};
use crate::kernel::Kernel;
use crate::plan::{Effort, Machine, Planner};

/// What a kernel costs by being one: its last store and the next kernel's first load.
const BOUNDARY_NS: f64 = 3000.0;

pub struct Judge {
    planner: Planner,
    /// How many times the cost of two kernels their fusion may be estimated at.
    tolerance: f64,
}

impl Judge {
    pub fn new(machine: Machine, tolerance: f64) -> Self {
        Self { planner: Planner::new(machine, Effort::Quick), tolerance }
    }

    /// Tries each producer that `is_candidate` accepts together with its only consumer, last first. By then the paths
    /// of a diamond below it have joined.
    pub fn fuse(&mut self, flow: &mut Flow, is_candidate: impl Fn(&Kernel, &Kernel) -> bool) {
        for id in flow.ids().rev() {
            if let Some((reader, fused)) = self.fusion(flow, id, &is_candidate) {
                flow.replace(reader, fused);
            }
            flow.prune(id);
        }
    }

    fn fusion(
        &mut self,
        flow: &Flow,
        id: KernelId,
        is_candidate: impl Fn(&Kernel, &Kernel) -> bool,
    ) -> Option<(KernelId, Kernel)> {
        let ((producer, tensor), (reader, consumer)) = (flow.producer(id)?, flow.sole_reader(id)?);
        if !is_candidate(producer, consumer) {
            return None;
        }
        // With several loads, the producer runs at each of them, or once into a local tensor.
        let hosts = consumer.staged(tensor).into_iter().chain([consumer.clone()]);
        let fused =
            hosts.filter_map(|host| host.inlining(tensor, producer)).map(Kernel::with_division_deferred).collect_vec();
        if fused.is_empty() {
            return None;
        }
        let costs = self.costs([producer, consumer].into_iter().chain(&fused));
        // A kernel that takes the slow road must not drag another along.
        let apart = Some(costs[0] + costs[1] + BOUNDARY_NS).filter(|ns| ns.is_finite())?;
        let (best, together) = fused.into_iter().zip(&costs[2..]).min_by(|a, b| a.1.total_cmp(b.1))?;
        (*together <= apart * self.tolerance).then_some((reader, best))
    }

    /// Keeps on the chip the rows that a kernel reads several times, where they fit. This comes last, because a later
    /// load of such a row would not share the local tensor.
    pub fn stage_rows(&mut self, flow: &mut Flow) {
        for id in flow.ids() {
            let Some((kernel, staged)) = flow.kernel(id).and_then(|kernel| Some((kernel, kernel.with_rows_staged()?)))
            else {
                continue;
            };
            if let [plain, kept] = self.times(&[kernel, &staged])[..]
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
        self.times(&both).into_iter().tuples().map(|(plain, staged)| plain.min(staged)).collect()
    }

    fn times(&mut self, kernels: &[&Kernel]) -> Vec<f64> {
        let choices = self.planner.choose(kernels.iter().copied());
        choices.into_iter().map(|choice| choice.map_or(f64::INFINITY, |choice| choice.ns)).collect()
    }
}

impl Kernel {
    /// `None` if it reads no row twice.
    fn with_rows_staged(&self) -> Option<Self> {
        let stage = |so_far: Option<Self>, tensor| so_far.as_ref().unwrap_or(self).staged(tensor).or(so_far);
        self.operands().into_iter().fold(None, stage).map(|staged| staged.canonical())
    }
}
