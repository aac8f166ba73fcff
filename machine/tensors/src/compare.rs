//! Judges a result beside a reference.

use std::fmt;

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

    fn pairs(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> + Clone {
        self.ty.elements(self.got).zip(self.ty.elements(self.reference))
    }

    pub(crate) fn mismatch(self, position: usize, reason: String) -> Mismatch {
        let (got, reference) = self.pairs().nth(position).expect("the position is inside the tensor");
        let mut rest = position as u64;
        let mut index = self.ty.shape.clone();
        for extent in index.iter_mut().rev() {
            (*extent, rest) = (rest % *extent, rest / *extent);
        }
        Mismatch { index, got: show(self.ty.element, got), expected: show(self.ty.element, reference), reason }
    }
}

pub fn same(x: f64, y: f64) -> bool {
    x == y || x.is_nan() && y.is_nan()
}

/// What follows the tensor's name.
impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, got, expected, reason } = self;
        write!(f, "{index:?} is {got}, but the reference gives {expected}: {reason}")
    }
}
