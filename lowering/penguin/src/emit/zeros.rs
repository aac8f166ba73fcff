//! Chooses between a value and zero by an `and` of words. A select takes two cycles an element, and has no fast mode.

use floe_isa::{AluOp, Column, DType, Space, TensorScalar, TensorTensor};

use super::tile::Tile;
use super::value::Value;
use super::words::in_words;
use super::{Emitter, Result};
use crate::heuristics::START_UP_ELEMENTS;
use crate::kernel::NodeId;

impl Emitter<'_> {
    /// Writes the select of `operands`, if one side is +0 and this is quicker. Says whether it did.
    pub fn select_zeros(&mut self, [predicate, chosen, other]: [NodeId; 3], dst: &Tile) -> Result<bool> {
        let is_zero = |side: NodeId| self.graph.as_constant(side).is_some_and(|value| value.to_bits() == 0);
        let (kept, to_mask) = match (is_zero(chosen), is_zero(other)) {
            // With -1 as the other operand, these make all ones of the predicate that keeps.
            (false, true) => (chosen, AluOp::Multiply),
            (true, false) => (other, AluOp::Add),
            _ => return Ok(false),
        };
        let frame = self.frame(dst);
        let is_by_rows = self.is_column(predicate, &frame);
        let comparison = self.early_stage(predicate, &frame).filter(|stage| stage.op.is_comparison());
        let gains = match dst.dtype.bytes() {
            _ if is_by_rows => true,
            2 => comparison.is_some() || self.target.features.vector_fast_modes,
            4 => self.target.features.vector_fast_modes,
            _ => false,
        };
        let is_long = self.row_length(dst.axes()) >= 2 * START_UP_ELEMENTS;
        let is_tile = self.graph.as_constant(kept).is_none() && self.graph.as_constant(predicate).is_none();
        if !gains || !is_long || !is_tile || self.graph[kept].dtype != dst.dtype {
            return Ok(false);
        }
        let kept = self.tile(kept)?;
        let [Some(written), Some(read)] = [dst, &kept].map(|tile| in_words(&self.access(tile, &frame))) else {
            return Ok(false);
        };

        let minus_one = Value::Constant(-1.0, DType::F32);
        if is_by_rows {
            let (predicate, mask) = (self.tile(predicate)?, self.graph[predicate].axes);
            let mask = self.allocate(Space::Sbuf, DType::I32, mask);
            self.alu(to_mask, &Value::Tile(predicate), &minus_one, &mask);
            let mask = self.column_access(&Tile { dtype: DType::U32, ..mask }, frame.rows);
            self.push(TensorScalar::new(written, read, AluOp::BitwiseAnd, Column::Tile(mask)));
            return Ok(true);
        }
        let mask = self.allocate(Space::Sbuf, if dst.dtype.bytes() == 2 { DType::I16 } else { DType::I32 }, dst.axes());
        let Some(words) = in_words(&self.access(&mask, &frame)) else { return Ok(false) };
        if let Some(stage) = comparison {
            let compare = self.first_stage(stage, self.access(&mask, &frame), &frame)?;
            self.push(compare.op1(to_mask).operand1(Column::float(-1.0)));
        } else {
            let predicate = self.value(predicate)?;
            self.alu(to_mask, &predicate, &minus_one, &mask);
        }
        self.push(TensorTensor::new(written, read, words, AluOp::BitwiseAnd));
        Ok(true)
    }
}
