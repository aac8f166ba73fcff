//! The weights that Tensor's array holds, and the matmuls that use them.

use std::collections::BTreeMap;

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{DType, LoadWeights, MatmulLoaded, Part, Space, Target, rules};

use crate::kernels::gemm::Product;
use crate::memory::Core;

/// A bit for each word of a bank, on one partition.
type Words = [u64; 8];

/// K x M elements.
enum Weights {
    /// The low part of fp32.
    Zeros,
    Values(Vec<f32>),
    /// For a transpose.
    Bits(DType, Vec<u32>),
}

pub struct Array {
    /// By their first row and column.
    weights: BTreeMap<(i64, i64), Weights>,
    /// For each bank and each partition, the words that the next result replaces.
    fresh: Vec<Vec<Words>>,
}

impl Array {
    pub fn new(target: &Target) -> Self {
        assert!(target.psum.bank_bytes as usize <= 4 * 8 * size_of::<Words>(), "each word of a bank has a bit");
        let bank = vec![Words::default(); target.partitions as usize];
        Self { weights: BTreeMap::new(), fresh: vec![bank; target.psum.banks as usize] }
    }
}

impl Core<'_, '_> {
    pub(super) fn load_weights(&mut self, i: &LoadWeights<Operand>) -> Result<()> {
        let weights = if i.is_transpose {
            Weights::Bits(i.stationary.pattern.dtype, self.bits(&i.stationary)?.elements)
        } else if i.part == Part::Low {
            Weights::Zeros
        } else {
            Weights::Values(self.values(&i.stationary)?.elements)
        };
        self.on_chip.array.weights.insert((i.row, i.column), weights);
        Ok(())
    }

    pub(super) fn matmul_loaded(&mut self, i: &MatmulLoaded<Operand>) -> Result<()> {
        self.clear_fresh(i)?;
        let weights = self.on_chip.array.weights.remove(&(i.row, i.column));
        let weights = weights.expect("the sequencer has seen weights of the right shape loaded");
        let outcome = match &weights {
            Weights::Bits(dtype, bits) => self.permute(i, *dtype, bits),
            Weights::Values(values) if i.part != Part::Low => self.add_product(i, values),
            Weights::Values(_) | Weights::Zeros => Ok(()),
        };
        self.on_chip.array.weights.insert((i.row, i.column), weights);
        outcome
    }

    fn add_product(&mut self, i: &MatmulLoaded<Operand>, weights: &[f32]) -> Result<()> {
        let (moving, columns) = (self.values(&i.moving)?.elements, i.dst.pattern.free_elements() as usize);
        self.write_product(&Product { stationary: weights, moving: &moving, columns, accumulates: true }, &i.dst)
    }

    /// Each column of the result is the row of the weights that the same column of `moving` picks.
    fn permute(&mut self, i: &MatmulLoaded<Operand>, dtype: DType, weights: &[u32]) -> Result<()> {
        let (moving, rows) = (self.values(&i.moving)?, i.dst.pattern.partitions() as usize);
        let pick = |column| moving.rows().position(|row| row[column] != 0.0);
        let picks: Vec<_> = (0..moving.columns).map(pick).collect();
        let row = |row| picks.iter().map(move |pick| pick.map_or(0, |pick| weights[pick * rows + row]));
        let results = (0..rows).flat_map(row);
        if dtype == i.dst.pattern.dtype {
            self.store_bits(&i.dst, &results.collect::<Vec<_>>())
        } else {
            self.store(&i.dst, &results.map(|bits| dtype.decode(bits)).collect::<Vec<_>>())
        }
    }

    /// Zeroes the elements of `dst` that are fresh, which they then no longer are.
    fn clear_fresh(&mut self, MatmulLoaded { dst, opens, .. }: &MatmulLoaded<Operand>) -> Result<()> {
        let bank_bytes = self.target.psum.bank_bytes;
        let words = words_of(dst, bank_bytes);
        let mut written = Words::default();
        words.iter().for_each(|word| written[word / 64] |= 1 << (word % 64));

        let (first, rows) = (usize::from(dst.partition), dst.pattern.partitions() as usize);
        let bank = &mut self.on_chip.array.fresh[(dst.address / bank_bytes) as usize][first..];
        if *opens {
            bank[..rules::partition_alignment(rows as u64) as usize].fill([u64::MAX; _]);
        }
        let mut replaced = Vec::with_capacity(rows);
        for fresh in &mut bank[..rows] {
            replaced.push(std::array::from_fn::<_, 8, _>(|at| fresh[at] & written[at]));
            *fresh = std::array::from_fn(|at| fresh[at] & !written[at]);
        }

        if replaced.iter().all(|row| *row == Words::default()) {
            return Ok(());
        }
        if replaced.iter().all(|row| *row == written) {
            return self.store_bits(dst, &vec![0; rows * words.len()]);
        }
        let mut tile = self.bits(dst)?;
        for (row, replaced) in tile.rows_mut().zip(replaced) {
            for (bits, word) in row.iter_mut().zip(&words) {
                *bits = if replaced[word / 64] >> (word % 64) & 1 == 1 { 0 } else { *bits };
            }
        }
        self.store_bits(dst, &tile.elements)
    }
}

/// The word of its bank in which each element of a row lies.
fn words_of(tile: &Operand, bank_bytes: u64) -> Vec<usize> {
    let width = tile.pattern.dtype.bytes() as i64;
    let mut addresses = vec![(tile.address % bank_bytes) as i64];
    for dim in tile.pattern.address_dims(Space::Psum) {
        let line = |start: i64| (0..i64::from(dim.count)).map(move |index| start + index * dim.stride * width);
        addresses = addresses.into_iter().flat_map(line).collect();
    }
    addresses.into_iter().map(|address| address as usize / DType::F32.bytes() as usize).collect()
}
