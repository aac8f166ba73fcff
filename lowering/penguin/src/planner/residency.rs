//! Lays a kernel on the partitions as the kernels before it laid its operands, so that those can stay in SBUF.
//!
//! The back end drops a load only if each partition already holds what it would fetch. A kernel's own best plan knows
//! nothing of that: elementwise work would cut a matmul's result into 128 equal runs, whatever its rows are.
//!
//! A matmul may want several rows on each partition, for the sake of its weights. Its producer is asked for that first.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;

use super::{Choice, Findings, Lanes, Planner};
use crate::heuristics::{RESIDENT_SHARE_OF_SBUF, RESIDENT_TRANSFERS};
use crate::kernel::{AxisChange, AxisSet, Kernel, Linear, TensorId};
use crate::plan::Machine;

/// For each tensor that may still be in SBUF: the elements from one partition's to the next.
#[derive(Default)]
pub struct Residents(FxHashMap<TensorId, i64>);

impl Residents {
    /// Takes the lanes of the kernel's operands, if that is quicker. Kernels must come in their order.
    pub fn follow(&mut self, kernel: &Kernel, results: &[TensorId], findings: &mut Findings, planner: &mut Planner) {
        if let Some(better) = self.following(kernel, findings, planner) {
            *findings = better;
        }
        if let Ok(choices) = &findings.choices
            && may_stay(kernel, planner.machine)
            && let Some(lanes) = choices[0].plan.lanes
        {
            let pitch = kernel.with_axes(choices[0].change).written().linear.coefficient(lanes);
            // A matmul's result whose lanes run along its rows is transposed on its way out.
            let is_turned = pitch == 1 && kernel.axes.len() > 1 && kernel.has_matmul();
            self.0.extend(results.iter().filter(|_| !is_turned).map(|&result| (result, pitch)));
        }
    }

    fn following(&self, kernel: &Kernel, own: &Findings, planner: &mut Planner) -> Option<Findings> {
        let best = &own.choices.as_ref().ok()?[0];
        let (lanes, kept_bytes) =
            if kernel.has_matmul() { self.without_split(kernel, best) } else { self.lanes_of_operands(kernel, best) }?;
        if_quicker(kernel, lanes, kept_bytes, best, planner)
    }

    /// Each operand that may be in SBUF: where it is read, its pitch there, and its bytes.
    fn loaded<'k>(&self, kernel: &'k Kernel) -> impl Iterator<Item = (&'k Linear, i64, i64)> {
        kernel.loads().filter_map(|(load, tensor, address)| {
            let bytes = kernel.graph.points(kernel.graph[load].axes) * kernel.graph[load].dtype.bytes() as i64;
            Some((&address.linear, *self.0.get(&tensor)?, bytes))
        })
    }

    /// The lanes that keep the most bytes in SBUF, and how many more that is than `best` keeps.
    fn lanes_of_operands(&self, kernel: &Kernel, best: &Choice) -> Option<(Lanes, i64)> {
        let wanted = self.loaded(kernel).filter_map(|(address, pitch, bytes)| {
            let &(axis, step) =
                address.terms().iter().filter(|term| (1..=pitch).contains(&term.1)).max_by_key(|term| term.1)?;
            let (inner, extent) = (pitch / step, kernel.graph.extent(axis));
            let change = if inner == 1 { AxisChange::None } else { AxisChange::Split { axis, inner } };
            let fits = kernel.axes.contains(&axis) && pitch % step == 0 && extent % inner == 0 && extent > inner;
            fits.then_some((Lanes { change, axis }, bytes))
        });
        let wanted = wanted.collect_vec();
        let kept_bytes = |lanes: Lanes| wanted.iter().filter(|it| it.0 == lanes).map(|it| it.1).sum::<i64>();
        let lanes = wanted.iter().map(|it| it.0).max_by_key(|&lanes| kept_bytes(lanes))?;
        let gain = kept_bytes(lanes) - Lanes::of(best).map_or(0, kept_bytes);
        (gain > 0).then_some((lanes, gain))
    }

    /// The same for a matmul, if `best` puts several terms on each partition where an operand in SBUF has one.
    fn without_split(&self, kernel: &Kernel, best: &Choice) -> Option<(Lanes, i64)> {
        let AxisChange::SplitEach { axes, .. } = best.change else { return None };
        let is_kept =
            |&(address, pitch, _): &(&Linear, i64, i64)| axes.iter().any(|axis| address.coefficient(axis) == pitch);
        let bytes: i64 = self.loaded(kernel).filter(is_kept).map(|(.., bytes)| bytes).sum();
        let lanes = Lanes { change: AxisChange::None, axis: best.plan.lanes? };
        (bytes > 0 && !axes.meets(AxisSet::of(&kernel.axes))).then_some((lanes, bytes))
    }
}

/// For each tensor of which a matmul would have several rows on each partition: the pitch of a row, and how many.
#[derive(Default)]
pub struct Wishes(FxHashMap<TensorId, (i64, i64)>);

impl Wishes {
    /// Takes the lanes that a reader wishes for, if that is quicker. Kernels must come last first.
    pub fn grant(&mut self, kernel: &Kernel, results: &[TensorId], findings: &mut Findings, planner: &mut Planner) {
        if let Some(better) = self.granting(kernel, results, findings, planner) {
            *findings = better;
        }
        if let Ok([Choice { change: AxisChange::SplitEach { axes, inner }, .. }, ..]) = findings.choices.as_deref() {
            for ((_, tensor, address), axis) in iproduct!(kernel.loads().collect_vec(), axes.iter().collect_vec()) {
                let pitch = address.linear.coefficient(axis);
                self.0.extend((pitch > 1).then_some((tensor, (pitch, *inner))));
            }
        }
    }

    fn granting(
        &self,
        kernel: &Kernel,
        results: &[TensorId],
        own: &Findings,
        planner: &mut Planner,
    ) -> Option<Findings> {
        let best = &own.choices.as_ref().ok().filter(|_| kernel.has_matmul() && may_stay(kernel, planner.machine))?[0];
        let (&(pitch, inner), axis) = (self.0.get(results.first()?)?, best.plan.lanes?);
        let summed =
            match best.change {
                AxisChange::None => AxisSet::EMPTY,
                AxisChange::SplitEach { axes, inner: own } if !axes.meets(AxisSet::of(&kernel.axes)) => {
                    if own == inner { axes } else { AxisSet::EMPTY }
                }
                _ => return None,
            };
        let fills = kernel.graph.extent(axis) % (inner * planner.machine.partitions()) == 0;
        let change = AxisChange::SplitEach { axes: summed.with(axis), inner };
        let is_possible = fills && kernel.written().linear.coefficient(axis) == pitch;
        is_possible.then(|| if_quicker(kernel, Lanes { change, axis }, kernel.result_bytes(), best, planner))?
    }
}

fn may_stay(kernel: &Kernel, machine: Machine) -> bool {
    kernel.result_bytes() as f64 <= RESIDENT_SHARE_OF_SBUF * machine.sbuf_bytes() as f64 * f64::from(machine.cores)
}

/// The findings with `lanes`, if they beat `best` once `kept_bytes` more stay in SBUF.
fn if_quicker(
    kernel: &Kernel,
    lanes: Lanes,
    kept_bytes: i64,
    best: &Choice,
    planner: &mut Planner,
) -> Option<Findings> {
    let target = planner.machine.target;
    let transfer_ns = kept_bytes as f64 / target.peak_dma_bytes_per_ns();
    let saved_ns = target.stalls.kernel_boundary_ns + RESIDENT_TRANSFERS * transfer_ns;
    let found = planner.search_with(kernel, lanes);
    (found.best_ns().ok()? < best.ns + saved_ns).then(|| found.clone())
}

impl Lanes {
    fn of(choice: &Choice) -> Option<Self> {
        Some(Self { change: choice.change, axis: choice.plan.lanes? })
    }
}
