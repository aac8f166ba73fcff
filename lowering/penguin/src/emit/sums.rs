//! Leaves a kernel's last addition to the transfer that stores it, for when Vector is busier than DMA.

use floe_isa::{AluOp, DmaCompute};

use super::tile::{Frame, Simplified, strided};
use super::{Emitter, Facts, Infeasible, Result};
use crate::kernel::{Axes, AxisSet, NodeId};
use crate::legalize::Native;

impl Facts {
    /// The two sides, if the only result of a nest is a sum of floats of its own type. One that repeats comes last.
    pub fn summands(&self) -> Option<[NodeId; 2]> {
        let graph = &self.kernel.graph;
        let &[result] = &self.kernel.results[..] else { return None };
        let (Native::Alu(AluOp::Add), &[a, b]) = graph.as_apply(result)? else { return None };
        let dtype = graph[result].dtype;
        let is_one_float_type = dtype.is_float() && graph[a].dtype == dtype && graph[b].dtype == dtype;
        if self.kernel.store.is_some() || !is_one_float_type {
            return None;
        }
        Some(if graph[b].axes.within(graph[a].axes) { [a, b] } else { [b, a] })
    }
}

impl Emitter<'_> {
    /// Stores the current spans of the result: the start of each row as usual, and the plan's share as its summands.
    pub fn store_summing(&mut self) -> Result<()> {
        let kernel = &self.facts.kernel;
        let summands = self.facts.summands().ok_or(Infeasible::NoSumForDma)?;
        let written = kernel.written().linear;
        let axes = AxisSet::of(&kernel.axes);
        let (Some(lanes), &[along]) = (self.lanes, &self.free_axes(axes)[..]) else { return self.store(0, None) };
        if written.coefficient(along) != 1 || summands.iter().any(|&side| !self.graph[side].axes.contains(along)) {
            return Err(Infeasible::NoSumForDma);
        }
        let plain = (self.len(along) - self.plan.dma_sums).max(0);
        self.part(along, 0, plain, |emitter| emitter.store(0, None))?;
        self.part(along, plain, self.len(along) - plain, |emitter| {
            emitter.each(emitter.strips(axes).as_slice(), &mut |emitter| {
                let dtype = emitter.graph[summands[0]].dtype;
                let frame = Frame { rows: emitter.len(lanes), free: Axes::from_slice(&[along]) };
                let tiles = [emitter.resident(summands[0], dtype)?, emitter.resident(summands[1], dtype)?];
                let start = emitter.at_start(&written);
                let rows = [(written.coefficient(lanes), frame.rows), (1, emitter.len(along))];
                let dst = strided(emitter.output(0), dtype, &start, rows).simplified();
                emitter.push(DmaCompute::new(dst, tiles.iter().map(|tile| emitter.access(tile, &frame)).collect()));
                Ok(())
            })
        })
    }
}
