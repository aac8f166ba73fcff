//! Resizing images, with the sampling rules of TensorFlow, whose custom calls the frameworks reuse.

use floe_hlo::Direction::Ne;
use itertools::Itertools;

use crate::tensor::{Combiner, Tensor};

#[derive(Clone, Copy)]
pub struct Resize {
    pub bilinear: bool,
    /// Whether this is the transpose of the resize from the result's size to the operand's.
    pub gradient: bool,
    pub align_corners: bool,
    pub half_pixel: bool,
}

impl Resize {
    /// `images` and `shape` have the dimensions batch, height, width and features.
    pub fn apply<'c>(self, images: Tensor<'c>, shape: &[i64]) -> Tensor<'c> {
        [1, 2].into_iter().fold(images, |x, dim| self.along(x, dim, shape[dim]))
    }

    fn along(self, x: Tensor<'_>, dim: usize, size: i64) -> Tensor<'_> {
        let (b, own) = (x.builder(), x.size(dim));
        if !self.bilinear && !self.gradient {
            let sources = (0..size).map(|pixel| self.taps(own, size, pixel)[0].0).collect_vec();
            return x.take(dim, Tensor::list(b, x.signed(32), &sources), 0);
        }
        let (from, to) = if self.gradient { (size, own) } else { (own, size) };
        let mut terms = vec![Vec::new(); size as usize];
        for pixel in (0..to).filter(|_| from > 0) {
            for (source, weight) in self.taps(from, to, pixel).into_iter().filter(|&(_, weight)| weight != 0.0) {
                let (written, read) = if self.gradient { (source, pixel) } else { (pixel, source) };
                terms[written as usize].push((read, weight));
            }
        }

        // A product with a matrix of weights would take an infinity or a NaN to every pixel, through the zeros.
        let most = terms.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let padded = terms.into_iter().flat_map(|terms| terms.into_iter().pad_using(most, |_| (0, 0.0)));
        let (sources, weights): (Vec<i64>, Vec<f64>) = padded.unzip();
        let table = [size, most as i64];
        let x = if x.element().is_float() { x.widen() } else { x.convert(x.f32()) };
        let read = x.take(dim, Tensor::list(b, x.signed(32), &sources).reshape(&table), 0);
        let weights = x.table(&table, weights).convert(x.element()).broadcast(&read.shape(), &[dim, dim + 1]);
        weights.compare(Ne, 0.0).select(read * weights, 0.0).reduce(Combiner::Add, &[dim + 1])
    }

    /// The two of `from` pixels that make pixel number `pixel` of `to`, and their weights.
    fn taps(self, from: i64, to: i64, pixel: i64) -> [(i64, f64); 2] {
        let (span, steps) = if self.align_corners && to > 1 { (from - 1, to - 1) } else { (from, to) };
        let centre = if self.half_pixel { 0.5 } else { 0.0 };
        let place = (pixel as f64 + centre) * span as f64 / steps as f64;
        let clamped = |place: f64| (place as i64).clamp(0, from - 1);
        if !self.bilinear {
            return [(clamped(if self.align_corners { place.round() } else { place }), 1.0), (0, 0.0)];
        }
        let below = (place - centre).floor();
        let fraction = place - centre - below;
        [(clamped(below), 1.0 - fraction), (clamped(below + 1.0), fraction)]
    }
}
