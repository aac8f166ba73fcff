//! The product of two tiles, by `matrixmultiply`.

use rayon::prelude::*;

/// The rows of the result that one thread takes. It is fixed, so that no result depends on the number of threads.
const ROWS_PER_TASK: usize = 64;
/// A product of fewer multiplications is over before another thread has woken.
const WORTH_SHARING: usize = 1 << 20;

/// `transpose(stationary) * moving`. They are K x M and K x N, and row-major.
pub struct Product<'a> {
    pub stationary: &'a [f32],
    pub moving: &'a [f32],
    /// N.
    pub columns: usize,
    pub accumulates: bool,
}

impl Product<'_> {
    /// Writes or adds it to M rows, which start `pitch` apart. The last one ends `sums`.
    pub fn write(&self, sums: &mut [f32], pitch: usize) {
        let (m, n, k) = (sums.len().div_ceil(pitch), self.columns, self.moving.len() / self.columns);
        assert!(sums.len() == (m - 1) * pitch + n && self.stationary.len() == k * m, "the shapes agree");
        let kept = f32::from(self.accumulates);
        let task = |(number, sums): (usize, &mut [f32])| {
            let (left, rows) = (self.stationary[number * ROWS_PER_TASK..].as_ptr(), sums.len().div_ceil(pitch));
            let (right, out) = (self.moving.as_ptr(), sums.as_mut_ptr());
            #[allow(unsafe_code)]
            // SAFETY: by the assertion, these strides stay inside the slices: `rows` columns of `stationary` from
            // `left` on, K rows of `moving`, and this task's own rows of `sums`.
            unsafe {
                matrixmultiply::sgemm(
                    rows,
                    k,
                    n,
                    1.0,
                    left,
                    1,
                    m as isize,
                    right,
                    n as isize,
                    1,
                    kept,
                    out,
                    pitch as isize,
                    1,
                );
            }
        };
        if m * n * k < WORTH_SHARING {
            sums.chunks_mut(ROWS_PER_TASK * pitch).enumerate().for_each(task);
        } else {
            sums.par_chunks_mut(ROWS_PER_TASK * pitch).enumerate().for_each(task);
        }
    }
}
