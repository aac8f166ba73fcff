//! Keeps infinities and NaNs away from a Tensor engine that transposes by multiplying with an identity.
//!
//! There one of them would turn a whole row of the result into NaNs, and so spoil up to 127 other rows of a matmul. A
//! test and a branch would stop the engines from overlapping, so what is transposed is always made finite instead.

use floe_isa::{AluOp, Column, DType, Space, TensorScalar};
use floe_walrus::model::Access;
use num_integer::Integer;

use super::Emitter;
use super::scope::Position;
use super::tile::{Lanes, Tile, on_chip};
use super::value::Value;
use crate::kernel::{Axis, AxisSet, Expr, Linear, NodeId, Source};
use crate::legalize::Native;

/// The bits of a code are this plus the element's bits times a power of two. Its exponent is then 128 to 191.
const CODE_BIAS: f64 = (1 << 30) as f64;
/// The element's bits end below this one, and so begin within those that a tf32 keeps.
const CODE_TOP_BIT: u64 = 29;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    /// Nothing can spread.
    None,
    /// Each 16 bits of an element travel inside a finite tf32, its *code*. Making the codes takes one pass of Vector or
    /// Scalar. The copy out of PSUM turns them back, bit for bit.
    Codes,
    /// The top bit of each exponent is cleared, which leaves a softmax's weights as they are and makes a NaN finite.
    /// Vector does that a word at a time.
    ClearedExponents,
}

/// What one copy out of PSUM will hold, before it is transposed: the current spans of some planes of a tile.
pub struct Squares {
    pub tile: Tile,
    /// The axis that goes to the partitions.
    pub along: Axis,
    pub planes: i64,
    /// From one plane to the next.
    pub stride: i64,
}

impl Emitter<'_> {
    /// What it takes to transpose `node` while `lanes` lies along the partitions.
    pub fn guard_for(&self, node: NodeId, lanes: Axis) -> Guard {
        if self.target.features.exact_transpose || self.len(lanes) == 1 {
            return Guard::None;
        }
        let dtype = self.graph[node].dtype;
        let always_fits =
            |integer: DType| dtype.decode(dtype.encode(2f32.powi(8 * integer.bytes() as i32))).is_finite();
        let holds_weights = |local: NodeId| self.graph[self.expr(local).operands()[0]].fast_math.is_softmax_weight;
        match self.expr(node) {
            Expr::Apply(Native::Cast, x)
                if self.graph[x[0]].dtype.is_integer() && always_fits(self.graph[x[0]].dtype) =>
            {
                Guard::None
            }
            Expr::Load(Source::Local(local), _) if holds_weights(*local) => Guard::ClearedExponents,
            _ => Guard::Codes,
        }
    }

    /// `squares` as Tensor may take them. For [`Guard::Codes`] they must be one of the parts from [`as_bits`].
    pub fn guarded(&mut self, squares: Squares, guard: Guard) -> Squares {
        let Squares { tile, along, planes, stride } = &squares;
        let dtype = match guard {
            Guard::None => return squares,
            Guard::Codes => DType::TF32,
            Guard::ClearedExponents => tile.dtype,
        };
        let lanes = tile.lanes.as_ref().expect("what is transposed has lanes");
        let len = self.len(*along);
        let axes = AxisSet::of(&[lanes.axis, *along]);
        let finite = self.allocate_strided(Space::Sbuf, dtype, axes, Linear::variable(*along), planes * len);

        let rows = self.rows(tile);
        let folds = Integer::div_ceil(&self.len(lanes.axis), &self.partitions());
        let walk = [(lanes.fold, folds), (*stride, *planes), (tile.strides.coefficient(*along), len)];
        let read = on_chip(tile, &self.offset(tile), rows, walk);
        let written =
            |dtype| on_chip(&Tile { dtype, ..finite.clone() }, &Position::default(), rows, [(1, folds * planes * len)]);
        if guard == Guard::Codes {
            self.scale_and_shift(written(DType::I32), read, code_scale(tile.dtype), CODE_BIAS);
        } else {
            self.clear_top_exponent_bits(written(dtype), read);
        }
        Squares { tile: finite, stride: len, ..squares }
    }

    /// Writes to `bits` what `codes` stand for. Both are integers.
    pub fn decode(&mut self, bits: Access, codes: Access) {
        let scale = code_scale(bits.pattern.dtype).recip();
        self.scale_and_shift(bits, codes, scale, -CODE_BIAS * scale);
    }

    /// `data * scale + shift`. The shift is a column, so that Scalar can take the instruction.
    fn scale_and_shift(&mut self, dst: Access, data: Access, scale: f64, shift: f64) {
        let shift = self.as_tile(Value::Constant(shift, DType::F32));
        let shift = Column::Tile(self.column_access(&shift, dst.pattern.partitions().into()));
        let scaled = TensorScalar::new(dst, data, AluOp::Multiply, Column::float(scale as f32));
        self.push(scaled.op1(AluOp::Add).operand1(shift));
    }

    /// For floats of 16 or 32 bits.
    fn clear_top_exponent_bits(&mut self, dst: Access, data: Access) {
        let (unsigned, mask) =
            if data.pattern.dtype.bytes() == 2 { (DType::U16, 0x3fff) } else { (DType::U32, 0x3fff_ffff) };
        let [mut dst, mut data] = [dst, data];
        (dst.pattern.dtype, data.pattern.dtype) = (unsigned, unsigned);
        self.push(TensorScalar::new(dst, data, AluOp::BitwiseAnd, Column::integer(mask)));
    }
}

/// What the unsigned integers of `dtype` are multiplied by in their codes.
fn code_scale(dtype: DType) -> f64 {
    f64::from(1 << (CODE_TOP_BIT - 8 * dtype.bytes()))
}

/// `tile` as unsigned integers that a code can hold: the whole of each element, or else its two halves.
pub fn as_bits(tile: &Tile) -> Vec<Tile> {
    let dtype = if tile.dtype.bytes() == 1 { DType::U8 } else { DType::U16 };
    let parts = (tile.dtype.bytes() / dtype.bytes()) as i64;
    let lanes = tile.lanes.clone().map(|lanes| Lanes { fold: lanes.fold * parts, ..lanes });
    let part = |number| Tile {
        dtype,
        base: tile.base.scaled(parts).plus(number),
        strides: tile.strides.scaled(parts),
        lanes: lanes.clone(),
        ..*tile
    };
    (0..parts).map(part).collect()
}
