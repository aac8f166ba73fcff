//! A matmul in which each run of rows has a matrix of its own, as the tokens of one expert do.
//!
//! The runs are cut into tiles of one size, so that a tile has one matrix. How many tiles there are depends on data, so
//! the code has as many as there can be. Its time is then the same for any routing, and a profile needs no data.

use floe_hlo::{
    Direction::{Le, Lt},
    DotSide,
};
use floe_isa::DgeLevel;
use floe_mlir::{Op, Type};
use floe_module::{dge_levels_of, target_of};

use crate::tensor::{Combiner, Tensor};

const TILE_ROWS: [i64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 384];
/// Positions are computed in `f32`, which is exact only so far.
const MOST_ROWS: i64 = 1 << 22;
/// What the small kernels take that number the tiles.
const NUMBERING_NS: f64 = 30_000.0;
/// What masking an element takes, when every group has a copy of the rows.
const MASKING_NS: f64 = 0.014;

pub struct Grouped {
    tile: i64,
}

impl Grouped {
    /// For `op`, a product of `rows` with matrices of the shape [groups, depth, columns]. `None` if multiplying every
    /// row by every matrix is as quick.
    pub fn new(op: Op<'_>, rows: i64, [groups, depth, columns]: [i64; 3]) -> Option<Self> {
        let (target, levels) = (target_of(op).ok()?, dge_levels_of(op).ok()?);
        let can_gather = [DgeLevel::ScalarDynamicOffset, DgeLevel::VectorDynamicOffsets].map(|it| levels.contains(it));
        let is_in_range = (1..=MOST_ROWS).contains(&rows) && (1..=MOST_ROWS / 512).contains(&groups);
        if can_gather.contains(&false) || !is_in_range || depth == 0 || columns == 0 {
            return None;
        }

        // A tile takes the longer of fetching its matrix and multiplying by it. Its rows are fetched and put back.
        let (width, depth, columns) = (op.operand(1).ty().element().byte_width()? as f64, depth as f64, columns as f64);
        let moving_ns = |elements: f64| elements * width / target.peak_dma_bytes_per_ns();
        let product_ns = |rows: i64| {
            moving_ns(depth * columns).max(2.0 * rows as f64 * depth * columns / target.peak_flops_per_ns())
        };
        let tiled_ns = |tile: i64| {
            let gathering_ns = target.timing.dma.software_dge.busy_ns + moving_ns(tile as f64 * (depth + columns));
            NUMBERING_NS + most_tiles(rows, groups, tile) as f64 * (product_ns(tile) + gathering_ns)
        };
        let dense_ns = groups as f64 * (product_ns(rows) + MASKING_NS * rows as f64 * depth);
        let tile = TILE_ROWS.into_iter().min_by(|&a, &b| tiled_ns(a).total_cmp(&tiled_ns(b)))?;
        (tiled_ns(tile) < dense_ns).then_some(Self { tile })
    }

    /// `ends` has the row at which each group ends, and must not fall. Rows after the last group give zeros.
    pub fn product<'c>(
        &self,
        rows: Tensor<'c>,
        matrices: Tensor<'c>,
        ends: Tensor<'c>,
        element: Type<'c>,
    ) -> Tensor<'c> {
        let (count, groups, word) = (rows.size(0), matrices.size(0), ends.signed(32));
        let tiles = most_tiles(count, groups, self.tile);
        let list = |length: i64| Tensor::iota(ends.builder(), Type::tensor(&[length], ends.f32()), 0);
        let ends = ends.convert(ends.f32()).min(count);
        let sizes = ends - before_each(ends);

        // A row's place among the tiles is its own, plus the padding of the groups that end before it.
        let own_tiles = ((sizes + (self.tile - 1)).convert(word) / self.tile).convert(ends.f32());
        let is_no_later = across(list(groups), groups).compare(Le, down(list(groups), groups));
        let tile_ends = sum_where(is_no_later, own_tiles);
        let padding = own_tiles * self.tile - sizes;

        let has_ended = across(tile_ends, tiles).compare(Le, down(list(tiles), groups));
        let group = sum_where(has_ended, padding.like(1.0)).min(groups - 1).convert(word);
        let first_row = list(tiles) * self.tile - sum_where(has_ended, padding);
        let row = down(first_row, self.tile) + across(list(self.tile), tiles);
        let tiled_rows = rows.take(0, row.min(count - 1).convert(word), 0);
        let sides = [DotSide::new(3, vec![0], vec![2]), DotSide::new(3, vec![0], vec![1])];
        let products = tiled_rows.dot_general(matrices.take(0, group, 0), &sides, element);

        let place = list(count) + sum_where(across(ends, count).compare(Le, down(list(count), groups)), padding);
        let found = products.reshape(&[tiles * self.tile, products.size(2)]).take(0, place.convert(word), 0);
        let is_in_a_group = list(count).compare(Lt, ends.slice(0, groups - 1..groups).expand(&[count]));
        down(is_in_a_group, found.size(1)).select(found, 0.0)
    }
}

/// Each group that has a row may end with a tile that holds only one.
fn most_tiles(rows: i64, groups: i64, tile: i64) -> i64 {
    (rows + groups.min(rows) * (tile - 1)) / tile
}

/// `ends` moved one place on, after a zero.
pub fn before_each(ends: Tensor<'_>) -> Tensor<'_> {
    Tensor::concatenate(&[ends.like(0.0).slice(0, 0..1), ends.slice(0, 0..ends.size(0) - 1)], 0)
}

/// A matrix with `list` in each of its `rows`.
fn across(list: Tensor<'_>, rows: i64) -> Tensor<'_> {
    list.broadcast(&[rows, list.size(0)], &[1])
}

/// A matrix with `list` in each of its `columns`.
fn down(list: Tensor<'_>, columns: i64) -> Tensor<'_> {
    list.broadcast(&[list.size(0), columns], &[0])
}

/// For each row of `chosen`, the sum of the `terms` that it chooses.
fn sum_where<'c>(chosen: Tensor<'c>, terms: Tensor<'c>) -> Tensor<'c> {
    chosen.select(across(terms, chosen.size(0)), 0.0).reduce(Combiner::Add, &[1])
}
