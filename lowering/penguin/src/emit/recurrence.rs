//! A local tensor that is a linear recurrence, as one `tensor_tensor_scan` for each row.

use floe_isa::{AluOp, DType, Space, TensorTensorScan};
use itertools::Itertools;

use super::tile::Tile;
use super::{Emitter, Infeasible, Result};
use crate::heuristics::PIECE_ELEMENTS;
use crate::kernel::{Axes, Axis, NodeId};

impl Emitter<'_> {
    /// The states of `local`, which runs along `own`, from its gains, its inputs and its first state.
    pub fn recurrence(&mut self, local: NodeId, own: &[Axis], [gain, input, start]: [NodeId; 3]) -> Result<Tile> {
        let &[along] = own else { return Err(Infeasible::RecurrenceInParts) };
        if self.len(along) > self.plan.block(along).min(PIECE_ELEMENTS) {
            return Err(Infeasible::RecurrenceInParts);
        }
        let around = self.graph[local].axes;
        let order: Axes = self.free_axes(around).into_iter().chain([along]).collect();
        let dst = self.allocate_in_order(Space::Sbuf, DType::F32, around, &order);
        let each_row = self.free_axes(around).into_iter().map(|axis| self.piece(axis, 1)).collect_vec();
        self.each_strip(&dst, &mut |emitter| {
            emitter.each(&each_row, &mut |emitter| {
                let (gains, inputs, start) = (emitter.value(gain)?, emitter.value(input)?, emitter.value(start)?);
                let frame = emitter.frame(&dst);
                let [gains, inputs] = emitter.operand_pair(&gains, &inputs, &frame);
                let start = emitter.column(AluOp::Add, &start, &frame);
                let states = emitter.access(&dst, &frame);
                emitter.push(TensorTensorScan::new(states, gains, inputs, start, AluOp::Multiply, AluOp::Add));
                Ok(())
            })
        })?;
        Ok(dst)
    }
}
