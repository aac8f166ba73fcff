//! Moves tiles between HBM and SBUF.

use floe_isa::{DType, DmaCompute, DmaCopy, DmaTranspose, Memset, OobMode, Space};
use floe_walrus::model::BufferId;
use itertools::Itertools;
use num_integer::Integer;
use smallvec::SmallVec;

use super::scope::{Position, Steps};
use super::tails::ResultTail;
use super::tile::{Simplified, Tile, on_chip, strided};
use super::value::{Key, immediate};
use super::{Emitter, Infeasible, Result};
use crate::heuristics::{
    CHEAP_TRANSPOSE, FEWEST_TRANSPOSED_ROWS, LOAD_PIECE_BYTES, MOST_OVERFETCH, RESIDENT_RESULT_BYTES,
    SHORTEST_TRANSPOSED_SIDE, WORTHWHILE_TRANSFER_BYTES,
};
use crate::kernel::{Address, Axis, AxisSet, Expr, Linear, NodeId, Source, TensorId};

/// The free dimensions that one transfer walks within a strip. It has one more, which steps from strip to strip.
const MOST_DIMENSIONS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Load,
    Store,
}

/// A box of HBM, and how a tile that is a dense copy of it is addressed.
pub struct Footprint {
    /// The stride and the count of each dimension in HBM, outermost first.
    pub dimensions: SmallVec<[(i64, i64); 4]>,
    /// The axes along which the box moves by data. Each of their points has a box of its own.
    indexed: AxisSet,
    pub strides: Linear,
    pub length: i64,
}

impl Footprint {
    pub fn point() -> Self {
        Self { dimensions: SmallVec::new(), indexed: AxisSet::EMPTY, strides: Linear::default(), length: 1 }
    }

    /// Repeats the box `count` times along `axis`, which has this `stride` in HBM.
    pub fn grow(&mut self, axis: Axis, stride: i64, count: i64) {
        match self.dimensions.first_mut() {
            Some(outermost) if outermost.0 * outermost.1 == stride => outermost.1 *= count,
            _ if count > 1 => self.dimensions.insert(0, (stride, count)),
            _ => {}
        }
        self.strides = self.strides.clone().plus_term(axis, self.length);
        self.length = self.length.saturating_mul(count);
    }
}

struct Transfer<'t> {
    direction: Direction,
    tensor: BufferId,
    address: &'t Address,
    footprint: &'t Footprint,
    tile: &'t Tile,
    offsets: Option<Tile>,
}

impl Emitter<'_> {
    pub fn load(&mut self, tensor: TensorId, address: &Address, node: NodeId) -> Result<Tile> {
        let buffer = self.operand_buffer(tensor);
        if let Some(gathered) = self.gather(buffer, address, node)? {
            return Ok(gathered);
        }
        let axes = self.graph[node].axes;
        let dtype = self.graph[node].dtype;
        let footprint = self.footprint_of_load(address, dtype);
        let tile = self.allocate_strided(Space::Sbuf, dtype, axes, footprint.strides.clone(), footprint.length);
        self.transfer(Direction::Load, buffer, address, &footprint, &tile)?;
        Ok(tile)
    }

    /// If the lanes run along the rows of a load, and Tensor would transpose it sooner than DMA: the axis to have along
    /// the partitions meanwhile, and the lanes.
    pub fn lanes_to_load_with(&self, address: &Address, dtype: DType) -> Option<[Axis; 2]> {
        let lanes = self.lanes.filter(|&lanes| address.linear.coefficient(lanes) == 1 && address.data.is_empty())?;
        let dma_is_quick = self.target.timing.dma.transpose_from_hbm < CHEAP_TRANSPOSE && dtype.bytes() > 1;
        let others = self.free_axes(address.linear.axes());
        let other = others.iter().copied().max_by_key(|&axis| self.len(axis).min(self.partitions()))?;
        let is_apart = others.iter().all(|&axis| address.linear.coefficient(axis) >= self.graph.extent(lanes));
        let is_square = self.len(lanes).min(self.len(other)) >= SHORTEST_TRANSPOSED_SIDE;
        // An exact transpose takes the elements as they are, and only floats.
        let suits_tensor = dtype.is_float() || !self.target.features.exact_transpose;
        (!dma_is_quick && suits_tensor && is_apart && is_square).then_some([other, lanes])
    }

    /// If the lanes run along the rows of a nest's result `node`, so that each element would take a descriptor: the lanes,
    /// and the axis to have along the partitions instead while it is stored.
    fn lanes_to_store_with(&self, node: NodeId) -> Option<[Axis; 2]> {
        let kernel = &self.facts.kernel;
        let (axes, dtype) = (AxisSet::of(&kernel.axes), self.graph[node].dtype);
        let lanes = self.lanes.filter(|lanes| kernel.axes.last() == Some(lanes) && kernel.store.is_none())?;
        let other = self.free_axes(axes).into_iter().max_by_key(|&axis| self.len(axis).min(self.partitions()))?;
        let is_computed = !matches!(self.expr(node), Expr::Load(..)) && self.graph[node].axes == axes;
        let is_thin = self.graph.points(axes - AxisSet::of(&[lanes])).min(self.graph.extent(lanes))
            <= self.partitions()
            && self.row_length(axes) <= self.len(lanes).min(self.partitions());
        // Only a sum, such as a convolution's, can make such lanes the best for a result that is long both ways. A small one
        // would then leave in tiles that no reader can take over in SBUF.
        let is_large_sum = kernel.result_bytes() > RESIDENT_RESULT_BYTES && kernel.reductions().next().is_some();
        let pays = (is_thin || is_large_sum) && self.row_length(axes) >= FEWEST_TRANSPOSED_ROWS;
        (is_computed && pays && dtype.is_float() && dtype.bytes() > 1).then_some([lanes, other])
    }

    /// Computes and stores the current spans of one of the kernel's results.
    pub fn store(&mut self, result: usize, tail: Option<ResultTail>) -> Result<()> {
        let node = self.facts.kernel.results[result];
        if let Some([from, to]) = self.lanes_to_store_with(node).filter(|_| tail.is_none()) {
            let tile = self.transposed(node, self.graph[node].dtype, from, to)?;
            let find = |_: &mut Self, strides: &Linear| Ok((tile.strides == *strides).then(|| tile.clone()));
            let fill = |emitter: &mut Self, dst: &Tile| emitter.copy_all(&(&tile).into(), dst);
            return self.with_lanes(to, |emitter| emitter.store_with(result, find, fill));
        }
        if let Some(value) = self.graph.as_constant(node).filter(|_| self.facts.kernel.store.is_none()) {
            return self.store_constant(result, value);
        }
        self.store_with(
            result,
            |emitter, footprint| match emitter.expr(node) {
                Expr::Load(Source::Tensor(_), source) => {
                    let is_laid_out =
                        emitter.footprint(source, emitter.graph[node].dtype, Direction::Load).strides == *footprint;
                    let tile = is_laid_out.then(|| emitter.tile(node)).transpose()?;
                    // What was gathered or transposed on the chip has an order of its own.
                    Ok(tile.filter(|tile| tile.strides == *footprint))
                }
                _ => Ok(None),
            },
            |emitter, tile| match tail {
                Some(tail) => emitter.fill_with_tail(node, tail, tile),
                None => emitter.fill(node, tile),
            },
        )
    }

    /// Stores `value` to the current spans of a nest's result, from one tile that serves every block of this size.
    fn store_constant(&mut self, result: usize, value: f64) -> Result<()> {
        let kernel = &self.facts.kernel;
        let (address, dtype) = (kernel.written(), self.graph[kernel.results[result]].dtype);
        let footprint = self.footprint(&address, dtype, Direction::Store);
        let own = self.allocate_strided(
            Space::Sbuf,
            dtype,
            AxisSet::of(&kernel.axes),
            footprint.strides.clone(),
            footprint.length,
        );
        let [rows, elements] = [0, 1].map(|dim| self.function[own.buffer].shape[dim] as i64);
        let shared = self.once(Key::Filled { rows, elements }, 0, |emitter| {
            let tile = Tile::fixed(emitter.new_buffer(Space::Sbuf, dtype, rows, elements), dtype);
            emitter.push(Memset::new(
                on_chip(&tile, &Position::default(), rows, [(1, elements)]),
                immediate(value, dtype),
            ));
            Ok(tile)
        })?;
        self.store_tile(result, &address, &footprint, &Tile { buffer: shared.buffer, ..own })
    }

    /// Computes the current spans of all the results of a nest, and then stores them. One may thus overwrite an operand.
    pub fn store_all(&mut self) -> Result<()> {
        let kernel = &self.facts.kernel;
        let (mut whole, mut summaries, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for (result, &node) in kernel.results.iter().enumerate() {
            let address = Address::from(kernel.place_in_result(result));
            // A nest leaves no gaps, so results with the same axes are laid out alike.
            let footprint = self.footprint(&address, DType::F32, Direction::Store);
            let (axes, strides) = (AxisSet::of(&kernel.axes_of_result(result)), footprint.strides.clone());
            let is_row = matches!(self.expr(node), Expr::Load(Source::Local(_), _)) && self.graph[node].axes == axes;
            let tile = match is_row.then(|| self.tile(node)).transpose()?.filter(|row| row.strides == strides) {
                Some(row) => row,
                None => {
                    let tile =
                        self.allocate_strided(Space::Sbuf, self.graph[node].dtype, axes, strides, footprint.length);
                    if result < kernel.first_summary() { &mut whole } else { &mut summaries }
                        .push((node, tile.clone()));
                    tile
                }
            };
            stores.push((address, footprint, tile));
        }
        self.fill_all(&whole, &summaries)?;
        let mut stores = stores.iter().enumerate();
        stores.try_for_each(|(result, (address, footprint, tile))| self.store_tile(result, address, footprint, tile))
    }

    /// Stores the tile that `find` has with the right strides, or else a new one that `fill` has written.
    pub fn store_with(
        &mut self,
        result: usize,
        find: impl FnOnce(&mut Self, &Linear) -> Result<Option<Tile>>,
        fill: impl FnOnce(&mut Self, &Tile) -> Result<()>,
    ) -> Result<()> {
        if self.borders.is_some() {
            return self.store_bordered(fill);
        }
        let kernel = &self.facts.kernel;
        let address = kernel.written();
        let axes = AxisSet::of(&kernel.axes);
        let dtype = self.graph[kernel.results[result]].dtype;
        let footprint = self.footprint(&address, dtype, Direction::Store);
        if axes.iter().any(|axis| self.len(axis) > 1 && !(address.linear.axes() | footprint.indexed).contains(axis)) {
            return Err(Infeasible::StoresCollide);
        }
        let has_gaps = footprint.length > self.row_length(axes);
        let found = if has_gaps { None } else { find(self, &footprint.strides)? };
        let tile = match found.filter(|tile| tile.lanes.is_some() == self.lanes.is_some()) {
            Some(tile) => tile,
            None => {
                let tile = self.allocate_strided(Space::Sbuf, dtype, axes, footprint.strides.clone(), footprint.length);
                if has_gaps && let Some(value) = self.background() {
                    let buffer = &self.function[tile.buffer];
                    let all =
                        on_chip(&tile, &Position::default(), buffer.shape[0] as i64, [(1, buffer.shape[1] as i64)]);
                    self.push(Memset::new(all, immediate(value, dtype)));
                }
                fill(self, &tile).map(|()| tile)?
            }
        };
        self.store_tile(result, &address, &footprint, &tile)
    }

    pub fn store_tile(&mut self, result: usize, address: &Address, footprint: &Footprint, tile: &Tile) -> Result<()> {
        self.transfer(Direction::Store, self.output(result), address, footprint, tile)
    }

    /// What lies between the elements that the kernel stores, if that is one constant and stays so.
    fn background(&self) -> Option<f64> {
        let store = self.facts.kernel.store.as_ref()?;
        let is_plain = store.address.data.is_empty() && store.address.linear.is_nested(&self.graph.extents);
        if is_plain { store.background.map(f64::from_bits) } else { None }
    }

    pub fn footprint_of_load(&self, address: &Address, dtype: DType) -> Footprint {
        self.footprint(address, dtype, Direction::Load)
    }

    pub fn strips_of_a_transfer(&self, bytes: i64) -> i64 {
        (WORTHWHILE_TRANSFER_BYTES / bytes).max(1)
    }

    /// The box of HBM that the current spans of `address` cover.
    ///
    /// Axes join one dimension if they continue it, or if they leave gaps that are quicker to move than to skip. For a
    /// load they may also overlap it, as the windows of a convolution do.
    fn footprint(&self, address: &Address, dtype: DType, direction: Direction) -> Footprint {
        let indexed = self.graph.indexed_axes(address);
        let terms = self
            .free_axes(address.linear.axes() - indexed)
            .into_iter()
            .map(|axis| (axis, address.linear.coefficient(axis)));
        let run_ns = |elements: i64| self.target.timing.dma.descriptor_ns(elements as f64 * dtype.bytes() as f64);

        let (mut dimensions, mut strides, mut inner) =
            (SmallVec::<[(i64, i64); 4]>::from_slice(&[(1, 1)]), Linear::default(), 1i64);
        for (axis, coefficient) in terms.sorted_by_key(|term| term.1.abs()) {
            let ((stride, count), len) = (dimensions[0], self.len(axis));
            let steps = coefficient.abs() / stride;
            let joined = count + steps * (len - 1);
            let is_quicker =
                || stride == 1 && steps <= MOST_OVERFETCH * count && run_ns(joined) < len as f64 * run_ns(count);
            // A gap must not be what another block stores.
            let is_whole = |term: &(Axis, i64)| {
                term.1.abs() >= coefficient.abs()
                    || (Some(term.0) != self.lanes && self.len(term.0) == self.graph.extent(term.0))
            };
            let may_span_gaps = || {
                direction == Direction::Load
                    || (self.background().is_some() && address.linear.terms().iter().all(is_whole))
            };
            let overlaps = steps < count && direction == Direction::Load;
            if coefficient % stride == 0 && (steps == count || overlaps || (is_quicker() && may_span_gaps())) {
                strides = strides.plus_term(axis, coefficient / stride * inner);
                dimensions[0].1 = joined;
            } else {
                inner = inner.saturating_mul(count);
                strides = strides.plus_term(axis, coefficient.signum() * inner);
                dimensions.insert(0, (coefficient.abs(), len));
            }
        }
        let mut length = inner.saturating_mul(dimensions[0].1);
        for &axis in self.free_axes(indexed).iter().rev() {
            strides = strides.plus_term(axis, length);
            length = length.saturating_mul(self.len(axis));
        }
        dimensions.retain(|dimension| dimension.1 > 1);
        Footprint { dimensions, indexed, strides, length }
    }

    fn transfer(
        &mut self,
        direction: Direction,
        tensor: BufferId,
        address: &Address,
        footprint: &Footprint,
        tile: &Tile,
    ) -> Result<()> {
        let offsets = address.data.first().map(|term| self.resident(term.0, DType::I32)).transpose()?;
        let transfer = Transfer { direction, tensor, address, footprint, tile, offsets };
        let mut steps: Steps = self.free_axes(footprint.indexed).into_iter().map(|axis| self.piece(axis, 1)).collect();
        let Some(lanes) = tile.lanes.as_ref().map(|lanes| lanes.axis) else {
            return self.each(&steps, &mut |emitter| emitter.transfer_box(&transfer));
        };
        let box_bytes = footprint
            .dimensions
            .iter()
            .map(|dimension| dimension.1)
            .fold(tile.dtype.bytes() as i64, i64::saturating_mul);
        let is_single = footprint.indexed.contains(lanes) || self.transposes(&transfer);
        let strips = if is_single { 1 } else { self.strips_of_a_transfer(box_bytes) };
        steps.push(self.piece(lanes, strips * self.partitions()));
        self.each(&steps, &mut |emitter| emitter.in_even_strips(lanes, &mut |emitter| emitter.transfer_box(&transfer)))
    }

    /// Whether the partitions take consecutive elements of HBM, and a transposing transfer beats single elements.
    fn transposes(&self, Transfer { direction, address, footprint, tile, .. }: &Transfer) -> bool {
        let dma = &self.target.timing.dma;
        let width = tile.dtype.bytes() as f64;
        let is_possible = *direction == Direction::Load && address.data.is_empty() && width > 1.0;
        let is_across = tile.lanes.as_ref().is_some_and(|lanes| address.linear.coefficient(lanes.axis) == 1);
        let run = footprint.dimensions.last().filter(|inner| inner.0 == 1).map_or(1.0, |inner| inner.1 as f64);
        let length = footprint.length as f64;
        is_possible
            && is_across
            && dma.transpose_from_hbm * dma.descriptor_ns(length * width)
                < length / run * dma.descriptor_ns(run * width)
    }

    fn transfer_box(&mut self, transfer: &Transfer) -> Result<()> {
        let linear = &transfer.address.linear;
        let tile = transfer.tile;
        let within = tile.lanes.iter().fold(linear.clone(), |linear, lanes| linear.without(lanes.axis));
        let in_hbm = self.at_start(linear).plus(self.reach_below(&within));
        let on_chip = self.offset(tile).plus(self.reach_below(&tile.strides));
        self.transfer_dimensions(transfer, &transfer.footprint.dimensions, in_hbm, on_chip)
    }

    fn transfer_dimensions(
        &mut self,
        transfer: &Transfer,
        dimensions: &[(i64, i64)],
        in_hbm: Position,
        in_sbuf: Position,
    ) -> Result<()> {
        let elements =
            |dimensions: &[(i64, i64)]| dimensions.iter().map(|dimension| dimension.1).fold(1, i64::saturating_mul);
        // Dimensions that one transfer cannot walk become loops.
        if dimensions.len() > MOST_DIMENSIONS
            && let Some((&(stride, count), inner)) = dimensions.split_first()
        {
            return self.repeat(count, |emitter, step| {
                let in_hbm = in_hbm.plus_scaled(&step, stride);
                let in_sbuf = in_sbuf.plus_scaled(&step, elements(inner));
                emitter.transfer_dimensions(transfer, inner, in_hbm, in_sbuf)
            });
        }
        let Transfer { direction, tensor, address, tile, .. } = *transfer;
        // So do those of a long load. Each piece can then be used, and give up its room, by itself.
        if let [(stride, count), ref inner @ ..] = *dimensions
            && direction == Direction::Load
            && !(inner.is_empty() || transfer.offsets.is_some() || self.transposes(transfer))
            && let Some(steps) = steps_of_a_piece(count, elements(inner).saturating_mul(tile.dtype.bytes() as i64))
        {
            let piece = (steps > 1).then_some((stride, steps)).into_iter().chain(inner.iter().copied()).collect_vec();
            return self.repeat(count / steps, |emitter, step| {
                let in_hbm = in_hbm.plus_scaled(&step, stride * steps);
                let in_sbuf = in_sbuf.plus_scaled(&step, steps * elements(inner));
                emitter.transfer_dimensions(transfer, &piece, in_hbm, in_sbuf)
            });
        }
        let rows = self.rows(tile);
        let side = self.partitions();
        let (across, folds, fold) = tile.lanes.as_ref().map_or((0, 1, 0), |lanes| {
            (address.linear.coefficient(lanes.axis), (self.len(lanes.axis) / side).max(1), lanes.fold)
        });
        let chip = on_chip(tile, &in_sbuf, rows, [(fold, folds), (1, elements(dimensions))]);
        if self.transposes(transfer)
            && let Some((&last, others)) = dimensions.split_last()
        {
            let swapped = [last].into_iter().chain(others.iter().copied()).chain([(1, rows)]);
            self.push(DmaTranspose::new(chip, strided(tensor, tile.dtype, &in_hbm, swapped)));
            return Ok(());
        }
        let all = [(across, rows), (across * side, folds)].into_iter().chain(dimensions.iter().copied());
        let hbm = strided(tensor, tile.dtype, &in_hbm, all).simplified();
        let mut copy = if direction == Direction::Load { DmaCopy::new(chip, hbm) } else { DmaCopy::new(hbm, chip) };
        let store = if direction == Direction::Store { self.facts.kernel.store.as_ref() } else { None };
        let adds = store.is_some_and(|store| store.combined.is_some());

        // An address that depends on data adds an offset, which a mask puts out of range.
        if let Some(offsets) = &transfer.offsets {
            copy.offset_stride = address.data[0].1;
            match offsets.lanes {
                Some(_) => copy.vector_offset = Some(self.column_access(offsets, rows)),
                None if adds => return Err(Infeasible::SummingStoreByScalarOffset),
                None => copy.scalar_offset = Some(self.column_access(offsets, 1)),
            }
            if let Some(store) = store.filter(|store| store.mask.is_some()) {
                (copy.oob_mode, copy.offset_limit) = (OobMode::Skip, store.offset_limit);
            } else if tensor == self.output(0) {
                // It shows that the cores stay apart, so a load of the old values needs it too.
                copy.offset_limit = self.plan.shard.and_then(|shard| shard.separating_limit(&self.facts.kernel));
            }
        }
        if adds {
            let DmaCopy { dst, src, vector_offset, offset_stride, offset_limit, oob_mode, .. } = copy;
            let sum = DmaCompute::new(dst.clone(), vec![dst, src]);
            self.push(DmaCompute { vector_offset, offset_stride, offset_limit, oob_mode, ..sum });
        } else {
            self.push(copy);
        }
        Ok(())
    }
}

/// How many of `count` steps of `bytes` each go in one piece of a load, if it is long enough to be cut evenly.
fn steps_of_a_piece(count: i64, bytes: i64) -> Option<i64> {
    let fewest = Integer::div_ceil(&LOAD_PIECE_BYTES, &bytes);
    let is_long = count.saturating_mul(bytes) > 2 * LOAD_PIECE_BYTES;
    (fewest..count.min(4 * fewest)).find(|steps| is_long && count % steps == 0)
}
