//! Scans of floats by one operator. Vector carries the running value along each row, and a column carries it from one
//! piece of the row to the next.

use floe_isa::{AluOp, Column, DType, Space, TensorTensorScan};
use floe_walrus::model::{Function, LocId};
use itertools::Itertools;

use super::tile::Tile;
use super::value::{PIECE_ELEMENTS, Value};
use super::{Emitter, Facts, Purpose};
use crate::kernel::{Axes, AxisSet, Expr, Graph, Kernel, Linear, Nodes, Source, Store, TensorId};
use crate::plan::neighbours::MEETING_NS;
use crate::plan::{Machine, Plan, Shard, estimate};

pub struct Scan {
    pub op: AluOp,
    pub dtype: DType,
    /// The elements before the scanned dimension, along it, and after it.
    pub shape: [i64; 3],
    pub reverse: bool,
    pub location: LocId,
}

impl Scan {
    /// A function for each core with a part in it. They take the input and the result.
    pub fn emit(&self, machine: Machine) -> Vec<Function> {
        let (mut graph, target) = (Graph::new(self.location), machine.target);
        let [before, along, after] = self.shape.map(|extent| graph.new_axis(extent));
        let mut position = Linear::row_major(&[before, along, after], &graph.extents);
        if self.reverse {
            position = position.plus_term(along, -2 * self.shape[2]).plus((self.shape[1] - 1) * self.shape[2]);
        }
        let input = graph.add(Expr::Load(Source::Tensor(TensorId(0)), position.clone().into()), self.dtype);
        let store = Some(Store {
            address: position.into(),
            mask: None,
            combined: None,
            unique: true,
            size: self.shape.iter().product(),
            background: None,
        });
        let (lanes, other) = if self.shape[0] >= self.shape[2] { (before, after) } else { (after, before) };
        let axes = Axes::from_slice(&[other, lanes, along]);
        let mut blocks = vec![1; 3];
        (blocks[lanes.index()], blocks[along.index()]) = (target.partitions.into(), PIECE_ELEMENTS);
        let mut plan = Plan { lanes: Some(lanes), order: axes.clone(), blocks, ..Plan::default() };
        let facts =
            Facts::of_native(Kernel { graph, axes, results: Nodes::from_slice(&[input]), store }, vec![TensorId(0)]);

        let on_cores = |plan: &Plan| {
            let emitter = |core| Emitter::new(&facts, plan, core, target, Purpose::Run);
            plan.cores().map(|core| self.emit_rows(emitter(core))).collect_vec()
        };
        let halves = [lanes, other].into_iter().filter(|_| machine.cores > 1);
        let shards =
            halves.filter_map(|axis| Shard::even(&facts.kernel, axis, axis == lanes, target.partitions.into()));
        let ways = [None].into_iter().chain(shards.map(Some)).map(|shard| {
            plan.shard = shard;
            on_cores(&plan)
        });
        let ns = |way: &Vec<Function>| estimate(&way[0], target, way.len()).ns + MEETING_NS * way.len() as f64;
        ways.min_by(|a, b| ns(a).total_cmp(&ns(b))).expect("one core is a way")
    }

    fn emit_rows(&self, mut emitter: Emitter) -> Function {
        let (input, &[other, lanes, along]) = (emitter.facts.kernel.results[0], &emitter.facts.kernel.axes[..]) else {
            unreachable!("a scan has three axes")
        };
        let identity = Value::Constant(self.op.identity().expect("a fold has one").into(), DType::F32);
        let emitted = emitter.each(&emitter.blocks(&[other, lanes]), &mut |emitter| {
            let carry = emitter.allocate(Space::Sbuf, DType::F32, AxisSet::of(&[lanes]));
            emitter.copy(&identity, &carry);
            emitter.each(&emitter.blocks(&[along]), &mut |emitter| {
                let (data, running) =
                    (emitter.tile(input)?, emitter.allocate(Space::Sbuf, DType::F32, AxisSet::of(&[lanes, along])));
                let frame = emitter.frame(&running);
                let (data, neutral) = (emitter.access(&data, &frame), emitter.operand(&identity, &frame));
                let initial = Column::Tile(emitter.column_access(&carry, frame.rows));
                emitter.push(TensorTensorScan::new(
                    emitter.access(&running, &frame),
                    data,
                    neutral,
                    initial,
                    self.op,
                    self.op,
                ));
                let last = Tile { base: running.base.clone().plus(emitter.len(along) - 1), ..running.clone() };
                emitter.copy(&Value::Tile(last), &carry);
                emitter.store_with(
                    0,
                    |_, _| Ok(None),
                    |emitter, tile| {
                        emitter.copy(&Value::Tile(running), tile);
                        Ok(())
                    },
                )
            })
        });
        emitted.expect("any scan fits this plan");
        emitter.finish()
    }
}
