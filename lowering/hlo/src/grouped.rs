//! A matmul in which each run of rows has a matrix of its own, as the tokens of one expert do.
//!
//! The runs are cut into tiles of one size, so that a tile has one matrix. How many tiles there are depends on data, so
//! the code has as many as there can be. Its time is then the same for any routing, and a profile needs no data.

use floe_hlo::{
    Direction::{Le, Lt},
    DotSide,
};
use floe_mlir::Type;

use crate::tensor::{Combiner, Tensor};

/// A tile of fewer rows than this takes as long to fetch its matrix as one of this many takes to multiply.
const ROWS_PER_FETCH: f64 = 340.0;
/// What gathering a row and putting it back costs, as a share of multiplying it.
const GATHER_SHARE: f64 = 0.15;
const TILE_ROWS: [i64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 384];
/// Positions are computed in `f32`, which is exact only so far.
const MOST_ROWS: i64 = 1 << 22;

pub struct Grouped<'c> {
    /// Of the shape [rows, depth].
    pub rows: Tensor<'c>,
    /// Of the shape [groups, depth, columns].
    pub matrices: Tensor<'c>,
    tile: i64,
}

impl<'c> Grouped<'c> {
    /// `None` if multiplying every row by every matrix is as quick.
    pub fn new(rows: Tensor<'c>, matrices: Tensor<'c>) -> Option<Self> {
        let (count, groups) = (rows.size(0), matrices.size(0));
        if !(1..=MOST_ROWS).contains(&count) || groups > MOST_ROWS / 512 || matrices.ty().element_count() == 0 {
            return None;
        }
        let cost = |tiles: i64, tile: i64| tiles as f64 * ROWS_PER_FETCH.max(tile as f64);
        let tiled = |tile: i64| {
            let tiles = most_tiles(count, groups, tile);
            cost(tiles, tile) + GATHER_SHARE * (tiles * tile) as f64
        };
        let tile = TILE_ROWS.into_iter().min_by(|&a, &b| tiled(a).total_cmp(&tiled(b)))?;
        (tiled(tile) < cost(groups, count)).then_some(Self { rows, matrices, tile })
    }

    /// `ends` has the row at which each group ends, and must not fall. Rows after the last group give zeros.
    pub fn product(&self, ends: Tensor<'c>, element: Type<'c>) -> Tensor<'c> {
        let (count, groups, word) = (self.rows.size(0), self.matrices.size(0), ends.signed(32));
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
        let tiled_rows = self.rows.take(0, row.min(count - 1).convert(word), 0);
        let sides = [DotSide::new(3, vec![0], vec![2]), DotSide::new(3, vec![0], vec![1])];
        let products = tiled_rows.dot_general(self.matrices.take(0, group, 0), &sides, element);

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
fn before_each(ends: Tensor<'_>) -> Tensor<'_> {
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
