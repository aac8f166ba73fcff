//! The product of two tiles, by `matrixmultiply`.

use rayon::prelude::*;

/// The rows of the result that one thread takes. It is fixed, so that no result depends on the number of threads.
const ROWS_PER_TASK: usize = 64;
/// A product of fewer multiplications is over before another thread has woken.
const WORTH_SHARING: usize = 1 << 20;

/// Adds `transpose(stationary) * moving` to `sums`. They are K x M, K x N and M x N, and row-major.
pub fn accumulate(sums: &mut [f32], stationary: &[f32], moving: &[f32], n: usize) {
    let (m, k) = (sums.len() / n, moving.len() / n);
    assert!(sums.len() == m * n && stationary.len() == k * m && moving.len() == k * n, "the shapes agree");
    let task = |(number, sums): (usize, &mut [f32])| {
        let (left, rows) = (stationary[number * ROWS_PER_TASK..].as_ptr(), sums.len() / n);
        let (right, out, m, pitch) = (moving.as_ptr(), sums.as_mut_ptr(), m as isize, n as isize);
        #[allow(unsafe_code)]
        // SAFETY: by the assertion, these strides stay inside the slices: `rows` columns of `stationary` from `left`
        // on, all of `moving`, and this task's own rows of `sums`.
        unsafe {
            matrixmultiply::sgemm(rows, k, n, 1.0, left, 1, m, right, pitch, 1, 1.0, out, pitch, 1);
        }
    };
    if m * n * k < WORTH_SHARING {
        sums.chunks_mut(ROWS_PER_TASK * n).enumerate().for_each(task);
    } else {
        sums.par_chunks_mut(ROWS_PER_TASK * n).enumerate().for_each(task);
    }
}
