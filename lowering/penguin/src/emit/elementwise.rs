//! Covers the graph's operators with instructions, several to one where an instruction has the stages for them.

use floe_isa::{
    Activation, ActivationFunction, AluOp, Column, DType, ScalarTensorTensor, Space, TensorScalar, TensorTensor,
};
use floe_walrus::model::Access;
use smallvec::{SmallVec, smallvec};

use super::arithmetic::commutes;
use super::scope::Grain;
use super::tile::{Frame, Tile};
use super::value::{Key, Value};
use super::{Emitter, Result};
use crate::heuristics::{PASSES_SAVED_BY_A_COLUMN, SHORTEST_TAP, START_UP_ELEMENTS};
use crate::kernel::{Axis, AxisSet, BOOL, Expr, Node, NodeId};
use crate::legalize::Native;

/// `data op column`, or the other way round. This is one stage of an instruction.
#[derive(Clone, Copy)]
pub struct Stage {
    data: NodeId,
    pub op: AluOp,
    column: NodeId,
    is_reversed: bool,
}

impl Emitter<'_> {
    /// Writes the current piece of `node` to `dst`, which may have another type.
    pub fn write(&mut self, node: NodeId, dst: &Tile) -> Result<()> {
        let is_computed = matches!(self.expr(node), Expr::Index(_))
            || self.graph.as_apply(node).is_some_and(|found| found.0 != Native::View);
        if is_computed
            && self.has_one_use(node)
            && (dst.dtype == self.graph[node].dtype || self.converts_its_result(node, dst.dtype))
        {
            return self.on_behalf_of(node, |emitter| emitter.compute(node, dst));
        }
        let value = self.value(node)?;
        self.copy(&value, dst);
        Ok(())
    }

    pub fn has_one_use(&self, node: NodeId) -> bool {
        self.facts.nodes[node.index()].uses == 1
    }

    /// Whether the instruction for `node` may round straight to the type `to`.
    fn converts_its_result(&self, node: NodeId, to: DType) -> bool {
        let goes_through_fp32 = match self.graph.as_apply(node) {
            Some((Native::Alu(op), _)) => !op.is_bitwise(),
            Some((Native::Activation(_) | Native::Reciprocal, _)) => true,
            _ => false,
        };
        let own = self.graph[node].dtype;
        let only_saturates = own == DType::I32 && to.is_integer() && to.bytes() < own.bytes();
        goes_through_fp32 && (own == BOOL || only_saturates || self.graph.may_stay_wide(node))
    }

    pub fn compute(&mut self, node: NodeId, dst: &Tile) -> Result<()> {
        let frame = self.frame(dst);
        let (operator, operands) = match self.expr(node) {
            Expr::Index(linear) => return self.positions(linear, dst),
            Expr::Apply(operator, operands) => (*operator, &operands[..]),
            _ => unreachable!("only operators and indices are computed"),
        };
        if let (Native::Select, &[predicate, kept, fill]) = (operator, operands)
            && (self.select_range([predicate, kept, fill], dst)? || self.select_zeros([predicate, kept, fill], dst)?)
        {
            return Ok(());
        }
        match (operator, operands) {
            (Native::Cast, &[x]) => self.write(x, dst),
            (Native::Mask, &[test, kept, fill]) => self.mask(test, kept, fill, dst),
            (Native::Choice, &[test, later, earlier]) => self.choose(test, later, earlier, dst),
            (Native::Activation(function), &[x]) => self.activation(function, x, dst, &frame),
            (Native::Alu(op), &[a, b]) => self.binary(node, op, [a, b], dst, &frame),
            _ => {
                let values = operands.iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>>>()?;
                self.operate(operator, &values, dst);
                Ok(())
            }
        }
    }

    /// The length of the innermost of `axes`, if each such row of `node` is worth instructions of its own. An operand
    /// that changes only from row to row is then a column, which costs a stage and not a slow instruction.
    pub fn row_with_own_columns(&self, node: NodeId, axes: AxisSet, summed: AxisSet) -> Option<i64> {
        let free = self.free_axes(axes);
        let (&row, &[.., outer]) = free.split_last()? else { return None };
        if self.len(row) < SHORTEST_TAP {
            return None;
        }
        let varies = |node: NodeId, axis: Axis| self.graph[node].axes.contains(axis);
        let (mut operators, mut saved_passes) = (SmallVec::<[NodeId; 16]>::new(), 0);
        let mut pending: SmallVec<[NodeId; 16]> = smallvec![node];
        while let Some(next) = pending.pop() {
            match self.graph.as_apply(next) {
                Some((operator, operands)) if varies(next, row) && !operators.contains(&next) => {
                    let has_column = operands.iter().any(|&it| varies(it, outer) && !varies(it, row));
                    saved_passes +=
                        PASSES_SAVED_BY_A_COLUMN * i64::from(has_column && matches!(operator, Native::Alu(_)));
                    operators.push(next);
                    pending.extend_from_slice(operands);
                }
                _ => {}
            }
        }
        // The last instruction can reduce one row as well.
        saved_passes += i64::from(saved_passes > 0 && summed.contains(row) && !summed.contains(outer));
        let instructions =
            operators.iter().filter(|&&it| self.graph.as_apply(it).is_some_and(|it| it.0 != Native::Cast));
        (saved_passes * self.len(row) > START_UP_ELEMENTS * instructions.count() as i64).then(|| self.len(row))
    }

    pub fn is_column(&self, node: NodeId, frame: &Frame) -> bool {
        let is_constant = self.graph.as_constant(node).is_some();
        is_constant || (!frame.free.is_empty() && frame.free.iter().all(|&axis| !self.graph[node].axes.contains(axis)))
    }

    fn stage(&self, node: NodeId, frame: &Frame) -> Option<Stage> {
        let (Native::Alu(op), &[a, b]) = self.graph.as_apply(node)? else { return None };
        match (self.is_column(a, frame), self.is_column(b, frame)) {
            (false, true) => Some(Stage { data: a, op, column: b, is_reversed: false }),
            (true, false) => Some(Stage { data: b, op, column: a, is_reversed: !commutes(op) }),
            _ => None,
        }
    }

    /// `node` as an early stage of the instruction that uses it.
    pub fn early_stage(&self, node: NodeId, frame: &Frame) -> Option<Stage> {
        let needs_no_rounding = self.graph[node].dtype.is_integer() || self.graph.may_stay_wide(node);
        // What repeats along the rows is cheaper to compute once.
        let is_whole = frame.free.iter().all(|&axis| self.graph[node].axes.contains(axis));
        if self.has_one_use(node) && needs_no_rounding && is_whole { self.stage(node, frame) } else { None }
    }

    /// The value of `node` for arithmetic, which need not wait for a copy that only rounds it.
    fn unrounded(&mut self, node: NodeId) -> Result<Value> {
        match self.graph.as_apply(node) {
            Some((Native::Cast, &[wide]))
                if self.has_one_use(node)
                    && self.graph.may_stay_wide(node)
                    && matches!(self.expr(wide), Expr::Reduce(_))
                    && self.graph[wide].dtype == DType::F32 =>
            {
                self.value(wide)
            }
            // Arithmetic reads a byte as the number that it is.
            Some((Native::Cast, &[byte]))
                if self.has_one_use(node)
                    && matches!(self.graph[byte].dtype, DType::I8 | DType::U8)
                    && matches!(self.graph[node].dtype, DType::BF16 | DType::F16 | DType::F32) =>
            {
                self.value(byte)
            }
            _ => self.value(node),
        }
    }

    /// As [`Self::unrounded`], but a narrow column is widened once, and not for each piece of its rows.
    pub fn widened(&mut self, node: NodeId, frame: &Frame) -> Result<Value> {
        let Node { expr, dtype, axes, .. } = &self.graph[node];
        match (expr, dtype, self.lanes) {
            (Expr::Load(..), DType::BF16 | DType::F16, Some(lanes))
                if *axes == AxisSet::of(&[lanes]) && self.is_column(node, frame) =>
            {
                let (key, home) = (Key::Operand(node, DType::F32, lanes), self.home(*axes, Grain::Block));
                self.once(key, home, |emitter| emitter.resident(node, DType::F32)).map(Value::Tile)
            }
            _ => self.unrounded(node),
        }
    }

    fn stage_column(&mut self, stage: Stage, frame: &Frame) -> Result<Column<Access>> {
        let value = self.widened(stage.column, frame)?;
        Ok(self.column(stage.op, &value, frame))
    }

    /// The instruction that writes `stage` to `result`, and has room for another.
    pub fn first_stage(&mut self, stage: Stage, result: Access, frame: &Frame) -> Result<TensorScalar<Access>> {
        let data = self.unrounded(stage.data)?;
        let data = self.operand(&data, frame);
        let column = self.stage_column(stage, frame)?;
        Ok(TensorScalar::new(result, data, stage.op, column).reverse0(stage.is_reversed))
    }

    fn activation(&mut self, function: ActivationFunction, mut x: NodeId, dst: &Tile, frame: &Frame) -> Result<()> {
        let [bias, scale] = [AluOp::Add, AluOp::Multiply]
            .map(|op| self.early_stage(x, frame).filter(|stage| stage.op == op).inspect(|stage| x = stage.data));
        let data = self.unrounded(x)?;
        let mut instruction = Activation::new(self.access(dst, frame), function, self.operand(&data, frame));
        instruction.scale = scale.map(|stage| self.stage_column(stage, frame)).transpose()?;
        instruction.bias = bias.map(|stage| self.stage_column(stage, frame)).transpose()?;
        instruction.bias = instruction.bias.map(|bias| self.as_bias(bias, frame));
        self.push(instruction);
        Ok(())
    }

    /// `column` in a form that Scalar can add.
    fn as_bias(&mut self, column: Column<Access>, frame: &Frame) -> Column<Access> {
        match column {
            Column::Constant(constant) if !self.target.features.flexible_bias => {
                let tile = self.as_tile(Value::Constant(constant.to_f32().into(), DType::F32));
                Column::Tile(self.column_access(&tile, frame.rows))
            }
            _ => column,
        }
    }

    fn binary(&mut self, node: NodeId, op: AluOp, [a, b]: [NodeId; 2], dst: &Tile, frame: &Frame) -> Result<()> {
        let early = |side| self.early_stage(side, frame).filter(|stage| stage.op.is_bitwise() == op.is_bitwise());
        let result = self.access(dst, frame);
        if let Some(last) = self.stage(node, frame) {
            if let Some(first) = early(last.data) {
                let instruction = self.first_stage(first, result, frame)?;
                let column = self.stage_column(last, frame)?;
                self.push(instruction.op1(op).operand1(column).reverse1(last.is_reversed));
                return Ok(());
            }
        } else if let Some((first, whole, is_reversed)) =
            early(a).map(|first| (first, b, false)).or(early(b).map(|first| (first, a, true)))
            && !op.is_bitwise()
            // Two stages fill an instruction of their own.
            && early(first.data).is_none()
        {
            let data = self.unrounded(first.data)?;
            let whole = self.unrounded(whole)?;
            let column = self.stage_column(first, frame)?;
            let [data, whole] = self.operand_pair(&data, &whole, frame);
            let instruction = ScalarTensorTensor::new(result, data, first.op, column, op, whole);
            let instruction = instruction.reverse0(first.is_reversed).reverse1(is_reversed && !commutes(op));
            let between = self.graph[if is_reversed { b } else { a }].dtype;
            self.push_or_split(instruction, between, dst, frame);
            return Ok(());
        }
        let (a, b) = (self.widened(a, frame)?, self.widened(b, frame)?);
        self.alu(op, &a, &b, dst);
        Ok(())
    }

    /// Two instructions are no slower than this one where the second reads both its operands in one cycle, and the
    /// first can then go to Scalar. They also hold the PSUM port for half as long. `between` is the first stage's type.
    fn push_or_split(&mut self, fused: ScalarTensorTensor<Access>, between: DType, dst: &Tile, frame: &Frame) {
        let is_linear = |op| matches!(op, AluOp::Add | AluOp::Multiply);
        let is_bf16 = [between, dst.dtype, fused.operand1.pattern.dtype] == [DType::BF16; 3];
        let is_quick = (is_bf16 && is_linear(fused.op1)) || self.target.features.vector_fast_modes;
        let holds_port = self.target.features.shared_psum_port && self.function[fused.data.buffer].space == Space::Psum;
        if !((is_quick || holds_port) && is_linear(fused.op0)) {
            return self.push(fused);
        }
        let between = self.allocate(Space::Sbuf, if is_bf16 { DType::BF16 } else { DType::F32 }, dst.axes());
        let between = self.access(&between, frame);
        let column = if fused.op0 == AluOp::Add { self.as_bias(fused.operand0, frame) } else { fused.operand0 };
        self.push(TensorScalar::new(between.clone(), fused.data, fused.op0, column));
        let [a, b] = if fused.reverse1 { [fused.operand1, between] } else { [between, fused.operand1] };
        self.push(TensorTensor::new(fused.dst, a, b, fused.op1));
    }
}
