//! Matmuls and transposes.

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{Engine, Matmul, Transpose};

use crate::kernels::{cast, gemm, walk};
use crate::memory::Core;

impl Core<'_> {
    /// With `double_row`, each partition's two halves simply follow each other as rows.
    pub(super) fn matmul(&mut self, i: &Matmul<Operand>) -> Result<()> {
        let (stationary, moving, shape) = (self.values(&i.stationary)?, self.values(&i.moving)?, &i.dst.pattern);
        let mut sums = if i.accumulate { self.values(&i.dst)?.elements } else { vec![0.0; shape.elements() as usize] };
        gemm::accumulate(&mut sums, &stationary.elements, &moving.elements, shape.free_elements() as usize);
        self.store(&i.dst, &sums)
    }

    pub(super) fn transpose(&mut self, Transpose { dst, data, engine }: &Transpose<Operand>) -> Result<()> {
        let (rows, dtype) = (data.pattern.partitions(), data.pattern.dtype);
        let transposed = walk::transpose(&self.read(data)?, &[rows, dst.pattern.partitions()], dtype.bytes())?;
        let is_exact = *engine == Engine::Vector || self.target.features.exact_transpose;
        if is_exact && dst.pattern.dtype == dtype {
            return self.write(dst, &transposed);
        }
        let mut values = cast::widen(dtype, &transposed);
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
