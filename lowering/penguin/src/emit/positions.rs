//! Values that follow from an element's position: indices, and masks.

use floe_isa::{AffineSelect, AluOp, DType, Immediate, Iota, Space};

use super::scope::Position;
use super::tile::{Frame, Tile, on_chip};
use super::value::{Key, Value};
use super::{Emitter, Result};
use crate::kernel::{BOOL, Expr, Linear, NodeId};
use crate::legalize::Native;

/// Up to here fp32 holds every integer.
pub const EXACT_IN_FP32: i64 = 1 << 24;

/// How an index changes over a tile.
struct Slopes {
    /// From one partition to the next.
    across: i64,
    /// For each free dimension.
    steps: Vec<i64>,
    counts: Vec<i64>,
}

impl Emitter<'_> {
    fn slopes(&self, linear: &Linear, frame: &Frame) -> Slopes {
        let across = self.lanes.map_or(0, |lanes| linear.coefficient(lanes));
        if frame.free.is_empty() {
            return Slopes { across, steps: vec![0], counts: vec![1] };
        }
        let (steps, counts) = frame.free.iter().map(|&axis| (linear.coefficient(axis), self.len(axis))).unzip();
        Slopes { across, steps, counts }
    }

    /// Writes `linear` to `dst`. An `iota`'s offset is a constant, so what the loops add comes from a table.
    pub fn positions(&mut self, linear: &Linear, dst: &Tile) -> Result<()> {
        let frame = self.frame(dst);
        let start = self.at_start(linear);
        let Slopes { across, steps, counts } = self.slopes(linear, &frame);
        self.push(Iota::new(self.access(dst, &frame), steps, counts).offset(start.constant).channel_multiplier(across));

        let (low, high) = self.bounds(linear);
        let is_small = low.abs() + high.abs() < EXACT_IN_FP32;
        let (add, dtype) =
            if is_small { (Native::Alu(AluOp::Add), DType::F32) } else { (Native::Simd(AluOp::Add), DType::I32) };
        for &(index, step) in start.terms() {
            let trips = self.scopes[index.0 as usize].trips;
            let table = self.once(Key::Multiples { step, trips, dtype }, 0, |emitter| {
                let table = Tile::fixed(emitter.new_buffer(Space::Sbuf, dtype, emitter.partitions(), trips), dtype);
                let all = on_chip(&table, &Position::default(), emitter.partitions(), [(1, trips)]);
                emitter.push(Iota::new(all, vec![step], vec![trips]));
                Ok(table)
            })?;
            self.operate(add, &[dst.into(), Value::Tile(Tile { base: Position::variable(index), ..table })], dst);
        }
        Ok(())
    }

    /// `kept` where the index `test` is not negative, and elsewhere the constant `fill`.
    pub fn mask(&mut self, test: NodeId, kept: NodeId, fill: NodeId, dst: &Tile) -> Result<()> {
        let Expr::Index(linear) = self.expr(test) else { unreachable!("a mask tests an index") };
        match (self.bounds(linear), self.at_start(linear).as_constant()) {
            ((0.., _), _) => return self.write(kept, dst),
            ((_, ..0), _) => return self.write(fill, dst),
            (_, Some(offset)) => {
                self.write(kept, dst)?;
                let frame = self.frame(dst);
                let fill = self.graph.as_constant(fill).expect("a mask fills with a constant");
                let tile = self.access(dst, &frame);
                let Slopes { across, steps, counts } = self.slopes(linear, &frame);
                let select = AffineSelect::new(tile.clone(), steps, counts, tile, Immediate::Float(fill as f32));
                self.push(select.cmp_op(AluOp::GreaterEqual).offset(offset).channel_multiplier(across));
            }
            (_, None) => return self.select_by_index(test, kept, fill, dst),
        }
        Ok(())
    }

    /// `earlier` up to the step of one axis at which the index `test` reaches zero, and `later` from there on.
    pub fn choose(&mut self, test: NodeId, later: NodeId, earlier: NodeId, dst: &Tile) -> Result<()> {
        let Expr::Index(linear) = self.expr(test) else { unreachable!("a choice tests an index") };
        let (axis, _) = linear.terms()[0];
        match (self.bounds(linear), self.at_start(linear).as_constant()) {
            ((0.., _), _) => self.write(later, dst),
            ((_, ..0), _) => self.write(earlier, dst),
            (_, Some(start)) if Some(axis) != self.lanes => {
                self.part(axis, 0, -start, |emitter| emitter.write(earlier, dst))?;
                self.part(axis, -start, self.len(axis) + start, |emitter| emitter.write(later, dst))
            }
            _ => self.select_by_index(test, later, earlier, dst),
        }
    }

    fn select_by_index(&mut self, test: NodeId, chosen: NodeId, other: NodeId, dst: &Tile) -> Result<()> {
        let index = self.value(test)?;
        let holds = self.allocate(Space::Sbuf, BOOL, self.graph[test].axes);
        self.alu(AluOp::GreaterEqual, &index, &Value::Constant(0.0, DType::F32), &holds);
        let operands = [Value::Tile(holds), self.value(chosen)?, self.value(other)?];
        self.operate(Native::Select, &operands, dst);
        Ok(())
    }
}
