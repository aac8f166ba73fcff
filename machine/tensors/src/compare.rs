//! Judges a result beside a reference.

use std::fmt;

use floe_isa::{DType, ElementType};

use crate::{
    TensorType,
    element::{is_exact, show, value},
};

/// An element that is wrong, or the worst of a tensor that is wrong as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub index: Vec<u64>,
    pub got: String,
    pub expected: String,
    /// The test that it fails, with its figures.
    pub reason: String,
}

/// One tensor as the compiled program gives it, and as the reference does in the same types.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub ty: &'a TensorType,
    pub got: &'a [u8],
    pub reference: &'a [u8],
}

impl Comparison<'_> {
    /// Each float must be within `absolute + percent / 100 * |reference|`, and each integer equal.
    pub fn within_tolerance(self, percent: f64, absolute: f64) -> Result<(), Mismatch> {
        let element = self.ty.element;
        let passes = |(got, reference): (&[u8], &[u8])| {
            let (x, y) = (value(element, got), value(element, reference));
            let near = y.is_finite() && (x - y).abs() <= absolute + percent / 100.0 * y.abs();
            if is_exact(element) { got == reference } else { near || same(x, y) }
        };
        let failures: Vec<usize> =
            self.pairs().enumerate().filter(|&(_, pair)| !passes(pair)).map(|(at, _)| at).collect();
        let Some(&first) = failures.first() else { return Ok(()) };
        let (failed, all) = (failures.len(), self.pairs().len());
        Err(self.mismatch(
            first,
            format!("{failed} of {all} elements are outside the tolerance of {percent}% + {absolute}"),
        ))
    }

    /// Rounding is no fault, and a deep model can magnify it without bound. So the result may be a few times as far
    /// from `exact` as the reference is. `exact` is the same tensor computed with every float an `f64`.
    pub fn within_rounding(self, exact: &[u8]) -> Result<(), Mismatch> {
        if is_exact(self.ty.element) {
            self.integers_within_rounding(exact)
        } else {
            self.floats_within_rounding(exact)
        }
    }

    /// An integer that floats decide, such as an argmax, can change with their rounding. Any other cannot.
    fn integers_within_rounding(self, exact: &[u8]) -> Result<(), Mismatch> {
        let triples = self.pairs().zip(self.ty.elements(exact)).enumerate();
        let unstable = triples.clone().filter(|(_, ((_, reference), exact))| reference != exact).count();
        let mut wrong = triples.filter(|(_, ((got, reference), exact))| got != reference && got != exact);
        let Some((first, _)) = wrong.next() else { return Ok(()) };
        let (count, tolerance) = (1 + wrong.count(), unstable * MARGIN as usize);
        let reason = format!("{count} elements differ, and the tolerance for rounding is {tolerance}");
        if count > tolerance { Err(self.mismatch(first, reason)) } else { Ok(()) }
    }

    fn floats_within_rounding(self, exact: &[u8]) -> Result<(), Mismatch> {
        let element = self.ty.element;
        let (mut ours, mut own, mut size) = (Norms::default(), Norms::default(), Norms::default());
        for (at, ((got, reference), exact)) in self.pairs().zip(exact.as_chunks().0).enumerate() {
            let (got, reference, exact) = (value(element, got), value(element, reference), f64::from_le_bytes(*exact));
            if [got, reference, exact].iter().all(|x| x.is_finite()) {
                ours.add(at, got - exact);
                own.add(at, reference - exact);
                size.add(at, exact);
            } else if ![reference, exact].iter().any(|&x| same(got, x) || got.is_finite() && x.is_finite()) {
                return Err(self.mismatch(at, "no tolerance covers an infinity or a NaN".to_owned()));
            }
        }
        // Over a few elements, the reference's own error can be small by luck.
        let luck = 1000.0 / (self.pairs().len() as f64).powi(2);
        let check = |what: &str, margin: f64, norm: fn(&Norms) -> f64| {
            let (error, own, size) = (norm(&ours), norm(&own), norm(&size));
            let tolerance = margin * (own + unit(element) * size + FLUSHED) + (luck * own).min(0.05 * size);
            let [error_share, tolerance_share, own_share] = [error, tolerance, own].map(|x| 100.0 * x / size);
            let reason = format!(
                "{what} is {error_share:.2e}% of the exact result's, over the tolerance of {tolerance_share:.2e}%; \
                 rounding alone gives the reference {own_share:.2e}%"
            );
            if error > tolerance { Err(self.mismatch(ours.largest_at, reason)) } else { Ok(()) }
        };
        check("the error's norm", MARGIN, |norms| norms.squares.sqrt())?;
        // One wrong element among millions hardly moves the norm.
        check("the error's largest element", 2.0 * MARGIN, |norms| norms.largest)
    }

    fn pairs(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> + Clone {
        self.ty.elements(self.got).zip(self.ty.elements(self.reference))
    }

    fn mismatch(self, position: usize, reason: String) -> Mismatch {
        let (got, reference) = self.pairs().nth(position).expect("the position is inside the tensor");
        let mut rest = position as u64;
        let mut index = self.ty.shape.clone();
        for extent in index.iter_mut().rev() {
            (*extent, rest) = (rest % *extent, rest / *extent);
        }
        Mismatch { index, got: show(self.ty.element, got), expected: show(self.ty.element, reference), reason }
    }
}

/// How many times the reference's own error is still only rounding.
const MARGIN: f64 = 4.0;
/// What is lost where a result is too small for fp32 to hold in full.
const FLUSHED: f64 = f32::MIN_POSITIVE as f64;

/// The relative error that a result of this type may have, however exact the reference happens to be. For the narrow
/// types it is one rounding, and for the wide ones a few roundings in each of many operations.
fn unit(element: ElementType) -> f64 {
    match element {
        ElementType::F64 => 1e-14,
        ElementType::Native(DType::F16 | DType::TF32) => 2f64.powi(-11),
        ElementType::Native(DType::BF16) => 2f64.powi(-8),
        ElementType::F8E4M3FN | ElementType::Native(DType::F8E4M3) => 2f64.powi(-4),
        ElementType::Native(DType::F8E5M2) => 2f64.powi(-3),
        _ => 2e-6,
    }
}

fn same(x: f64, y: f64) -> bool {
    x == y || x.is_nan() && y.is_nan()
}

#[derive(Default)]
struct Norms {
    squares: f64,
    largest: f64,
    largest_at: usize,
}

impl Norms {
    fn add(&mut self, at: usize, x: f64) {
        self.squares += x * x;
        if x.abs() > self.largest {
            (self.largest, self.largest_at) = (x.abs(), at);
        }
    }
}

/// What follows the tensor's name.
impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, got, expected, reason } = self;
        write!(f, "{index:?} is {got}, but the reference gives {expected}: {reason}")
    }
}
