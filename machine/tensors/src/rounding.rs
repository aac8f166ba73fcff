//! Decides whether rounding explains the difference between a result and its reference.
//!
//! It knows nothing of the program. All its evidence is other runs of it: the reference in the program's own types,
//! the exact result, and as many shaken runs as it takes, in which each rounding errs at random. More evidence never
//! turns a pass into a failure.

use floe_isa::{DType, ElementType};

use crate::{
    Comparison, Mismatch,
    compare::same,
    element::{is_exact, value},
};

/// How many times the reference's own error is still only rounding. A shaken run errs by about as much.
const MARGIN: f64 = 4.0;
/// Elements are judged in classes, each of which reaches this many powers of two above the one before.
const CLASS_BITS: usize = 8;
/// What is lost where a result is too small for fp32 to hold in full.
const FLUSHED: f64 = f32::MIN_POSITIVE as f64;

/// One result, and what the runs so far have shown of it.
pub struct Evidence<'a> {
    comparison: Comparison<'a>,
    /// With every float an `f64`.
    exact: &'a [u8],
    /// The elements that no run has matched: an integer by its value, a float by being finite or the same.
    unmatched: Vec<Unmatched>,
    /// For each class of floats, the largest error of any run.
    own: Vec<Norms>,
}

struct Unmatched {
    at: usize,
    /// How far below and above an integer the nearest runs have come.
    below: f64,
    above: f64,
}

impl<'a> Evidence<'a> {
    pub fn new(comparison: Comparison<'a>, exact: &'a [u8]) -> Self {
        let Comparison { ty, got, reference } = comparison;
        let differs =
            |&(_, (got, reference)): &(usize, (&[u8], &[u8]))| !matches(ty.element, got, ty.element, reference);
        let differing = ty.elements(got).zip(ty.elements(reference)).enumerate().filter(differs);
        let unmatched = differing.map(|(at, _)| Unmatched { at, below: f64::INFINITY, above: f64::INFINITY }).collect();
        let mut evidence = Self { comparison, exact, unmatched, own: Vec::new() };
        evidence.match_with(ty.element, reference);
        evidence.match_with(evidence.wide(), exact);
        evidence.own = evidence.errors(ty.element, reference);
        evidence
    }

    /// Takes in a shaken run, whose every float is an `f64`.
    pub fn add_shaken(&mut self, run: &[u8]) {
        self.match_with(self.wide(), run);
        let errors = self.errors(self.wide(), run);
        for (own, shaken) in self.own.iter_mut().zip(errors) {
            own.norm = own.norm.max(shaken.norm / MARGIN);
            own.largest = own.largest.max(shaken.largest / MARGIN);
        }
    }

    pub fn verdict(&self) -> Result<(), Mismatch> {
        let Comparison { ty, got, .. } = self.comparison;
        if let Some(first) = self.unmatched.first() {
            let (count, all) = (self.unmatched.len(), ty.elements(got).len());
            let how = if is_exact(ty.element) { "differ" } else { "differ in being infinite or NaN" };
            let reason = format!("{count} of {all} elements {how}, which no tolerance for rounding covers");
            return Err(self.comparison.mismatch(first.at, reason));
        }
        let sizes = self.by_class(|_, exact| exact);
        for ((error, own), size) in self.errors(ty.element, got).iter().zip(&self.own).zip(&sizes) {
            let check = |what: &str, margin: f64, measure: fn(&Norms) -> f64| {
                let [found, own, size] = [error, own, size].map(measure);
                let tolerance = margin * (own + unit(ty.element) * size + FLUSHED);
                if found > tolerance {
                    return Err(self
                        .comparison
                        .mismatch(error.largest_at, excess(what, [found, tolerance, own], size)));
                }
                Ok(())
            };
            check("the error's norm", MARGIN, |norms| norms.norm)?;
            // One wrong element among millions hardly moves the norm.
            check("the error's largest element", 2.0 * MARGIN, |norms| norms.largest)?;
        }
        Ok(())
    }

    /// The type of the exact and the shaken results.
    fn wide(&self) -> ElementType {
        let element = self.comparison.ty.element;
        if is_exact(element) { element } else { ElementType::F64 }
    }

    fn match_with(&mut self, run_type: ElementType, run: &[u8]) {
        let Comparison { ty, got, .. } = self.comparison;
        self.unmatched.retain_mut(|open| {
            let (ours, theirs) = (nth(ty.element, got, open.at), nth(run_type, run, open.at));
            if matches(ty.element, ours, run_type, theirs) {
                return false;
            }
            if !is_exact(ty.element) {
                return true;
            }
            // An integer that measures a float can take more values than there are runs. Rival indices are seldom near.
            let (ours, theirs) = (value(ty.element, ours), value(run_type, theirs));
            let side = if theirs < ours { &mut open.below } else { &mut open.above };
            *side = side.min((theirs - ours).abs());
            open.below + open.above > 8.0 + ours.abs() / 16.0
        });
    }

    fn errors(&self, run_type: ElementType, run: &[u8]) -> Vec<Norms> {
        self.by_class(|at, exact| value(run_type, nth(run_type, run, at)) - exact)
    }

    /// The norms of `measure`, where it and the exact result are finite. Each class holds those before it, so that
    /// elements that dwarf the others, as a mask's do, do not lend them their slack.
    fn by_class(&self, measure: impl Fn(usize, f64) -> f64) -> Vec<Norms> {
        if is_exact(self.comparison.ty.element) {
            return Vec::new();
        }
        let mut classes = vec![Norms::default(); f64::MAX_EXP as usize / CLASS_BITS];
        for (at, &bytes) in self.exact.as_chunks().0.iter().enumerate() {
            let exact = f64::from_le_bytes(bytes);
            let x = measure(at, exact).abs();
            if x.is_finite() {
                let binade = (exact.abs().max(1.0).to_bits() >> 52) - (1f64.to_bits() >> 52);
                classes[binade as usize / CLASS_BITS].merge(Norms { norm: x, largest: x, largest_at: at });
            }
        }
        for class in 1..classes.len() {
            let smaller = classes[class - 1];
            classes[class].merge(smaller);
        }
        classes
    }
}

fn nth(element: ElementType, data: &[u8], at: usize) -> &[u8] {
    let width = element.bytes() as usize;
    &data[at * width..][..width]
}

fn matches(element: ElementType, ours: &[u8], run_type: ElementType, theirs: &[u8]) -> bool {
    if is_exact(element) {
        return ours == theirs;
    }
    let (x, y) = (value(element, ours), value(run_type, theirs));
    same(x, y) || x.is_finite() && y.is_finite()
}

/// The relative error that a result of this type may have, however exact the reference happens to be. For the narrow
/// types it is one rounding, and for the wide ones a few roundings in each of many operations.
fn unit(element: ElementType) -> f64 {
    match element {
        ElementType::F64 => 1e-14,
        ElementType::Native(DType::F16 | DType::TF32) => 2f64.powi(-11),
        ElementType::Native(DType::BF16) => 2f64.powi(-8),
        ElementType::F8E4M3FN | ElementType::Native(DType::F8E4M3) => 2f64.powi(-4),
        ElementType::Native(DType::F8E5M2) => 2f64.powi(-3),
        ElementType::Small(format) => 0.5f64.powi(format.layout().mantissa_bits as i32 + 1),
        _ => 2e-6,
    }
}

fn excess(what: &str, figures: [f64; 3], size: f64) -> String {
    let figure = |x: f64| if size > 0.0 { format!("{:.2e}%", 100.0 * x / size) } else { format!("{x:.2e}") };
    let basis = if size > 0.0 { "of the exact result's" } else { "where the exact result is 0" };
    let [error, tolerance, own] = figures.map(figure);
    format!("{what} is {error} {basis}, over the tolerance of {tolerance}; rounding alone gives the reference {own}")
}

#[derive(Clone, Copy, Default)]
struct Norms {
    norm: f64,
    largest: f64,
    largest_at: usize,
}

impl Norms {
    fn merge(&mut self, other: Self) {
        self.norm = self.norm.hypot(other.norm);
        if other.largest > self.largest {
            (self.largest, self.largest_at) = (other.largest, other.largest_at);
        }
    }
}
