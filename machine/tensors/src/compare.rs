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
    /// from `exact` as the reference is, or as `liberal` is. `exact` is the same tensor computed with every float an
    /// `f64`, and `liberal` is that with the liberties that a compiler may take.
    pub fn within_rounding(self, exact: &[u8], liberal: Option<&[u8]>) -> Result<(), Mismatch> {
        let liberal = liberal.unwrap_or(exact);
        if is_exact(self.ty.element) {
            self.integers_within_rounding(exact, liberal)
        } else {
            self.floats_within_rounding(exact, liberal)
        }
    }

    /// An integer that floats decide, such as an argmax, can change with their rounding. Any other cannot.
    fn integers_within_rounding(self, exact: &[u8], liberal: &[u8]) -> Result<(), Mismatch> {
        let rows = self.pairs().zip(self.ty.elements(exact).zip(self.ty.elements(liberal)));
        let rows = rows.map(|((got, reference), (exact, liberal))| (got, [reference, exact, liberal]));
        let unstable = rows.clone().filter(|(_, [first, others @ ..])| others != &[*first; 2]).count();
        let mut wrong = rows.enumerate().filter(|(_, (got, references))| !references.contains(got));
        let Some((first, _)) = wrong.next() else { return Ok(()) };
        let (count, tolerance) = (1 + wrong.count(), unstable * MARGIN as usize);
        let reason = format!("{count} elements differ, and the tolerance for rounding is {tolerance}");
        if count > tolerance { Err(self.mismatch(first, reason)) } else { Ok(()) }
    }

    fn floats_within_rounding(self, exact: &[u8], liberal: &[u8]) -> Result<(), Mismatch> {
        let element = self.ty.element;
        let mut by_binade = vec![Errors::default(); f64::MAX_EXP as usize];
        // Where the reference overflows and the exact result does not, nothing measures the rounding.
        let mut unmeasured = Errors::default();
        let wide = exact.as_chunks().0.iter().zip(liberal.as_chunks().0);
        for (at, ((got, reference), (exact, liberal))) in self.pairs().zip(wide).enumerate() {
            let [got, reference] = [got, reference].map(|bytes| value(element, bytes));
            let [exact, liberal] = [*exact, *liberal].map(f64::from_le_bytes);
            let references = [reference, exact, liberal];
            if !references.iter().any(|&x| same(got, x) || got.is_finite() && x.is_finite()) {
                return Err(self.mismatch(at, "no tolerance covers an infinity or a NaN".to_owned()));
            }
            // Beside a pole or the edge of a domain, rounding can give any finite value.
            if !got.is_finite() || !exact.is_finite() {
                continue;
            }
            let liberty = if liberal.is_finite() { (liberal - exact).abs() } else { 0.0 };
            if reference.is_finite() {
                let magnitude = [got, reference, exact].map(f64::abs).into_iter().fold(1.0, f64::max);
                let binade = (magnitude.to_bits() >> 52) - (1f64.to_bits() >> 52);
                by_binade[binade as usize].add(at, got - exact, liberty.max((reference - exact).abs()), exact);
            } else {
                unmeasured.add(at, got - exact, liberty.max(UNKNOWN_ROUNDING * exact.abs()), exact);
            }
        }

        let judge = |errors: &Errors| errors.judge(element).map_err(|why| self.mismatch(errors.ours.largest_at, why));
        // Elements that dwarf the others, as a mask's do, must not lend them their slack.
        let (mut smaller, mut gap) = (Errors::default(), 0);
        for errors in &by_binade {
            if errors.count == 0 {
                gap += 1;
                continue;
            }
            if gap >= LEAST_GAP && gap * smaller.count >= UNLIKELY_BITS {
                judge(&smaller)?;
            }
            smaller.merge(errors);
            gap = 0;
        }
        judge(&smaller)?;
        unmeasured.own.merge(&smaller.own);
        judge(&unmeasured)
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
/// The relative error that is put down to rounding where the reference's own says too little.
const UNKNOWN_ROUNDING: f64 = 0.05;
/// How many empty powers of two set the elements below them apart. All elements under 2 count as one power, since
/// what is left of a cancellation is as uncertain as its terms.
const LEAST_GAP: usize = 8;
/// Cancellation puts `n` elements below a gap of `g` powers with odds of 2^-(g n). From here on, that is not the cause.
const UNLIKELY_BITS: usize = 24;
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

/// Over some of a tensor's elements: our error, the references' own, and the exact result.
#[derive(Clone, Default)]
struct Errors {
    count: usize,
    ours: Norms,
    own: Norms,
    size: Norms,
}

impl Errors {
    fn add(&mut self, at: usize, ours: f64, own: f64, exact: f64) {
        self.count += 1;
        self.ours.add(at, ours);
        self.own.add(at, own);
        self.size.add(at, exact);
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.ours.merge(&other.ours);
        self.own.merge(&other.own);
        self.size.merge(&other.size);
    }

    fn judge(&self, element: ElementType) -> Result<(), String> {
        // Over a few elements, the reference's own error can be small by luck.
        let luck = 1000.0 / (self.count.max(1) as f64).powi(2);
        let check = |what: &str, margin: f64, norm: fn(&Norms) -> f64| {
            let [error, own, size] = [&self.ours, &self.own, &self.size].map(norm);
            let tolerance = margin * (own + unit(element) * size + FLUSHED) + (luck * own).min(UNKNOWN_ROUNDING * size);
            let figure = |x: f64| if size > 0.0 { format!("{:.2e}%", 100.0 * x / size) } else { format!("{x:.2e}") };
            let basis = if size > 0.0 { "of the exact result's" } else { "where the exact result is 0" };
            if error > tolerance {
                let [error, tolerance, own] = [error, tolerance, own].map(figure);
                return Err(format!(
                    "{what} is {error} {basis}, over the tolerance of {tolerance}; \
                     rounding alone gives the reference {own}"
                ));
            }
            Ok(())
        };
        check("the error's norm", MARGIN, |norms| norms.squares.sqrt())?;
        // One wrong element among millions hardly moves the norm.
        check("the error's largest element", 2.0 * MARGIN, |norms| norms.largest)
    }
}

#[derive(Clone, Default)]
struct Norms {
    squares: f64,
    largest: f64,
    largest_at: usize,
}

impl Norms {
    fn add(&mut self, at: usize, x: f64) {
        self.merge(&Self { squares: x * x, largest: x.abs(), largest_at: at });
    }

    fn merge(&mut self, other: &Self) {
        self.squares += other.squares;
        if other.largest > self.largest {
            (self.largest, self.largest_at) = (other.largest, other.largest_at);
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
