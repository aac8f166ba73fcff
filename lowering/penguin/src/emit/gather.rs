//! Gathers on the chip. A transfer fetches one element for each partition, so it pays to load a short row whole.

use floe_isa::{DType, DmaCopy, Engine, NGather, Space};
use floe_walrus::model::BufferId;

use super::scope::{Position, Steps};
use super::tile::{Simplified, Tile, on_chip, strided};
use super::value::PIECE_DIMENSIONS;
use super::{Emitter, Result};
use crate::heuristics::{GATHER_CYCLES, LONGEST_GATHERED_ROW_BYTES, PIECE_ELEMENTS};
use crate::kernel::{Address, Axes, AxisSet, NodeId};

impl Emitter<'_> {
    /// The current spans of the load `node`, if its offsets stay within a row that is quicker to load than they are.
    pub fn gather(&mut self, tensor: BufferId, address: &Address, node: NodeId) -> Result<Option<Tile>> {
        let (Some(&length), &[(offset, stride)]) = (self.facts.reaches.get(&node), &address.data[..]) else {
            return Ok(None);
        };
        let (axes, dtype) = (self.graph[node].axes, self.graph[node].dtype);
        let (rows, picks) = (address.linear.axes(), axes - address.linear.axes());
        if !self.row_is_quicker(address, length, dtype, picks) {
            return Ok(None);
        }

        let offsets = Tile { dtype: DType::U32, ..self.resident(offset, DType::I32)? };
        let order: Axes = self.free_axes(rows).into_iter().chain(self.free_axes(picks)).collect();
        let dst = self.allocate_in_order(Space::Sbuf, dtype, axes, &order);
        let one_by_one = self.free_axes(rows).into_iter().map(|axis| self.piece(axis, 1));
        let each_row: Steps = self.strips(axes).into_iter().chain(one_by_one).collect();
        self.each(&each_row, &mut |emitter| {
            let partitions = emitter.rows(&dst);
            let row = Tile::fixed(emitter.new_buffer(Space::Sbuf, dtype, partitions, length), dtype);
            let row = on_chip(&row, &Position::default(), partitions, [(1, length)]);
            let across = emitter.lanes.map_or(0, |lanes| address.linear.coefficient(lanes));
            let source =
                strided(tensor, dtype, &emitter.at_start(&address.linear), [(across, partitions), (stride, length)]);
            emitter.push(DmaCopy::new(row.clone(), source.simplified()));
            emitter.each(&emitter.pieces(picks, PIECE_ELEMENTS, PIECE_DIMENSIONS), &mut |emitter| {
                let frame = emitter.frame(&dst);
                emitter.push(NGather::new(emitter.access(&dst, &frame), row.clone(), emitter.access(&offsets, &frame)));
                Ok(())
            })
        })?;
        Ok(Some(dst))
    }

    /// Compares the two ways for one strip. Along `picks` the offsets change and the row does not.
    fn row_is_quicker(&self, address: &Address, length: i64, dtype: DType, picks: AxisSet) -> bool {
        let dma = &self.target.timing.dma;
        let bytes = dtype.bytes() as i64;
        let per_engine = f64::from(self.target.partitions / self.target.dma.engines);
        let transfer_ns = |runs: i64, run_bytes: i64| {
            dma.software_dge.busy_ns.max(per_engine * runs as f64 * dma.descriptor_ns(run_bytes as f64))
        };
        let indexed = self.graph.indexed_axes(address);
        let window_bytes = self.row_length(address.linear.axes() - indexed).saturating_mul(bytes);
        let by_offsets_ns = self.row_length(indexed) as f64 * transfer_ns(1, window_bytes);

        let load_ns = if address.data[0].1 == 1 { transfer_ns(1, length * bytes) } else { transfer_ns(length, bytes) };
        let pick_ns = self.target.cycles_to_ns(Engine::GpSimd, GATHER_CYCLES * self.row_length(picks) as f64);
        let by_rows_ns = self.row_length(address.linear.axes()) as f64 * (load_ns + pick_ns);
        length * bytes <= LONGEST_GATHERED_ROW_BYTES && by_rows_ns < by_offsets_ns
    }
}
