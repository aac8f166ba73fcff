//! Transposes a matmul's stationary operand on Vector, two elements to a word, with no pass through PSUM.
//!
//! Vector transposes each block of 32 x 32 words in its place, and 16 plain transfers then take the blocks to their own
//! quarters of the partitions. That keeps every bit, and costs Vector half a cycle an element.
//!
//! The two halves of a word stay together, so each partition gets a *pair* of neighbouring terms of the sum. The other
//! operand is loaded that way too. Each two strips of terms are then two matmuls: of the even terms, and of the odd.

use floe_isa::{DmaCopy, Matmul, Space, StreamTranspose};
use floe_walrus::model::Access;
use itertools::iproduct;
use num_integer::Integer;

use super::scope::{Grain, Step};
use super::tile::{Lanes, Simplified, Tile, on_chip, strided};
use super::value::Key;
use super::words::in_words;
use super::{Emitter, Result};
use crate::heuristics::{PIECE_ELEMENTS, SHORTEST_EXCHANGED_RUN};
use crate::kernel::{Axis, Expr, Linear, Node, NodeId, Source};
use crate::reason::Infeasible;

/// The side of a block, in words.
const SIDE: i64 = StreamTranspose::<()>::SIDE as i64;
/// A block is a quarter of the partitions high.
const QUARTERS: i64 = 4;
/// The free dimensions that a load walks besides those of the pairs.
const MOST_DIMENSIONS: usize = 2;

impl Emitter<'_> {
    /// The stationary and the moving factor, if the current spans of their product go in pairs along `depth`.
    pub fn paired_factors(&self, factors: [Option<NodeId>; 2], depth: Axis) -> Option<[NodeId; 2]> {
        let (lanes, factors) = (self.lanes.filter(|_| self.plan.vector_transposes)?, [factors[0]?, factors[1]?]);
        let (group, extent) = (2 * self.partitions(), self.graph.extent(depth));
        let is_loaded = self.is_plain_load(factors[1]);
        let suits = is_loaded
            && factors.iter().all(|&factor| self.graph[factor].dtype.bytes() == 2)
            && self.natural_lanes(factors[0], depth) == Some(lanes)
            && !self.facts.nodes[factors[1].index()].contiguous.contains(depth);
        let block = self.plan.block(depth);
        let is_in_groups =
            extent >= group && (block >= extent || block % group == 0) && self.span(depth).start.is_multiple_of(group);
        let is_in_blocks =
            extent % (2 * SIDE) == 0 && self.len(depth) % (2 * SIDE) == 0 && self.graph.extent(lanes) % SIDE == 0;
        (suits && is_in_groups && is_in_blocks).then_some(factors)
    }

    /// Cuts a row that stays on the chip, so that the matmuls begin, and its room is free, before all is transposed.
    /// The chunks are the pieces in which the row was computed.
    pub fn chunks_of_pairs(&self, depth: Axis) -> Step {
        Step { axis: depth, len: PIECE_ELEMENTS, grain: Grain::Batch }
    }

    /// Adds to `dst` the products of up to two strips of terms. On the `first` visit it holds nothing yet.
    pub fn product_of_pairs(&mut self, dst: &Tile, factors: [NodeId; 2], depth: Axis, first: bool) -> Result<()> {
        let lanes = self.lanes.expect("a stationary factor has the lanes");
        let homes = factors.map(|factor| self.home_of_factor(factor, depth));
        let stationary = self.once(Key::Pairs(factors[0], depth), homes[0], |emitter| {
            emitter.transposed_in_pairs(factors[0], lanes, depth)
        })?;
        let moving = self.once(Key::Pairs(factors[1], depth), homes[1], |emitter| {
            emitter.on_behalf_of(factors[1], |emitter| {
                emitter.with_lanes(depth, |it| it.loaded_in_pairs(factors[1], depth))
            })
        })?;
        let (frame, rows) = (self.frame(dst), self.len(depth) / 2);
        let quarter = self.function[stationary.buffer].shape[1] as i64 / QUARTERS;
        let quarters = [(quarter, frame.rows / SIDE), (2, SIDE)];
        let odd = moving.lanes.as_ref().map_or(0, |lanes| lanes.fold);
        for half in 0..2 {
            let matmul = Matmul::new(
                self.access(dst, &frame),
                on_chip(&stationary, &self.offset(&stationary).plus(half), rows, quarters),
                on_chip(&moving, &self.offset(&moving).plus(half * odd), rows, self.dimensions(&moving, &frame.free)),
            );
            self.push(Matmul { accumulate: !first || half > 0, ..matmul });
        }
        Ok(())
    }

    /// A tile with two folds for each two strips of `depth`, the first of their even steps and the second of the odd.
    fn loaded_in_pairs(&mut self, load: NodeId, depth: Axis) -> Result<Tile> {
        let Expr::Load(Source::Tensor(tensor), address) = self.expr(load) else { unreachable!("it was matched") };
        let (dtype, side, across) = (self.graph[load].dtype, self.partitions(), address.linear.coefficient(depth));
        let footprint = self.footprint_of_load(address, dtype);
        if footprint.dimensions.len() > MOST_DIMENSIONS || !self.span(depth).start.is_multiple_of(2 * side) {
            return Err(Infeasible::NotInPairs);
        }
        let (len, fold, strides) = (self.len(depth), footprint.length, footprint.strides.clone());
        let tile = Tile {
            base: self.at_start(&strides).plus(self.reach_below(&strides)).scaled(-1),
            strides,
            lanes: Some(Lanes { axis: depth, first: self.span(depth).start.clone(), fold }),
            ..Tile::fixed(
                self.new_buffer(Space::Sbuf, dtype, side, 2 * Integer::div_ceil(&len, &(2 * side)) * fold),
                dtype,
            )
        };
        let groups = self.strips_of_a_transfer(2 * fold * dtype.bytes() as i64);
        self.each(&[self.piece(depth, groups * 2 * side)], &mut |emitter| {
            let whole = Integer::prev_multiple_of(&emitter.len(depth), &(2 * side)).max(2 * side);
            emitter.each(&[emitter.piece(depth, whole)], &mut |emitter| {
                let (rows, groups) = ((emitter.len(depth) / 2).min(side), (emitter.len(depth) / (2 * side)).max(1));
                let below = emitter.reach_below(&address.linear.clone().without(depth));
                let pairs = [(2 * across, rows), (2 * side * across, groups), (across, 2)];
                let walk = pairs.into_iter().chain(footprint.dimensions.iter().copied());
                let read = strided(
                    emitter.operand_buffer(*tensor),
                    dtype,
                    &emitter.at_start(&address.linear).plus(below),
                    walk,
                );
                let start = emitter.offset(&tile).plus(emitter.reach_below(&tile.strides));
                emitter.push(DmaCopy::new(on_chip(&tile, &start, rows, [(1, 2 * groups * fold)]), read.simplified()));
                Ok(())
            })
        })?;
        Ok(tile)
    }

    /// `node` with pairs of `to` along the partitions. Each quarter of the tile has a block of 32 steps of `from` for
    /// each of its strips, each two strips of `to` and each point of the other axes. So each transfer fills one run.
    fn transposed_in_pairs(&mut self, node: NodeId, from: Axis, to: Axis) -> Result<Tile> {
        let (side, dtype) = (self.partitions(), self.graph[node].dtype);
        if self.len(to) % (2 * SIDE) != 0 || !self.span(to).start.is_multiple_of(2 * side) {
            return Err(Infeasible::NotInPairs);
        }
        let (mut strides, mut group) = (Linear::default(), 2 * SIDE);
        for &axis in self.free_axes(self.graph[node].axes.without(to)).iter().rev() {
            strides = strides.plus_term(axis, group);
            group *= self.len(axis);
        }
        let used = Integer::div_ceil(&self.len(to), &(2 * side)) * group;
        let strip = Integer::next_multiple_of(&used, &side);
        let quarter = Integer::div_ceil(&self.len(from), &side) * strip;
        let strides = strides.plus_term(from, strip / side);
        let dst = Tile {
            base: self.at_start(&strides).scaled(-1),
            strides,
            lanes: Some(Lanes { axis: to, first: self.span(to).start.clone(), fold: group / 2 }),
            ..Tile::fixed(self.new_buffer(Space::Sbuf, dtype, side, QUARTERS * quarter), dtype)
        };

        // Strips go together until the transfers have long runs, if nothing lies between them.
        let has_gaps = used < strip || self.len(to) % (2 * side) != 0;
        let together = if has_gaps { 1 } else { Integer::div_ceil(&SHORTEST_EXCHANGED_RUN, &strip) };
        self.each(&[Step { axis: from, len: together * side, grain: Grain::Batch }], &mut |emitter| {
            emitter.in_even_strips(from, &mut |emitter| {
                let strips = Integer::div_ceil(&emitter.len(from), &side);
                let blocks =
                    emitter.new_buffer(Space::Sbuf, dtype, emitter.len(from).min(side), QUARTERS * strips * strip);
                let blocks = Tile {
                    base: emitter.span(from).start.scaled(-strip / side),
                    strides: Linear::default().plus_term(from, strip / side),
                    ..Tile::fixed(blocks, dtype)
                };
                emitter.each(&[Step { axis: from, len: side, grain: Grain::Batch }], &mut |emitter| {
                    let source = emitter.rows_along(node, to)?;
                    emitter.transpose_blocks(&source, &blocks, to)
                })?;
                emitter.exchange_quarters(&blocks, &dst, [from, to], |groups| (strips - 1) * strip + groups * group);
                Ok(())
            })
        })?;
        Ok(dst)
    }

    /// `node` in SBUF. If it is computed here, it is dense along `axis`.
    fn rows_along(&mut self, node: NodeId, axis: Axis) -> Result<Tile> {
        let Node { expr, dtype, axes, .. } = &self.graph[node];
        if matches!(expr, Expr::Load(..)) {
            return self.tile(node);
        }
        let mut order = self.free_axes(axes.without(axis));
        order.push(axis);
        let dst = self.allocate_in_order(Space::Sbuf, *dtype, *axes, &order);
        self.fill(node, &dst).map(|()| dst)
    }

    /// Transposes each block of one strip of `source`. Those that go to one quarter of the partitions land together.
    fn transpose_blocks(&mut self, source: &Tile, blocks: &Tile, to: Axis) -> Result<()> {
        let (group, rows) = (2 * self.partitions(), self.rows(source));
        let quarter = self.function[blocks.buffer].shape[1] as i64 / QUARTERS;
        let others = source.axes().without(to);
        let (step, planes) = (source.strides.coefficient(to), self.row_length(others));
        let (whole, rest) = self.len(to).div_rem(&group);
        for (skipped, groups, len) in
            [(0, whole, group), (whole, 1, rest)].into_iter().filter(|part| part.1 * part.2 > 0)
        {
            let across = self.free_axes(others);
            let walk =
                [(group * step, groups)].into_iter().chain(self.dimensions(source, &across)).chain([(step, len)]);
            let read = on_chip(source, &self.offset(source).plus(skipped * group * step), rows, walk);
            let walk = [(2 * SIDE, groups * planes), (quarter, len / (2 * SIDE)), (1, 2 * SIDE)];
            let written = on_chip(blocks, &self.offset(blocks).plus(skipped * planes * 2 * SIDE), rows, walk);
            let [Some(written), Some(read)] = [&written, &read].map(in_words) else {
                return Err(Infeasible::NotInPairs);
            };
            self.push(StreamTranspose::new(written, read));
        }
        Ok(())
    }

    /// Copies quarter `j` of the rows in quarter `i` of the partitions to quarter `i` of those in quarter `j`. `length`
    /// gives the elements of a quarter that so many groups of two strips take.
    fn exchange_quarters(&mut self, src: &Tile, dst: &Tile, [from, to]: [Axis; 2], length: impl Fn(i64) -> i64) {
        let side = self.partitions();
        for (i, j) in iproduct!(0..self.len(from).min(side) / SIDE, 0..QUARTERS) {
            // The last group may reach only the first quarters.
            let groups = Integer::div_ceil(&(self.len(to) - j * 2 * SIDE), &(2 * side));
            let part = |tile: &Tile, down: i64, along: i64| {
                let offset = self.offset(tile).plus(along * self.function[tile.buffer].shape[1] as i64 / QUARTERS);
                Access { partition: (down * SIDE) as u8, ..on_chip(tile, &offset, SIDE, [(1, length(groups))]) }
            };
            if groups > 0 {
                let copy = DmaCopy::new(part(dst, j, i), part(src, i, j));
                self.push(copy);
            }
        }
    }
}
