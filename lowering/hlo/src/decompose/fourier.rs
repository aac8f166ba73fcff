//! Fourier transforms as matrix products, which the Tensor engine computes.
//!
//! A short transform is one product with a constant matrix. A longer one is split into two shorter ones (Cooley and
//! Tukey), or if its length is prime becomes a convolution whose length is a power of two (Bluestein).

use std::f64::consts::TAU;

use floe_hlo::{FftKind, Padding, stablehlo::FftOp};
use itertools::iproduct;

use crate::tensor::Tensor;

/// The longest transform to leave whole: one tile of the Tensor engine.
const SHORT: i64 = 128;
/// The longest prime one to leave whole.
const SHORT_PRIME: i64 = 512;

pub fn fft(op: FftOp<'_>) -> Tensor<'_> {
    let (x, lengths) = (Tensor::operand(*op, 0), op.fft_length());
    let (last, length, total) = (x.rank() - 1, lengths[lengths.len() - 1], lengths.iter().product::<i64>());
    let leading = |x, sign| (last + 1 - lengths.len()..last).fold(x, |x, dim| along(x, dim, sign));
    let FftKind { inverse, real } = op.kind();
    if !inverse {
        let spectrum = transform(x.convert(op.result().ty().element()), -1.0);
        return leading(spectrum.slice(last, 0..op.result().ty().shape()[last]), -1.0);
    }
    let mut spectrum = leading(x, 1.0);
    if real {
        let mirrored = spectrum.slice(last, 1..length - length / 2).reverse(&[last]).conjugate();
        spectrum = Tensor::concatenate(&[spectrum, mirrored], last);
    }
    let signal = transform(spectrum, 1.0);
    (if real { signal.real() } else { signal }) * (1.0 / total as f64)
}

fn along(x: Tensor<'_>, dim: usize, sign: f64) -> Tensor<'_> {
    transform(x.swap(dim, x.rank() - 1), sign).swap(dim, x.rank() - 1)
}

/// Sums `x[j] * e^(sign * 2 pi i * j * k / n)` over the last dimension, for each `k`.
fn transform(x: Tensor<'_>, sign: f64) -> Tensor<'_> {
    let (shape, last) = (x.shape(), x.rank() - 1);
    let n = shape[last];
    let twiddles = |rows: i64, columns: i64| {
        roots(x, &[rows, columns], iproduct!(0..rows, 0..columns).map(|(j, k)| sign * (j * k % n) as f64 / n as f64))
    };
    match (2..=n.isqrt()).rev().find(|factor| n % factor == 0) {
        Some(rows) if n > SHORT => {
            let grid = along(x.reshape(&[&shape[..last], &[rows, n / rows]].concat()), last, sign);
            let turned = grid * twiddles(rows, n / rows).broadcast(&grid.shape(), &[last, last + 1]);
            transform(turned, sign).swap(last, last + 1).reshape(&shape)
        }
        None if n > SHORT_PRIME => by_convolution(x, sign),
        _ => x.dot(twiddles(n, n), x.element()),
    }
}

/// Uses `2jk = j^2 + k^2 - (k - j)^2`.
fn by_convolution(x: Tensor<'_>, sign: f64) -> Tensor<'_> {
    let last = x.rank() - 1;
    let n = x.size(last);
    let padded = (2 * n as u64).next_power_of_two() as i64;
    let turns = |j: i64| sign * (j * j % (2 * n)) as f64 / (2 * n) as f64;
    let chirp = roots(x, &[n], (0..n).map(turns)).broadcast(&x.shape(), &[last]);
    let filter = roots(x, &[padded], (0..padded).map(|j| -turns(j.min(padded - j))));

    let mut paddings = vec![Padding::default(); x.rank()];
    paddings[last].high = padded - n;
    let spectrum = transform((x * chirp).pad(&paddings, 0.0), -1.0);
    let response = (transform(filter, -1.0) * (1.0 / padded as f64)).broadcast(&spectrum.shape(), &[last]);
    transform(spectrum * response, 1.0).slice(last, 0..n) * chirp
}

/// A constant of the points on the unit circle that are at these fractions of a turn.
fn roots<'c>(near: Tensor<'c>, shape: &[i64], turns: impl Iterator<Item = f64> + Clone) -> Tensor<'c> {
    let part = |of: fn(f64) -> f64| near.table(shape, turns.clone().map(|turn| of(turn * TAU)));
    part(f64::cos).complex(part(f64::sin))
}
