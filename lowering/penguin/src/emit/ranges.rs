//! Masks that keep a range of each row, as `range_select`. It needs neither the indices nor a predicate in SBUF.

use floe_isa::{AluOp, DType, Immediate, RangeSelect};

use super::positions::EXACT_IN_FP32;
use super::tile::Tile;
use super::value::Value;
use super::{Emitter, Result};
use crate::kernel::{Axis, Expr, Linear, NodeId};
use crate::legalize::Native;

/// AWS documents this as the only value that the hardware fills with. In 16 bits it becomes minus infinity.
const FILL: f32 = f32::MIN;

/// `position op bound`, where `position` counts along a row and `bound` is the same all along it.
#[derive(Clone, Copy, PartialEq)]
struct Bound<'a> {
    position: &'a Linear,
    op: AluOp,
    bound: NodeId,
}

impl<'a> Emitter<'a> {
    /// Writes `kept` where `predicate` holds and `fill` elsewhere, if that is such a mask. Returns whether it was.
    pub fn select_range(&mut self, [predicate, kept, fill]: [NodeId; 3], dst: &Tile) -> Result<bool> {
        let frame = self.frame(dst);
        let dtype = dst.dtype;
        let is_fill =
            |value: f64| dtype.is_float() && dtype.bytes() > 1 && dtype.encode(value as f32) == dtype.encode(FILL);
        if !self.target.features.range_select || !self.graph.as_constant(fill).is_some_and(is_fill) {
            return Ok(false);
        }
        let &[along] = &frame.free[..] else { return Ok(false) };
        let Some([first, second]) = self.range(predicate, along) else { return Ok(false) };
        let kept = self.value(kept)?;
        let kept = self.operand(&kept, &frame);
        let low = self.bound_in_piece(first, dst)?;
        let high = if second == first { low.clone() } else { self.bound_in_piece(second, dst)? };
        let [bound0, bound1] = [low, high].map(|column| self.column_access(&column, frame.rows));
        let fill = Immediate::Float(FILL);
        self.push(RangeSelect::new(self.access(dst, &frame), kept, first.op, second.op, bound0, bound1, fill));
        Ok(true)
    }

    /// The bounds of a predicate that is one comparison, or the conjunction of two.
    fn range(&self, predicate: NodeId, along: Axis) -> Option<[Bound<'a>; 2]> {
        match self.graph.as_apply(predicate)? {
            (Native::Alu(AluOp::LogicalAnd | AluOp::BitwiseAnd), &[a, b]) => {
                Some([self.bound(a, along)?, self.bound(b, along)?])
            }
            _ => self.bound(predicate, along).map(|only| [only; 2]),
        }
    }

    fn bound(&self, comparison: NodeId, along: Axis) -> Option<Bound<'a>> {
        let (Native::Alu(op), &[a, b]) = self.graph.as_apply(comparison)? else { return None };
        if !op.is_comparison() || op == AluOp::NotEqual {
            return None;
        }
        [(a, op, b), (b, mirrored(op), a)].into_iter().find_map(|(index, op, bound)| {
            let Expr::Index(position) = self.expr(index) else { return None };
            let (low, high) = self.bounds(position);
            let is_exact = low >= 0 && high < EXACT_IN_FP32;
            let is_column = !self.graph[bound].axes.contains(along) && self.graph[bound].dtype.is_integer();
            if position.coefficient(along) == 1 && is_exact && is_column {
                Some(Bound { position, op, bound })
            } else {
                None
            }
        })
    }

    /// The instruction counts from 0 in every row, so the position at which the row starts is taken from the bound.
    fn bound_in_piece(&mut self, Bound { position, bound, .. }: Bound, dst: &Tile) -> Result<Tile> {
        let bound = self.value(bound)?;
        let column = self.allocate_column(dst);
        self.positions(position, &column)?;
        self.alu(AluOp::Subtract, &bound, &Value::from(&column), &column);
        Ok(column)
    }

    fn allocate_column(&mut self, like: &Tile) -> Tile {
        self.allocate(floe_isa::Space::Sbuf, DType::F32, like.axes() - like.strides.axes())
    }
}

/// The comparison that gives the same with its sides swapped.
fn mirrored(op: AluOp) -> AluOp {
    match op {
        AluOp::Less => AluOp::Greater,
        AluOp::LessEqual => AluOp::GreaterEqual,
        AluOp::Greater => AluOp::Less,
        AluOp::GreaterEqual => AluOp::LessEqual,
        symmetric => symmetric,
    }
}
