//! Scans of floats by one operator. Vector carries the running value along each row, and a column carries it from one
//! piece of the row to the next.
//!
//! One running sum would lose small terms once it has grown large. So each piece of a sum starts from zero, and what
//! came before it is added afterwards. That is kept in two columns: the earlier groups of pieces, and the current one.

use floe_isa::{AluOp, Column, DType, Space, TensorTensorScan};
use floe_walrus::model::{Access, Function, LocId};
use itertools::Itertools;

use super::scope::{Grain, Step};
use super::tile::Tile;
use super::value::Value;
use super::{Emitter, Facts, Purpose, Result};
use crate::heuristics::PIECE_ELEMENTS;
use crate::kernel::{Axes, Axis, AxisSet, Expr, Graph, Kernel, Linear, Nodes, Source, Store, TensorId};
use crate::plan::{Machine, Plan, Shard, estimate};

/// The terms of a sum that are added one after another.
const SUM_PIECE: i64 = 1024;

pub struct Scan {
    pub op: AluOp,
    pub dtype: DType,
    /// The elements before the scanned dimension, along it, and after it.
    pub shape: [i64; 3],
    pub reverse: bool,
    pub location: LocId,
}

impl Scan {
    /// A function for each core with a part in it. They take the input and the result. Work that passes from
    /// one core to two, or back, needs barriers, so it matters whether the input `is_divided`.
    pub fn emit(&self, machine: Machine, is_divided: bool) -> Vec<Function> {
        let mut graph = Graph::new(self.location);
        let target = machine.target;
        let [before, along, after] = self.shape.map(|extent| graph.new_axis(extent));
        let mut position = Linear::row_major(&[before, along, after], &graph.extents);
        if self.reverse {
            position = position.plus_term(along, -2 * self.shape[2]).plus((self.shape[1] - 1) * self.shape[2]);
        }
        let input = graph.add(Expr::Load(Source::Tensor(TensorId(0)), position.clone().into()), self.dtype);
        let store = Some(Store::plain(position, self.shape.iter().product()));
        let (lanes, other) = if self.shape[0] >= self.shape[2] { (before, after) } else { (after, before) };
        let axes = Axes::from_slice(&[other, lanes, along]);
        let mut blocks = vec![1; 3];
        blocks[lanes.index()] = target.partitions.into();
        blocks[along.index()] = if self.op == AluOp::Add { SUM_PIECE } else { PIECE_ELEMENTS };
        let mut plan = Plan { lanes: Some(lanes), order: axes.clone(), blocks, ..Plan::default() };
        let facts = Facts::of_native(Kernel::new(graph, axes, Nodes::from_slice(&[input]), store), vec![TensorId(0)]);

        // Emit it on one core, and on two along each axis that is not scanned, and take the quickest.
        let on_cores = |plan: &Plan| {
            let emitter = |core| Emitter::new(&facts, plan, core, target, Purpose::Run);
            plan.cores().map(|core| self.emit_rows(emitter(core))).collect_vec()
        };
        let halves = if machine.cores > 1 { vec![lanes, other] } else { Vec::new() };
        let shards = halves.into_iter().filter_map(|axis| Shard::even(&facts.kernel, axis, target.partitions.into()));
        let ways = [None].into_iter().chain(shards.map(Some)).map(|shard| {
            plan.shard = shard;
            on_cores(&plan)
        });
        let ns = |way: &Vec<Function>| {
            let changes_cores = is_divided != (way.len() > 1);
            estimate(&way[0], target, way.len()).ns + if changes_cores { target.stalls.core_barrier_ns } else { 0.0 }
        };
        ways.min_by(|a, b| ns(a).total_cmp(&ns(b))).expect("one core is a way")
    }

    fn emit_rows(&self, mut emitter: Emitter) -> Function {
        let &[other, lanes, along] = &emitter.facts.kernel.axes[..] else { unreachable!("a scan has three axes") };
        let emitted = emitter.each(&emitter.blocks(&[other, lanes]), &mut |emitter| {
            if self.op == AluOp::Add && emitter.len(along) > SUM_PIECE {
                emitter.blocked_sum(lanes, along)
            } else {
                emitter.chained_scan(self.op, lanes, along)
            }
        });
        emitted.expect("any scan fits this plan");
        emitter.finish()
    }
}

impl Emitter<'_> {
    fn chained_scan(&mut self, op: AluOp, lanes: Axis, along: Axis) -> Result<()> {
        let carry = self.new_carry(op, lanes);
        self.each(&self.blocks(&[along]), &mut |emitter| {
            let initial = Column::Tile(emitter.column_access(&carry, emitter.rows(&carry)));
            let (running, last) = emitter.scan_piece(op, initial, lanes, along)?;
            emitter.copy(&last, &carry);
            emitter.store_piece(|emitter, tile| emitter.copy(&running, tile))
        })
    }

    fn blocked_sum(&mut self, lanes: Axis, along: Axis) -> Result<()> {
        let pieces_per_group = (self.len(along) / SUM_PIECE + 1).isqrt();
        let groups = Step { axis: along, len: pieces_per_group * SUM_PIECE, grain: Grain::Block };
        let earlier_groups = self.new_carry(AluOp::Add, lanes);
        self.each(&[groups], &mut |emitter| {
            let group = emitter.new_carry(AluOp::Add, lanes);
            emitter.each(&emitter.blocks(&[along]), &mut |emitter| {
                let (running, last) = emitter.scan_piece(AluOp::Add, Column::float(0.0), lanes, along)?;
                let before = emitter.allocate(Space::Sbuf, DType::F32, group.axes());
                emitter.alu(AluOp::Add, &(&earlier_groups).into(), &(&group).into(), &before);
                emitter.alu(AluOp::Add, &(&group).into(), &last, &group);
                emitter.store_piece(|emitter, tile| emitter.alu(AluOp::Add, &running, &Value::Tile(before), tile))
            })?;
            emitter.alu(AluOp::Add, &(&earlier_groups).into(), &(&group).into(), &earlier_groups);
            Ok(())
        })
    }

    /// A column that holds the identity of `op`.
    fn new_carry(&mut self, op: AluOp, lanes: Axis) -> Tile {
        let carry = self.allocate(Space::Sbuf, DType::F32, AxisSet::of(&[lanes]));
        self.copy(&identity(op), &carry);
        carry
    }

    /// The running results of the current piece of the input, and the last of them.
    fn scan_piece(&mut self, op: AluOp, initial: Column<Access>, lanes: Axis, along: Axis) -> Result<(Value, Value)> {
        let data = self.tile(self.facts.kernel.results[0])?;
        let running = self.allocate(Space::Sbuf, DType::F32, AxisSet::of(&[lanes, along]));
        let frame = self.frame(&running);
        let data = self.access(&data, &frame);
        let neutral = self.operand(&identity(op), &frame);
        self.push(TensorTensorScan::new(self.access(&running, &frame), data, neutral, initial, op, op));
        let last = Tile { base: running.base.clone().plus(self.len(along) - 1), ..running.clone() };
        Ok((Value::Tile(running), Value::Tile(last)))
    }

    fn store_piece(&mut self, fill: impl FnOnce(&mut Self, &Tile)) -> Result<()> {
        self.store_with(
            0,
            |_, _| Ok(None),
            |emitter, tile| {
                fill(emitter, tile);
                Ok(())
            },
        )
    }
}

fn identity(op: AluOp) -> Value {
    Value::Constant(op.identity().expect("a fold has one").into(), DType::F32)
}
