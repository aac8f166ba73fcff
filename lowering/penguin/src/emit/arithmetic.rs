//! One operator on values that are at hand. This is where operands are brought to the form that an instruction takes.

use floe_isa::{
    Activation, AluOp, Column, DType, Engine, Memset, Reciprocal, SelectReduce, Space, TensorCopy,
    TensorCopyPredicated, TensorScalar, TensorTensor,
};
use floe_walrus::model::Access;

use super::Emitter;
use super::tile::{Frame, Tile};
use super::value::{Value, immediate};
use crate::legalize::Native;

impl Emitter<'_> {
    pub fn operate(&mut self, operator: Native, operands: &[Value], dst: &Tile) {
        let frame = self.frame(dst);
        let result = self.access(dst, &frame);
        match (operator, operands) {
            (Native::Alu(op), [a, b]) => self.alu(op, a, b, dst),
            (Native::Simd(op), [a, b]) => {
                let [a, b] = [a, b].map(|side| self.sbuf_operand(side, &frame));
                self.push(TensorTensor::new(result, a, b, op).engine(Engine::GpSimd));
            }
            (Native::Simd(op), [x]) => {
                let data = self.sbuf_operand(x, &frame);
                self.push(TensorScalar::new(result, data, op, Column::float(0.0)).engine(Engine::GpSimd));
            }
            (Native::Activation(function), [x]) => {
                let data = self.operand(x, &frame);
                self.push(Activation::new(result, function, data));
            }
            (Native::Reciprocal, [x]) => {
                let data = self.operand(x, &frame);
                self.push(Reciprocal::new(result, data));
            }
            (Native::Cast, [x]) => self.copy(x, dst),
            (Native::View, [x]) => {
                let viewed = Tile { dtype: dst.dtype, ..self.as_tile(x.clone()) };
                self.copy(&Value::Tile(viewed), dst);
            }
            (Native::Select, [predicate, chosen, other]) => self.select(predicate, chosen, other, dst),
            _ => unreachable!("{operator:?} with {} operands", operands.len()),
        }
    }

    pub fn copy(&mut self, value: &Value, dst: &Tile) {
        let frame = self.frame(dst);
        match value {
            Value::Constant(value, _) => self.push(Memset::new(self.access(dst, &frame), immediate(*value, dst.dtype))),
            Value::Tile(src) => self.push(TensorCopy::new(self.access(dst, &frame), self.access(src, &frame))),
        }
    }

    pub fn in_sbuf(&mut self, tile: Tile) -> Tile {
        if tile.space == Space::Sbuf { tile } else { self.converted(&tile, tile.dtype) }
    }

    fn converted(&mut self, tile: &Tile, dtype: DType) -> Tile {
        let copy = self.allocate(Space::Sbuf, dtype, tile.axes());
        self.copy(&tile.into(), &copy);
        copy
    }

    pub fn operand(&mut self, value: &Value, frame: &Frame) -> Access {
        let tile = self.as_tile(value.clone());
        self.access(&tile, frame)
    }

    pub fn sbuf_operand(&mut self, value: &Value, frame: &Frame) -> Access {
        let tile = self.as_tile(value.clone());
        let tile = self.in_sbuf(tile);
        self.access(&tile, frame)
    }

    /// Two whole operands, of which at most one may be in PSUM.
    pub fn operand_pair(&mut self, a: &Value, b: &Value, frame: &Frame) -> [Access; 2] {
        let a_is_in_psum = matches!(a, Value::Tile(tile) if tile.space == Space::Psum);
        [self.operand(a, frame), if a_is_in_psum { self.sbuf_operand(b, frame) } else { self.operand(b, frame) }]
    }

    /// `value`, which is the same along each row, as the column that `op` takes.
    pub fn column(&mut self, op: AluOp, value: &Value, frame: &Frame) -> Column<Access> {
        let tile = match value {
            // The ALU extends a narrow tile with zeros, and a shift would bring down any ones above a constant.
            Value::Constant(value, dtype) if op.is_bitwise() && dtype.bytes() < 4 => {
                return Column::integer(*value as i64 & ((1 << (8 * dtype.bytes())) - 1));
            }
            Value::Constant(value, _) if op.is_bitwise() => return Column::integer(*value as i64),
            Value::Constant(value, _) => return Column::float(*value as f32),
            Value::Tile(tile) if op.is_bitwise() || (tile.dtype, tile.space) == (DType::F32, Space::Sbuf) => {
                tile.clone()
            }
            Value::Tile(tile) => self.converted(tile, DType::F32),
        };
        Column::Tile(self.column_access(&tile, frame.rows))
    }

    pub fn alu(&mut self, op: AluOp, a: &Value, b: &Value, dst: &Tile) {
        let frame = self.frame(dst);
        let result = self.access(dst, &frame);
        let is_column = |value: &Value| match value {
            Value::Constant(..) => true,
            Value::Tile(tile) => !frame.free.is_empty() && frame.free.iter().all(|&axis| !tile.axes().contains(axis)),
        };
        if is_column(a) || is_column(b) {
            let is_reversed = !is_column(b);
            let (data, column) = if is_reversed { (b, a) } else { (a, b) };
            let data = self.operand(data, &frame);
            let column = self.column(op, column, &frame);
            self.push(TensorScalar::new(result, data, op, column).reverse0(is_reversed && !commutes(op)));
        } else {
            let [a, b] = self.operand_pair(a, b, &frame);
            self.push(TensorTensor::new(result, a, b, op));
        }
    }

    fn select(&mut self, predicate: &Value, chosen: &Value, other: &Value, dst: &Tile) {
        let frame = self.frame(dst);
        let result = self.access(dst, &frame);
        let is_reversed = matches!(chosen, Value::Constant(..));
        let (chosen, other) = if is_reversed { (other, chosen) } else { (chosen, other) };
        let predicate = self.operand(predicate, &frame);
        let source = match chosen {
            Value::Constant(value, _) => Column::Constant(immediate(*value, dst.dtype)),
            Value::Tile(tile) => Column::Tile(self.access(tile, &frame)),
        };
        match (source, other) {
            (Column::Tile(tile), Value::Constant(value, _)) if dst.dtype.is_float() && dst.dtype != DType::TF32 => {
                self.push(
                    SelectReduce::new(result, predicate, tile, Column::float(*value as f32)).reverse_pred(is_reversed),
                );
            }
            (source, _) => {
                self.copy(other, dst);
                self.push(TensorCopyPredicated::new(result, source, predicate).reverse_pred(is_reversed));
            }
        }
    }
}

pub fn commutes(op: AluOp) -> bool {
    use AluOp::*;
    !matches!(op, Subtract | Power | LeftShift | RightShift | Greater | GreaterEqual | Less | LessEqual)
}
