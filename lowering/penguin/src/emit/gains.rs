//! Applies a normalisation's gain and bias after its result is transposed for a matmul. Before, each is a whole operand
//! of an instruction of its own. After, they are the two columns of one, which has a fast mode and can go to Scalar.

use floe_isa::{AluOp, DType, TensorScalar};

use super::tile::Tile;
use super::value::PIECE_DIMENSIONS;
use super::{Emitter, Result};
use crate::heuristics::{PIECE_ELEMENTS, SHORTEST_SHARED_ROW};
use crate::kernel::{Axis, AxisSet, NodeId};
use crate::legalize::Native;

impl Emitter<'_> {
    /// As [`Self::transposed`]. Without fast modes the move saves nothing, and makes the matmul wait longer.
    pub fn transposed_with_gains(&mut self, node: NodeId, dtype: DType, from: Axis, to: Axis) -> Result<Tile> {
        let pays = self.target.features.vector_fast_modes && self.len(from) >= SHORTEST_SHARED_ROW.into();
        let Some((data, op, column)) = self.gain(node, dtype, to).filter(|_| pays) else {
            return self.transposed(node, dtype, from, to);
        };
        let first = self.gain(data, dtype, to).filter(|_| self.graph.may_stay_wide(data));
        let (data, stages) = match first {
            Some((inner, first, factor)) => (inner, vec![(first, factor), (op, column)]),
            None => (data, vec![(op, column)]),
        };
        let dst = self.transposed(data, dtype, from, to)?;
        self.with_lanes(to, |emitter| {
            let pieces = emitter.pieces(dst.axes(), PIECE_ELEMENTS, PIECE_DIMENSIONS);
            emitter.each_strip(&dst, &mut |emitter| {
                emitter.each(&pieces, &mut |emitter| emitter.on_behalf_of(node, |it| it.apply_gains(&stages, &dst)))
            })?;
            Ok(dst)
        })
    }

    /// If `node` multiplies or shifts something that only it uses by a vector along `axis`: that, the operator and the vector.
    fn gain(&self, node: NodeId, dtype: DType, axis: Axis) -> Option<(NodeId, AluOp, NodeId)> {
        let (Native::Alu(op @ (AluOp::Add | AluOp::Multiply)), &[a, b]) = self.graph.as_apply(node)? else {
            return None;
        };
        let (data, vector) = [(a, b), (b, a)].into_iter().find(|it| self.graph[it.1].axes == AxisSet::of(&[axis]))?;
        let is_alike = [node, data]
            .iter()
            .all(|&it| self.graph[it].dtype == dtype && self.graph[it].axes == self.graph[node].axes);
        let is_plain =
            !self.facts.nodes[vector.index()].reads_local && self.facts.nodes[vector.index()].contraction.is_none();
        (is_alike && is_plain && dtype.bytes() == 2 && self.has_one_use(data)).then_some((data, op, vector))
    }

    fn apply_gains(&mut self, stages: &[(AluOp, NodeId)], tile: &Tile) -> Result<()> {
        let frame = self.frame(tile);
        let mut columns = Vec::new();
        for &(op, vector) in stages {
            let value = self.widened(vector, &frame)?;
            columns.push((op, self.column(op, &value, &frame)));
        }
        let (op1, operand1) = columns.drain(1..).next().unzip();
        let (op0, operand0) = columns.remove(0);
        let data = self.access(tile, &frame);
        self.push(TensorScalar { op1, operand1, ..TensorScalar::new(data.clone(), data, op0, operand0) });
        Ok(())
    }
}
