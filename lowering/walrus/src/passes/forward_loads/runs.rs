//! Which parts of a tensor in HBM are also in SBUF.
//!
//! A plain copy is taken apart into strided runs: rows a fixed pitch apart, one for each partition, each of bytes that
//! are contiguous on both sides.

use std::collections::BTreeMap;
use std::ops::Range;

use floe_isa::{Instruction, Space};
use floe_walrus::model::BufferId;
use rustc_hash::FxHashSet;

use crate::heuristics::MOST_FORWARDED_RUNS;
use crate::program::{Operand, Program, Step, Use};

#[derive(Clone)]
pub struct StridedRun {
    /// Of the first row, in the tensor.
    address: u64,
    /// 0 if there is one row, or if all are the same.
    pitch: u64,
    pub length: u64,
    pub partitions: Range<u32>,
    /// Where each partition has its row.
    pub tile: Operand,
}

impl StridedRun {
    fn hull(&self) -> Range<u64> {
        self.address..self.address + self.pitch * (self.partitions.len() as u64 - 1) + self.length
    }

    /// Whether the two are in different columns of rows of one pitch.
    fn is_beside(&self, other: &Self) -> bool {
        self.pitch == other.pitch && self.pitch > 0 && {
            let apart = (other.address as i64 - self.address as i64).rem_euclid(self.pitch as i64) as u64;
            self.length <= apart && apart + other.length <= self.pitch
        }
    }
}

/// The runs of `step`, if it copies bit for bit between fixed parts of buffers that are not `aliased`.
pub fn of(program: &Program, step: Step, aliased: &FxHashSet<BufferId>) -> Option<Vec<StridedRun>> {
    let instruction = program.instruction(step).filter(|instruction| matches!(instruction, Instruction::DmaCopy(_)))?;
    let side = |space| program.uses(step).find(|used| used.slot.space == space && !aliased.contains(&used.buffer));
    let tensor = side(Space::Hbm)?;
    let tile = side(Space::Sbuf)?;
    let pattern = &tensor.slot.pattern;
    let rows = tile.slot.pattern.partitions();
    let is_plain = instruction.indirection().is_none()
        && tensor.slot.motion.is_empty()
        && tile.slot.motion.is_empty()
        && pattern.dtype == tile.slot.pattern.dtype;
    let is_flat = rows == 1 && pattern.partitions() > 1;
    let rows_match = is_flat || pattern.partitions() == rows;
    if !is_plain || !rows_match {
        return None;
    }
    let width = pattern.dtype.bytes();
    let pitch = if rows == 1 { 0 } else { u64::try_from(pattern.dims[0].stride).ok()? * width };

    // A run of HBM that is taken as one row may go on through the first dimension.
    let walked_as = if is_flat { Space::Hbm } else { Space::Sbuf };
    let in_tensor = pattern.contiguous_run(walked_as);
    let in_tile = tile.slot.pattern.contiguous_run(Space::Sbuf);
    let elements = in_tensor.min(in_tile);
    let count = tile.slot.pattern.free_elements() / elements;
    if !in_tensor.max(in_tile).is_multiple_of(elements) || count > MOST_FORWARDED_RUNS {
        return None;
    }
    let run = |index: u64| StridedRun {
        address: offset_of(&tensor, walked_as, index * elements) as u64,
        pitch,
        length: elements * width,
        partitions: tile.slot.partitions(),
        tile: Operand { buffer: tile.buffer, offset: offset_of(&tile, Space::Sbuf, index * elements) },
    };
    Some((0..count).map(run).collect())
}

/// In bytes, of element number `element` in the first row.
fn offset_of(used: &Use, walked_as: Space, mut element: u64) -> i64 {
    let mut offset = used.offset;
    for dim in used.slot.pattern.address_dims(walked_as).iter().rev() {
        offset += (element % u64::from(dim.count)) as i64 * dim.stride * used.slot.pattern.dtype.bytes() as i64;
        element /= u64::from(dim.count);
    }
    offset
}

/// The runs of one tensor of which a tile holds a copy.
#[derive(Default)]
pub struct AvailableCopies {
    by_address: BTreeMap<u64, StridedRun>,
    longest_hull: u64,
}

impl AvailableCopies {
    pub fn insert(&mut self, run: StridedRun) {
        self.longest_hull = self.longest_hull.max(run.hull().end - run.address);
        self.by_address.insert(run.address, run);
    }

    /// Where the rows of `wanted` are from their byte `from` on, and how many bytes of them are there.
    pub fn find(&self, wanted: &StridedRun, from: u64) -> Option<(Operand, u64)> {
        let address = wanted.address + from;
        let (_, held) = self.by_address.range(..=address).next_back()?;
        let skipped = address - held.address;
        let has_rows = held.partitions.start == wanted.partitions.start && wanted.partitions.end <= held.partitions.end;
        if skipped >= held.length || held.pitch != wanted.pitch || !has_rows {
            return None;
        }
        let length = (held.length - skipped).min(wanted.length - from);
        Some((held.tile.moved(skipped as i64), length))
    }

    /// Forgets whatever may be in `bytes`.
    pub fn forget(&mut self, bytes: Range<u64>) {
        self.remove(bytes, |_| true);
    }

    /// Forgets whatever may be in `run`.
    pub fn overwrite(&mut self, run: &StridedRun) {
        self.remove(run.hull(), |held| !held.is_beside(run));
    }

    fn remove(&mut self, bytes: Range<u64>, is_hit: impl Fn(&StridedRun) -> bool) {
        let near = bytes.start.saturating_sub(self.longest_hull)..bytes.end;
        self.by_address.extract_if(near, |_, held| bytes.start < held.hull().end && is_hit(held)).for_each(drop);
    }
}
