//! Shuffles and gathers on the chip, which move bits and cast nothing.

use anyhow::{Context, Result};
use floe_executable::Operand;
use floe_isa::{LocalGather, NGather, StreamShuffle};

use crate::memory::Core;

impl Core<'_, '_> {
    pub(super) fn stream_shuffle(&mut self, i: &StreamShuffle<Operand>) -> Result<()> {
        let (mut tile, src) = (self.bits(&i.dst)?, self.bits(&i.src)?);
        for (index, row) in tile.rows_mut().enumerate() {
            if let Some(source) = i.source_of(index) {
                row.copy_from_slice(src.row(source));
            }
        }
        self.store_bits(&i.dst, &tile.elements)
    }

    pub(super) fn n_gather(&mut self, i: &NGather<Operand>) -> Result<()> {
        let (data, mut tile) = (self.bits(&i.data)?, self.bits(&i.indices)?);
        for (indices, row) in tile.rows_mut().zip(data.rows()) {
            for index in indices {
                *index = run_at(row, *index, 1)?[0];
            }
        }
        self.store_bits(&i.dst, &tile.elements)
    }

    pub(super) fn local_gather(&mut self, i: &LocalGather<Operand>) -> Result<()> {
        const GROUP: usize = LocalGather::GROUP as usize;
        let (data, lists, run) = (self.bits(&i.src_buffer)?, self.bits(&i.index)?, i.num_elem_per_idx as usize);
        let mut results = Vec::new();
        for (partition, row) in data.rows().enumerate() {
            for entry in 0..i.dst.pattern.free_elements() as usize / run {
                let index = lists.row(partition / GROUP * GROUP + entry % GROUP)[entry / GROUP];
                results.extend(run_at(row, index, run)?);
            }
        }
        self.store_bits(&i.dst, &results)
    }
}

fn run_at(row: &[u32], index: u32, length: usize) -> Result<&[u32]> {
    let run = row.get(index as usize..index as usize + length);
    run.with_context(|| format!("out of bounds: it gathers at index {index} in a row of {} elements", row.len()))
}
