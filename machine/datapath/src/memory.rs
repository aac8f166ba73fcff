//! The memories as one core sees them, and the loads and stores of whole operands.

use std::ops::Range;

use anyhow::{Result, ensure};
use floe_executable::Operand;
use floe_isa::{Column, DType, Dim, Engine, Space, Target};
use memmap2::MmapMut;

use crate::NoRoom;
use crate::hbm::Hbm;
use crate::instructions::Array;
use crate::kernels::cast;
use crate::kernels::walk::Walk;
use crate::tile::Tile;

/// Lies between partitions, so that the same address in each falls in a different set of the host's cache.
const PARTITION_GAP: u64 = 64;

pub struct OnChip {
    /// Fresh pages, of which a small program pays only for the few that it touches. An allocator would clear them all.
    sbuf: MmapMut,
    psum: MmapMut,
    /// For each engine, one for each row.
    accumulators: [Vec<f32>; Engine::COUNT],
    pub array: Array,
}

impl OnChip {
    pub fn new(target: &Target) -> Result<Self, NoRoom> {
        let partitions = target.partitions as usize;
        let zeros = |space: Space| {
            MmapMut::map_anon(partitions * pitch(space, target) as usize)
                .map_err(|_| NoRoom(format!("a core's {space}")))
        };
        Ok(Self {
            sbuf: zeros(Space::Sbuf)?,
            psum: zeros(Space::Psum)?,
            accumulators: Engine::ALL.map(|_| vec![0.0; partitions]),
            array: Array::new(target),
        })
    }
}

/// The host's bytes from one partition to the next.
fn pitch(space: Space, target: &Target) -> u64 {
    target.size(space).next_multiple_of(PARTITION_GAP) + PARTITION_GAP
}

pub struct Core<'a, 'h> {
    pub hbm: &'a mut Hbm<'h>,
    pub hbm_bytes: u64,
    pub on_chip: &'a mut OnChip,
    pub target: &'a Target,
}

impl Core<'_, '_> {
    /// The accumulators of `engine`, one for each row of `operand`.
    pub fn accumulators(&mut self, engine: Engine, operand: &Operand) -> &mut [f32] {
        &mut self.on_chip.accumulators[engine as usize][..operand.pattern.partitions() as usize]
    }

    fn locate(&mut self, operand: &Operand) -> Result<(&[u8], Walk)> {
        if operand.space != Space::Hbm {
            return self.locate_mut(operand).map(|(memory, walk)| (&*memory, walk));
        }
        let (range, walk) = self.span_in_hbm(operand)?;
        Ok((self.hbm.read(range)?, walk))
    }

    fn locate_mut(&mut self, operand: &Operand) -> Result<(&mut [u8], Walk)> {
        let (pattern, width) = (&operand.pattern, operand.pattern.dtype.bytes());
        let memory = match operand.space {
            Space::Sbuf => &mut self.on_chip.sbuf[..],
            Space::Psum => &mut self.on_chip.psum[..],
            Space::Hbm => {
                let (range, walk) = self.span_in_hbm(operand)?;
                return Ok((self.hbm.write(range)?, walk));
            }
        };
        let partitions = Dim::new((pitch(operand.space, self.target) / width) as i64, pattern.partitions());
        let dims = [partitions].into_iter().chain(pattern.free_dims().iter().copied());
        let first = (operand.address / width) as i64 + i64::from(operand.partition) * partitions.stride;
        Ok((memory, Walk::new(first, dims, width)))
    }

    /// The bytes from an operand's lowest to its highest, and its walk within them.
    ///
    /// The rules have kept an on-chip operand in bounds, but do not know how much HBM the program has.
    fn span_in_hbm(&self, operand: &Operand) -> Result<(Range<usize>, Walk)> {
        let (pattern, width, used) = (&operand.pattern, operand.pattern.dtype.bytes(), self.hbm_bytes);
        let (span, address) = (pattern.byte_span(Space::Hbm), i128::from(operand.address));
        let (start, end) = (address + i128::from(span.start), address + i128::from(span.end));
        ensure!(
            start >= 0 && end <= used.into(),
            "out of bounds: it touches bytes {start}..{end} of HBM, of which the program has {used}"
        );
        Ok((start as usize..end as usize, Walk::new(-span.start / width as i64, pattern.dims.iter().copied(), width)))
    }

    pub fn read(&mut self, src: &Operand) -> Result<Vec<u8>> {
        let (memory, walk) = self.locate(src)?;
        walk.gather_bytes(memory)
    }

    pub fn write(&mut self, dst: &Operand, bytes: &[u8]) -> Result<()> {
        let (memory, walk) = self.locate_mut(dst)?;
        walk.scatter_bytes(memory, bytes);
        Ok(())
    }

    /// The elements, widened to fp32.
    pub fn values(&mut self, src: &Operand) -> Result<Tile<f32>> {
        let (memory, walk) = self.locate(src)?;
        Ok(tile_of(src, cast::widen(src.pattern.dtype, &walk, memory)?))
    }

    /// The elements' bits, extended with zeros.
    pub fn bits(&mut self, src: &Operand) -> Result<Tile<u32>> {
        let (memory, walk) = self.locate(src)?;
        Ok(tile_of(src, cast::unpack(src.pattern.dtype, &walk, memory)?))
    }

    /// The exact values of 32-bit integers, signed or not.
    pub fn integers(&mut self, src: &Operand) -> Result<Vec<i64>> {
        let signed = !src.pattern.dtype.is_unsigned();
        let value = |bits: u32| if signed { (bits as i32).into() } else { bits.into() };
        Ok(self.bits(src)?.elements.into_iter().map(value).collect())
    }

    /// The value of `column` in each row of `tile`.
    pub fn column(&mut self, column: &Column<Operand>, tile: &Operand) -> Result<Vec<f32>> {
        match column {
            Column::Constant(constant) => Ok(vec![constant.to_f32(); tile.pattern.partitions() as usize]),
            Column::Tile(column) => Ok(self.values(column)?.elements),
        }
    }

    pub fn store(&mut self, dst: &Operand, values: &[f32]) -> Result<()> {
        self.locate_mut(dst).map(|(memory, walk)| cast::narrow(dst.pattern.dtype, &walk, memory, values))
    }

    /// Stores the low bits of each word.
    pub fn store_bits(&mut self, dst: &Operand, bits: &[u32]) -> Result<()> {
        self.locate_mut(dst).map(|(memory, walk)| cast::pack(dst.pattern.dtype, &walk, memory, bits))
    }

    /// A contiguous fp32 tile of PSUM where it lies, if the host can work on it there, and the pitch of its rows.
    pub fn sums_in_place(&mut self, tile: &Operand) -> Option<(&mut [f32], usize)> {
        let pitch = pitch(Space::Psum, self.target) as usize / size_of::<f32>();
        let first = usize::from(tile.partition) * pitch + tile.address as usize / size_of::<f32>();
        let length = (tile.pattern.partitions() as usize - 1) * pitch + tile.pattern.free_elements() as usize;
        let is_native = cfg!(target_endian = "little")
            && tile.pattern.dtype == DType::F32
            && tile.pattern.is_contiguous(Space::Psum);
        is_native.then(|| (&mut bytemuck::cast_slice_mut(&mut self.on_chip.psum)[first..][..length], pitch))
    }
}

fn tile_of<T>(operand: &Operand, elements: Vec<T>) -> Tile<T> {
    Tile { elements, columns: operand.pattern.free_elements() as usize }
}
