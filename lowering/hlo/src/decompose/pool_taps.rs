//! The gradient of a max or min pool with a small window, one *tap* at a time: one position within the window.
//!
//! Each window first finds the number of the tap that it chose. The elements with one remainder by the stride are then
//! met by the same few taps. So all the work is elementwise, on tensors with one element for each window.

use floe_hlo::{
    Direction::{Eq, Gt, Lt},
    Padding, Slide,
};
use floe_mlir::Type;
use itertools::{Itertools, izip};

use crate::tensor::{Combiner, Tensor};

/// Each tap is a few ops, and so is each remainder.
const MOST_TAPS: i64 = 256;

/// A pool of floats that takes the first of equal extremes.
pub struct Pool<'c> {
    operand: Tensor<'c>,
    slides: Vec<Slide>,
    combiner: Combiner,
}

impl<'c> Pool<'c> {
    pub fn new(operand: Tensor<'c>, slides: &[Slide], combiner: Combiner) -> Option<Self> {
        let taps = slides.iter().try_fold(1i64, |taps, slide| taps.checked_mul(slide.size.max(slide.stride)))?;
        let has_windows = izip!(slides, operand.shape()).all(|(slide, size)| size > 0 && slide.positions(size) > 0);
        let fits = operand.element().is_float() && operand.width() <= 32 && taps <= MOST_TAPS;
        (fits && has_windows).then(|| Self { operand, slides: slides.to_vec(), combiner })
    }

    /// For each element, the sum of `source` over the windows that chose it.
    pub fn gradient(&self, source: Tensor<'c>) -> Tensor<'c> {
        // With this padding, every element has a window for each tap that could meet it.
        let margins = izip!(&self.slides, self.operand.shape(), source.shape()).map(|(slide, size, windows)| {
            let steps = ((slide.padding.low + size + slide.stride - 1) / slide.stride).max(1);
            Padding { low: (slide.size - 1) / slide.stride, high: steps - windows, interior: 0 }
        });
        let margins = margins.collect_vec();
        let padded = self.interleaved([self.chosen().pad(&margins, -1.0), source.pad(&margins, 0.0)], &[]);

        let unpad = izip!(&self.slides, self.operand.shape(), padded.shape()).map(|(slide, size, padded)| Padding {
            low: -slide.padding.low,
            high: slide.padding.low + size - padded,
            interior: 0,
        });
        padded.pad(&unpad.collect_vec(), 0.0)
    }

    /// The taps are numbered in row-major order.
    fn number(&self, tap: &[i64]) -> i64 {
        izip!(&self.slides, tap).fold(0, |number, (slide, offset)| number * slide.size + offset)
    }

    /// The number of the first tap of each window that its extreme does not beat.
    fn chosen(&self) -> Tensor<'c> {
        let x = self.operand.widen();
        let (loses, filler) =
            if self.combiner == Combiner::Max { (Lt, f64::NEG_INFINITY) } else { (Gt, f64::INFINITY) };
        let padded = x.pad(&self.slides.iter().map(|slide| slide.padding).collect_vec(), filler);
        let unpadded = self.slides.iter().map(|&slide| Slide { padding: Padding::default(), ..slide });
        let best = padded.pool(self.combiner, &unpadded.collect_vec());

        let numbers = self.slides.iter().map(|slide| 0..slide.size).multi_cartesian_product().map(|tap| {
            let elements = izip!(0.., &self.slides, &tap).fold(padded, |x, (dim, slide, &offset)| {
                x.slice_by(dim, offset..offset + (best.size(dim) - 1) * slide.stride + 1, slide.stride)
            });
            elements.compare(loses, best).convert(x.f32()) * MOST_TAPS + self.number(&tap)
        });
        let first = numbers.reduce(Tensor::min).expect("a window has a tap");
        self.first_inside(best).map_or(first, |inside| first.max(inside))
    }

    /// The first tap of each window that is not padding, if that is not always 0. Padding ties with an infinity.
    fn first_inside(&self, windows: Tensor<'c>) -> Option<Tensor<'c>> {
        let padded = self.slides.iter().enumerate().filter(|(_, slide)| slide.padding.low > 0);
        let skipped = padded.map(|(dim, slide)| {
            let later_taps: i64 = self.slides[dim + 1..].iter().map(|slide| slide.size).product();
            let places = Tensor::iota(windows.builder(), Type::tensor(&[windows.size(dim)], windows.f32()), 0);
            ((places * -slide.stride + slide.padding.low).max(0.0) * later_taps).broadcast(&windows.shape(), &[dim])
        });
        skipped.reduce(|sum, term| sum + term)
    }

    /// The gradient at the padded elements that have these `remainders` along the first dimensions.
    fn interleaved(&self, windows: [Tensor<'c>; 2], remainders: &[i64]) -> Tensor<'c> {
        let dim = remainders.len();
        let Some(slide) = self.slides.get(dim) else { return self.received(windows, remainders) };
        let parts = (0..slide.stride).map(|next| self.interleaved(windows, &[remainders, &[next]].concat()));
        let parts = parts.collect_vec();
        let mut shape = parts[0].shape();
        shape[dim] *= slide.stride;
        if let [only] = parts[..] { only } else { Tensor::stack(&parts, dim + 1).reshape(&shape) }
    }

    /// The same with a remainder along every dimension.
    fn received(&self, [chosen, source]: [Tensor<'c>; 2], remainders: &[i64]) -> Tensor<'c> {
        let shifted = |windows: Tensor<'c>, tap: &[i64]| {
            izip!(0.., &self.slides, tap).fold(windows, |x, (dim, slide, offset)| {
                let (margin, back) = ((slide.size - 1) / slide.stride, offset / slide.stride);
                x.slice(dim, margin - back..x.size(dim) - back)
            })
        };
        let offsets =
            izip!(&self.slides, remainders).map(|(slide, &first)| (first..slide.size).step_by(slide.stride as usize));
        let sent = offsets
            .multi_cartesian_product()
            .map(|tap| shifted(chosen, &tap).compare(Eq, self.number(&tap)).select(shifted(source, &tap), 0.0));
        sent.reduce(|sum, term| sum + term).unwrap_or_else(|| shifted(source, &vec![0; remainders.len()]).like(0.0))
    }
}
