//! Matmuls and transposes.

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{Engine, Matmul, StreamTranspose, Transpose};

use crate::kernels::{cast, gemm::Product, walk::Walk};
use crate::memory::Core;

impl Core<'_, '_> {
    /// With `double_row`, each partition's two halves simply follow each other as rows.
    pub(super) fn matmul(&mut self, i: &Matmul<Operand>) -> Result<()> {
        let (stationary, moving) = (self.values(&i.stationary)?.elements, self.values(&i.moving)?.elements);
        let columns = i.dst.pattern.free_elements() as usize;
        self.write_product(
            &Product { stationary: &stationary, moving: &moving, columns, accumulates: i.accumulate },
            &i.dst,
        )
    }

    pub(super) fn write_product(&mut self, product: &Product, dst: &Operand) -> Result<()> {
        if let Some((sums, pitch)) = self.sums_in_place(dst) {
            product.write(sums, pitch);
            return Ok(());
        }
        let mut sums = self.values(dst)?.elements;
        product.write(&mut sums, product.columns);
        self.store(dst, &sums)
    }

    pub(super) fn stream_transpose(&mut self, i: &StreamTranspose<Operand>) -> Result<()> {
        const SIDE: usize = StreamTranspose::<()>::SIDE;
        let (mut tile, data) = (self.bits(&i.dst)?, self.bits(&i.data)?);
        for (row, elements) in tile.rows_mut().enumerate().filter(|&(row, _)| i.writes(row)) {
            for (column, element) in elements.iter_mut().enumerate() {
                *element = data.row(row / SIDE * SIDE + column % SIDE)[column / SIDE * SIDE + row % SIDE];
            }
        }
        self.store_bits(&i.dst, &tile.elements)
    }

    pub(super) fn transpose(&mut self, Transpose { dst, data, engine }: &Transpose<Operand>) -> Result<()> {
        let (rows, dtype) = (data.pattern.partitions(), data.pattern.dtype);
        let (bytes, walk) = (self.read(data)?, Walk::transposing(&[rows, dst.pattern.partitions()], dtype.bytes()));
        let is_exact = *engine == Engine::Vector || self.target.features.exact_transpose;
        if is_exact && dst.pattern.dtype == dtype {
            return self.write(dst, &walk.gather_bytes(&bytes)?);
        }
        let mut values = cast::widen(dtype, &walk, &bytes)?;
        if !is_exact {
            values.chunks_exact_mut(rows as usize).for_each(multiply_by_identity);
        }
        self.store(dst, &values)
    }
}

/// Each element gains every other one times zero: nothing, but for the sign of a zero, or a NaN.
fn multiply_by_identity(row: &mut [f32]) {
    let unbounded = row.iter().filter(|value| !value.is_finite()).count();
    for value in row {
        *value += if unbounded > usize::from(!value.is_finite()) { f32::NAN } else { 0.0 };
    }
}
