//! Transposes a matmul's operand on the Tensor engine, through PSUM. The plan may leave a share of it to DMA, which is
//! slower but needs neither Vector nor Scalar.

use floe_isa::{DType, DmaTranspose, Space, TensorCopy, Transpose};
use num_integer::Integer;

use super::guard::{Guard, Squares, as_bits};
use super::scope::{Grain, Position, Step};
use super::tile::{Tile, on_chip, strided};
use super::value::Value;
use super::{Emitter, Result};
use crate::heuristics::{SQUARES_PER_COPY, SQUARES_PER_TRANSFER};
use crate::kernel::{Axis, AxisSet, Linear, NodeId};

/// The matrices that a tile holds side by side, one for each point of its other axes. Windows that overlap share them.
#[derive(Clone)]
struct Planes {
    /// Which plane a point lies in.
    index: Linear,
    count: i64,
    /// From one plane to the next, in the tile.
    stride: i64,
}

impl Emitter<'_> {
    /// `node` over the current spans, computed with the lanes `from`, and transposed to have the lanes `to`.
    pub fn transposed(&mut self, node: NodeId, dtype: DType, from: Axis, to: Axis) -> Result<Tile> {
        let guard = self.guard_for(node, from);
        if guard == Guard::Codes && dtype != self.graph[node].dtype {
            let narrow = self.transposed(node, self.graph[node].dtype, from, to)?;
            return self.with_lanes(to, |emitter| {
                let widened = emitter.allocate(Space::Sbuf, dtype, narrow.axes());
                emitter.copy_all(&Value::Tile(narrow), &widened).map(|()| widened)
            });
        }
        let axes = self.graph[node].axes;
        let depth = self.scopes.len() - 1;
        let side = self.partitions();
        let others = axes.without(from).without(to);
        let squares_per_strip =
            others.iter().map(|axis| self.len(axis)).fold(Integer::div_ceil(&self.len(to), &side), i64::saturating_mul);
        let batch = Step { axis: from, len: (SQUARES_PER_COPY / squares_per_strip).max(1) * side, grain: Grain::Batch };

        let mut result = None;
        self.with_lanes(from, |emitter| {
            emitter.each(&[batch], &mut |emitter| {
                let (source, planes) = emitter.in_planes(node, others, to)?;
                if result.is_none() {
                    let allocate = |emitter: &mut Self| {
                        // A fold stays a whole number of planes.
                        let plane = emitter.padded_for_pairs(dtype, emitter.len(from));
                        let strides = planes.index.scaled(plane).plus_term(from, 1);
                        Ok(emitter.allocate_strided(Space::Sbuf, dtype, axes, strides, planes.count * plane))
                    };
                    result = Some(emitter.with_lanes(to, |emitter| emitter.hoisted(depth, allocate))?);
                }
                let dst = result.as_ref().expect("it was just made");
                let by_dma = emitter.steps_for_dma(node, &source, dst, &planes, to);
                emitter.part(to, 0, by_dma, |emitter| emitter.transpose_by_dma(&source, &planes, dst, [from, to]))?;
                emitter.part(to, by_dma, emitter.len(to) - by_dma, |emitter| {
                    emitter.transpose_on_tensor(&source, &planes, dst, [from, to], guard)
                })
            })
        })?;
        Ok(result.expect("a span is never empty"))
    }

    /// How many steps of `to` are DMA's share. They are whole strips.
    fn steps_for_dma(&self, node: NodeId, source: &Tile, dst: &Tile, planes: &Planes, to: Axis) -> i64 {
        let is_plain = self.reach_below(&planes.index) == 0 && source.strides.coefficient(to) == 1;
        let keeps_type = source.dtype == dst.dtype && source.dtype.bytes() > 1;
        if !self.facts.nodes[node.index()].reads_local || !is_plain || !keeps_type {
            return 0;
        }
        let strips = self.len(to) / self.partitions();
        (strips * self.plan.dma_share + 50) / 100 * self.partitions()
    }

    fn transpose_by_dma(&mut self, source: &Tile, planes: &Planes, dst: &Tile, [from, to]: [Axis; 2]) -> Result<()> {
        let side = self.partitions();
        let fold = dst.lanes.as_ref().map_or(0, |lanes| lanes.fold);
        let folds_per_transfer = (SQUARES_PER_TRANSFER / planes.count).max(1);
        self.each(&[self.piece(to, folds_per_transfer * side), self.piece(from, side)], &mut |emitter| {
            let (rows, folds) = (emitter.len(from), emitter.len(to) / side);
            let across = (planes.count > 1).then_some((planes.stride, planes.count));
            let squares = [(1, rows), (side, folds)].into_iter().chain(across).chain([(1, side)]);
            let read = strided(source.buffer, source.dtype, &emitter.offset(source), squares);
            let written = on_chip(
                dst,
                &emitter.offset(dst),
                side,
                [(fold, folds), (fold / planes.count, planes.count), (1, rows)],
            );
            emitter.push(DmaTranspose::new(written, read));
            Ok(())
        })
    }

    fn transpose_on_tensor(
        &mut self,
        source: &Tile,
        planes: &Planes,
        dst: &Tile,
        [from, to]: [Axis; 2],
        guard: Guard,
    ) -> Result<()> {
        self.in_even_strips(from, &mut |emitter| {
            emitter.in_even_strips(to, &mut |emitter| {
                if guard != Guard::Codes {
                    return emitter.transpose_squares(source, planes, dst, [from, to], guard);
                }
                let parts = as_bits(source);
                let planes = Planes { stride: planes.stride * parts.len() as i64, ..planes.clone() };
                let mut pairs = parts.iter().zip(as_bits(dst));
                pairs.try_for_each(|(source, dst)| emitter.transpose_squares(source, &planes, &dst, [from, to], guard))
            })
        })
    }

    /// `node` in SBUF, and its planes. It is copied if its layout would leave unused planes between the used ones.
    fn in_planes(&mut self, node: NodeId, others: AxisSet, to: Axis) -> Result<(Tile, Planes)> {
        let mut source = self.resident(node, self.graph[node].dtype)?;
        if self.planes(&source, others).count > self.row_length(others) {
            let mut order = self.free_axes(others);
            order.push(to);
            let dense = self.allocate_in_order(Space::Sbuf, source.dtype, self.graph[node].axes, &order);
            self.copy_all(&(&source).into(), &dense)?;
            source = dense;
        }
        let planes = self.planes(&source, others);
        Ok((source, planes))
    }

    fn planes(&self, tile: &Tile, others: AxisSet) -> Planes {
        let varying = || self.free_axes(others).into_iter().map(|axis| (axis, tile.strides.coefficient(axis)));
        let stride = varying().fold(0, |stride: i64, term| stride.gcd(&term.1)).max(1);
        let index = varying().fold(Linear::default(), |index, (axis, own)| index.plus_term(axis, own / stride));
        let count = 1 + index.terms().iter().map(|&(axis, step)| step.abs() * (self.len(axis) - 1)).sum::<i64>();
        Planes { index, count, stride }
    }

    /// Visits the whole strips of `axis`, and then what is left over.
    pub fn in_even_strips(&mut self, axis: Axis, visit: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let whole = self.len(axis) - self.len(axis) % self.partitions();
        self.each(&[self.piece(axis, whole.max(self.partitions()))], visit)
    }

    /// Transposes the current spans. Each is one short strip, or whole strips.
    fn transpose_squares(
        &mut self,
        source: &Tile,
        planes: &Planes,
        dst: &Tile,
        [from, to]: [Axis; 2],
        guard: Guard,
    ) -> Result<()> {
        let side = self.partitions();
        let room = (SQUARES_PER_COPY / Integer::div_ceil(&self.len(from), &side)).max(1);
        // A copy walks two dimensions. The outer is the planes or else the folds of `dst`.
        let (planes_per_copy, folds_per_copy) = if planes.count > self.len(to) / side { (room, 1) } else { (1, room) };
        let in_psum = if self.target.features.exact_transpose { source.dtype } else { DType::F32 };
        // Tensor gives each byte 16 bits of PSUM.
        let step = if in_psum.bytes() == 1 { 2 } else { 1 };
        let below = self.reach_below(&planes.index);
        let plane_in_dst = dst.lanes.as_ref().map_or(0, |lanes| lanes.fold / planes.count);

        // Transposes the squares of `count` planes into PSUM, one instruction each, and copies them all out with one.
        let copy = |emitter: &mut Self, first_plane: Position, count: i64| {
            let columns = emitter.len(from);
            let rows = emitter.len(to).min(side);
            let folds = Integer::div_ceil(&emitter.len(to), &side);
            let slot = step * Integer::next_multiple_of(&columns, &side);
            let squares = Tile {
                space: Space::Psum,
                ..Tile::fixed(emitter.new_buffer(Space::Psum, in_psum, rows, count * folds * slot), in_psum)
            };
            let origins = [from, to].map(|axis| emitter.span(axis).start.clone());
            let base = source.base.clone().plus_scaled(&first_plane, planes.stride);
            let given =
                Squares { tile: Tile { base, ..source.clone() }, along: to, planes: count, stride: planes.stride };
            let Squares { tile: source, stride, .. } = emitter.guarded(given, guard);
            emitter.repeat(count, |emitter, plane| {
                emitter.each(&[emitter.piece(to, side), emitter.piece(from, side)], &mut |emitter| {
                    let [column, row] =
                        [0, 1].map(|n| emitter.span([from, to][n]).start.clone().plus_scaled(&origins[n], -1));
                    let place = column.scaled(step).plus_scaled(&row.divided(side), slot).plus_scaled(&plane, slot);
                    let read = emitter.offset(&source).plus_scaled(&plane, stride);
                    emitter.push(Transpose::new(
                        on_chip(&squares, &place, rows, [(step, emitter.len(from))]),
                        on_chip(&source, &read, emitter.len(from), emitter.dimensions(&source, &[to])),
                    ));
                    Ok(())
                })
            })?;
            let outer = if count > 1 { plane_in_dst } else { plane_in_dst * planes.count };
            let written = emitter.offset(dst).plus_scaled(&first_plane, plane_in_dst);
            let written =
                on_chip(dst, &written, rows, [(outer, count * folds), (dst.strides.coefficient(from), columns)]);
            let read = |dtype| {
                let squares = Tile { dtype, ..squares.clone() };
                on_chip(&squares, &Position::default(), rows, [(slot, count * folds), (step, columns)])
            };
            if guard == Guard::Codes {
                emitter.decode(written, read(DType::I32));
            } else {
                emitter.push(TensorCopy::new(written, read(in_psum)));
            }
            Ok(())
        };

        let (batches, rest) = planes.count.div_rem(&planes_per_copy);
        self.each(&[self.piece(to, folds_per_copy * side)], &mut |emitter| {
            emitter.repeat(batches, |emitter, batch| {
                copy(emitter, batch.scaled(planes_per_copy).plus(below), planes_per_copy)
            })?;
            emitter.repeat(i64::from(rest > 0), |emitter, _| {
                copy(emitter, Position::constant(below + planes.count - rest), rest)
            })
        })
    }
}
