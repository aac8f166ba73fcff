//! Where a value is on the chip, and the operands that name a part of it.

use floe_isa::{DType, Pattern, Space, rules::PAIR_ALIGNMENT};
use floe_walrus::model::{Access, Buffer, BufferId, Offset, Statement};
use num_integer::div_ceil;

use super::Emitter;
use super::scope::Position;
use crate::kernel::{Axes, Axis, AxisSet, Linear};

/// A value over the spans that were current when it was made, and so over any narrower ones.
///
/// Along a partition, a point lies at `base + strides`. The lanes axis runs across the partitions. If it is longer
/// than they are many, it continues in a further *fold* of each.
#[derive(Clone, Debug)]
pub struct Tile {
    pub buffer: BufferId,
    pub space: Space,
    pub dtype: DType,
    pub base: Position,
    pub strides: Linear,
    /// Without one, every partition holds the same.
    pub lanes: Option<Lanes>,
}

#[derive(Clone, Debug)]
pub struct Lanes {
    pub axis: Axis,
    /// The step of the axis that the first partition of the first fold holds.
    pub first: Position,
    /// The elements in one fold of a partition.
    pub fold: i64,
}

impl Tile {
    /// The same buffer, at a place that no axis moves.
    pub fn fixed(buffer: BufferId, dtype: DType) -> Self {
        Self { buffer, space: Space::Sbuf, dtype, base: Position::default(), strides: Linear::default(), lanes: None }
    }

    pub fn axes(&self) -> AxisSet {
        self.lanes.iter().fold(self.strides.axes(), |axes, lanes| axes.with(lanes.axis))
    }
}

/// The shape of one instruction.
pub struct Frame {
    pub rows: i64,
    pub free: Axes,
}

impl Emitter<'_> {
    pub fn new_buffer(&mut self, space: Space, dtype: DType, rows: i64, elements: i64) -> BufferId {
        let buffer =
            self.function.add_buffer(Buffer::new(space, dtype, &[rows as u64, elements as u64], self.location));
        self.statements().push(Statement::Alloc(buffer));
        buffer
    }

    /// A tile for a value that varies along `axes`.
    pub fn allocate(&mut self, space: Space, dtype: DType, axes: AxisSet) -> Tile {
        self.allocate_in_order(space, dtype, axes, &self.free_axes(axes))
    }

    pub fn allocate_in_order(&mut self, space: Space, dtype: DType, axes: AxisSet, free: &[Axis]) -> Tile {
        let mut strides = Linear::default();
        let mut length = 1i64;
        for &axis in free.iter().rev() {
            strides = strides.plus_term(axis, length);
            length = length.saturating_mul(self.len(axis));
        }
        self.allocate_strided(space, dtype, axes, strides, length)
    }

    /// A tile with `length` elements in each fold, which `strides` address from the lowest that they reach.
    pub fn allocate_strided(
        &mut self,
        space: Space,
        dtype: DType,
        axes: AxisSet,
        strides: Linear,
        length: i64,
    ) -> Tile {
        let lanes = self.lanes.filter(|&axis| axes.contains(axis));
        let (rows, folds) = match lanes {
            Some(axis) => (self.len(axis).min(self.partitions()), div_ceil(self.len(axis), self.partitions())),
            None => (self.width(), 1),
        };
        let length = if folds > 1 { self.padded_for_pairs(dtype, length) } else { length };
        Tile {
            buffer: self.new_buffer(space, dtype, rows, length.saturating_mul(folds)),
            space,
            dtype,
            base: self.at_start(&strides).plus(self.reach_below(&strides)).scaled(-1),
            strides,
            lanes: lanes.map(|axis| Lanes { axis, first: self.span(axis).start.clone(), fold: length }),
        }
    }

    /// The room for `length` elements, such that a `double_row` matmul can take two folds of it at once.
    pub fn padded_for_pairs(&self, dtype: DType, length: i64) -> i64 {
        let may_pair = self.target.features.double_row && dtype.is_float() && dtype.bytes() == 1;
        if may_pair { div_ceil(length, PAIR_ALIGNMENT).saturating_mul(PAIR_ALIGNMENT) } else { length }
    }

    /// How far `strides` reach below where the spans start: zero, or a negative number.
    pub fn reach_below(&self, strides: &Linear) -> i64 {
        strides.terms().iter().map(|&(axis, stride)| (stride * (self.len(axis) - 1)).min(0)).sum()
    }

    /// The most partitions that any strip uses.
    pub fn width(&self) -> i64 {
        self.lanes.map_or(1, |axis| self.plan.block(axis).min(self.graph.extent(axis)).min(self.partitions()))
    }

    pub fn rows(&self, tile: &Tile) -> i64 {
        tile.lanes.as_ref().map_or(self.width(), |lanes| self.len(lanes.axis).min(self.partitions()))
    }

    pub fn frame(&self, dst: &Tile) -> Frame {
        Frame { rows: self.rows(dst), free: self.free_axes(dst.strides.axes()) }
    }

    /// Where in its partition `tile` holds the start of every span.
    pub fn offset(&self, tile: &Tile) -> Position {
        let within_fold = self.at_start(&tile.strides).plus_scaled(&tile.base, 1);
        tile.lanes.iter().fold(within_fold, |offset, lanes| {
            let skipped = self.span(lanes.axis).start.clone().plus_scaled(&lanes.first, -1);
            if !skipped.is_multiple_of(self.partitions()) {
                self.reads_within_a_strip.set(true);
                return offset;
            }
            offset.plus_scaled(&skipped.divided(self.partitions()), lanes.fold)
        })
    }

    /// The stride and the count of each of `axes`. A tile repeats along an axis that it lacks.
    pub fn dimensions(&self, tile: &Tile, axes: &[Axis]) -> impl Iterator<Item = (i64, i64)> {
        axes.iter().map(|&axis| (tile.strides.coefficient(axis), self.len(axis)))
    }

    pub fn access(&self, tile: &Tile, frame: &Frame) -> Access {
        on_chip(tile, &self.offset(tile), frame.rows, self.dimensions(tile, &frame.free))
    }

    /// One element of each partition.
    pub fn column_access(&self, tile: &Tile, rows: i64) -> Access {
        on_chip(tile, &self.offset(tile), rows, [])
    }
}

pub fn on_chip(tile: &Tile, offset: &Position, rows: i64, free: impl IntoIterator<Item = (i64, i64)>) -> Access {
    strided(tile.buffer, tile.dtype, offset, [(1, rows)].into_iter().chain(free)).simplified()
}

pub fn strided(
    buffer: BufferId,
    dtype: DType,
    offset: &Position,
    dimensions: impl IntoIterator<Item = (i64, i64)>,
) -> Access {
    let dimensions = dimensions.into_iter().map(|(stride, count)| (stride, u32::try_from(count).unwrap_or(u32::MAX)));
    let offset = Offset { constant: offset.constant, terms: offset.terms().iter().copied().collect() };
    Access::new(buffer, offset, Pattern::new(dtype, dimensions))
}

pub trait Simplified {
    /// The same walk in the fewest dimensions.
    fn simplified(self) -> Self;
}

impl Simplified for Access {
    fn simplified(self) -> Self {
        Self { pattern: self.pattern.simplified(), ..self }
    }
}
