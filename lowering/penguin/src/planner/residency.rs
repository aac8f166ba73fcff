//! Lays a kernel on the partitions as the kernels before it laid its operands, so that those can stay in SBUF.
//!
//! The back end drops a load only if each partition already holds what it would fetch. A kernel's own best plan knows
//! nothing of that: elementwise work would cut a matmul's result into 128 equal runs, whatever its rows are.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Choice, Findings, Lanes, Planner};
use crate::heuristics::{RESIDENT_SHARE_OF_SBUF, RESIDENT_TRANSFERS};
use crate::kernel::{AxisChange, Kernel, TensorId};

/// For each tensor that may still be in SBUF: the elements from one partition's to the next.
#[derive(Default)]
pub struct Residents(FxHashMap<TensorId, i64>);

impl Residents {
    /// The better of `own` and the findings with the lanes of the kernel's operands. Kernels must come in their order.
    pub fn follow(&mut self, kernel: &Kernel, results: &[TensorId], own: Findings, planner: &mut Planner) -> Findings {
        let findings = self.following(kernel, &own, planner).unwrap_or(own);
        let bytes = kernel.points() as f64 * kernel.graph[kernel.results[0]].dtype.bytes() as f64;
        if let Ok(choices) = &findings.choices
            && bytes <= RESIDENT_SHARE_OF_SBUF * planner.machine.sbuf_bytes() as f64 * f64::from(planner.machine.cores)
            && let Some(lanes) = choices[0].plan.lanes
        {
            let pitch = kernel.with_axes(choices[0].change).written().linear.coefficient(lanes);
            // A matmul's result whose lanes run along its rows is transposed on its way out.
            let is_turned = pitch == 1 && kernel.axes.len() > 1 && kernel.has_matmul();
            self.0.extend(results.iter().filter(|_| !is_turned).map(|&result| (result, pitch)));
        }
        findings
    }

    fn following(&self, kernel: &Kernel, own: &Findings, planner: &mut Planner) -> Option<Findings> {
        let best = &own.choices.as_ref().ok().filter(|_| !kernel.has_matmul())?[0];
        let wanted = kernel.loads().filter_map(|(load, tensor, address)| {
            let pitch = *self.0.get(&tensor)?;
            let &(axis, step) =
                address.linear.terms().iter().filter(|term| (1..=pitch).contains(&term.1)).max_by_key(|term| term.1)?;
            let (inner, extent) = (pitch / step, kernel.graph.extent(axis));
            let change = if inner == 1 { AxisChange::None } else { AxisChange::Split { axis, inner } };
            let fits = kernel.axes.contains(&axis) && pitch % step == 0 && extent % inner == 0 && extent > inner;
            let bytes = kernel.graph.points(kernel.graph[load].axes) * kernel.graph[load].dtype.bytes() as i64;
            fits.then_some((Lanes { change, axis }, bytes))
        });
        let wanted = wanted.collect_vec();
        let kept_bytes = |lanes: Lanes| wanted.iter().filter(|it| it.0 == lanes).map(|it| it.1).sum::<i64>();
        let lanes = wanted.iter().map(|it| it.0).max_by_key(|&lanes| kept_bytes(lanes))?;
        let already_kept = Lanes::of(best).map_or(0, kept_bytes);
        if already_kept >= kept_bytes(lanes) {
            return None;
        }

        let machine = planner.machine;
        let transfer_ns = (kept_bytes(lanes) - already_kept) as f64 / machine.target.peak_dma_bytes_per_ns();
        let saved_ns = machine.target.stalls.kernel_boundary_ns + RESIDENT_TRANSFERS * transfer_ns;
        let found = planner.search_with(kernel, lanes);
        (found.best_ns().ok()? < best.ns + saved_ns).then(|| found.clone())
    }
}

impl Lanes {
    fn of(choice: &Choice) -> Option<Self> {
        Some(Self { change: choice.change, axis: choice.plan.lanes? })
    }
}
