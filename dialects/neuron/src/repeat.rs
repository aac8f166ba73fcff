//! `neuron.repeat` as plain data.

use std::ops::Range;

use floe_executable::Step;
use floe_isa::Space;
use floe_mlir::{Attribute, Builder, Result, ensure};
use itertools::{Itertools, izip};

use crate::ops::RepeatOp;

/// Earlier instructions of a stream once more, on other tensors.
#[derive(Clone, Debug, PartialEq)]
pub struct Repeat {
    /// Positions in the stream.
    pub ops: Range<usize>,
    /// By rising address, and apart.
    moves: Vec<Move>,
}

/// What lies in some bytes of HBM is to be found elsewhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub bytes: u64,
    pub from: u64,
    pub to: u64,
}

impl Repeat {
    pub fn new(ops: Range<usize>, moves: impl IntoIterator<Item = Move>) -> Self {
        let moves = moves.into_iter().filter(|it| it.bytes > 0 && it.from != it.to);
        Self { ops, moves: moves.sorted_by_key(|it| it.from).collect() }
    }

    pub fn read(op: RepeatOp<'_>) -> Result<Self> {
        let lists = [op.sizes(), op.sources(), op.targets()];
        ensure!(lists.iter().map(Vec::len).all_equal(), op, "needs as many sources and targets as sizes");
        ensure!(lists.iter().flatten().all(|&number| number >= 0), op, "has a negative size or address");
        let [sizes, sources, targets] = lists.map(|list| list.into_iter().map(|number| number as u64));
        let moves = izip!(sizes, sources, targets).map(|(bytes, from, to)| Move { bytes, from, to });
        let repeat = Self::new(op.start() as usize..op.end() as usize, moves);
        let are_apart = repeat.moves.iter().tuple_windows().all(|(low, high)| low.from + low.bytes <= high.from);
        ensure!(are_apart, op, "moves some bytes twice");
        Ok(repeat)
    }

    pub fn write(&self, builder: Builder<'_>) {
        let context = builder.context();
        let list = |field: fn(&Move) -> u64| {
            Attribute::i64_array(context, &self.moves.iter().map(|it| field(it) as i64).collect_vec())
        };
        builder
            .op(RepeatOp::NAME)
            .attribute("start", Attribute::i64(context, self.ops.start as i64))
            .attribute("end", Attribute::i64(context, self.ops.end as i64))
            .attribute("sizes", list(|it| it.bytes))
            .attribute("sources", list(|it| it.from))
            .attribute("targets", list(|it| it.to))
            .build();
    }

    /// Where the highest bytes that it moves to end.
    pub fn reach(&self) -> u64 {
        self.moves.iter().map(|it| it.to + it.bytes).max().unwrap_or(0)
    }

    /// Turns a copy of one of its instructions into the repeat of it.
    pub fn relocate(&self, step: &mut Step) {
        step.instruction.for_each_operand_mut(|_, operand| {
            if operand.space == Space::Hbm
                && let Some(last) = self.moves[..self.moves.partition_point(|it| it.from <= operand.address)].last()
                && operand.address - last.from < last.bytes
            {
                operand.address = operand.address - last.from + last.to;
            }
        });
    }
}
