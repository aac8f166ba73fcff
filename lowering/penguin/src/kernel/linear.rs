//! Loop axes, and linear expressions of them.

use std::ops::{BitAnd, BitOr, Sub};

use smallvec::SmallVec;

/// A loop axis of one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Axis(pub u8);

impl Axis {
    /// How many axes one kernel may have: an [`AxisSet`] is one machine word.
    pub const LIMIT: usize = 128;

    pub fn index(self) -> usize {
        self.0.into()
    }
}

pub type Axes = SmallVec<[Axis; 8]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisSet(u128);

impl AxisSet {
    pub const EMPTY: Self = Self(0);

    pub fn of(axes: &[Axis]) -> Self {
        axes.iter().copied().collect()
    }

    pub fn contains(self, axis: Axis) -> bool {
        self.0 >> axis.0 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn within(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    pub fn with(self, axis: Axis) -> Self {
        Self(self.0 | 1 << axis.0)
    }

    pub fn without(self, axis: Axis) -> Self {
        Self(self.0 & !(1 << axis.0))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Axis> {
        std::iter::from_fn(move || {
            let lowest = (!self.is_empty()).then(|| Axis(self.0.trailing_zeros() as u8))?;
            self = self.without(lowest);
            Some(lowest)
        })
    }
}

impl FromIterator<Axis> for AxisSet {
    fn from_iter<I: IntoIterator<Item = Axis>>(axes: I) -> Self {
        axes.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl BitOr for AxisSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for AxisSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for AxisSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// `constant + Σ coefficient × variable`. Terms are sorted and never zero, so equal expressions compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear<V = Axis> {
    pub constant: i64,
    terms: SmallVec<[(V, i64); 4]>,
}

impl<V> Default for Linear<V> {
    fn default() -> Self {
        Self { constant: 0, terms: SmallVec::new() }
    }
}

impl<V: Copy + Ord> Linear<V> {
    pub fn constant(constant: i64) -> Self {
        Self { constant, terms: SmallVec::new() }
    }

    pub fn variable(variable: V) -> Self {
        Self::default().plus_term(variable, 1)
    }

    pub fn terms(&self) -> &[(V, i64)] {
        &self.terms
    }

    pub fn as_constant(&self) -> Option<i64> {
        if self.terms.is_empty() { Some(self.constant) } else { None }
    }

    pub fn coefficient(&self, variable: V) -> i64 {
        self.terms.iter().find(|term| term.0 == variable).map_or(0, |term| term.1)
    }

    pub fn plus(mut self, constant: i64) -> Self {
        self.constant += constant;
        self
    }

    pub fn plus_term(mut self, variable: V, coefficient: i64) -> Self {
        match self.terms.binary_search_by_key(&variable, |term| term.0) {
            _ if coefficient == 0 => {}
            Ok(at) if self.terms[at].1 == -coefficient => drop(self.terms.remove(at)),
            Ok(at) => self.terms[at].1 += coefficient,
            Err(at) => self.terms.insert(at, (variable, coefficient)),
        }
        self
    }

    pub fn plus_scaled(self, other: &Self, factor: i64) -> Self {
        let sum = self.plus(other.constant * factor);
        other.terms.iter().fold(sum, |sum, &(variable, coefficient)| sum.plus_term(variable, coefficient * factor))
    }

    pub fn scaled(&self, factor: i64) -> Self {
        Self::default().plus_scaled(self, factor)
    }

    pub fn without(mut self, variable: V) -> Self {
        self.terms.retain(|term| term.0 != variable);
        self
    }

    /// Whether `divisor` divides the constant and every coefficient.
    pub fn is_multiple_of(&self, divisor: i64) -> bool {
        self.terms.iter().map(|term| term.1).chain([self.constant]).all(|number| number % divisor == 0)
    }

    pub fn divided(mut self, divisor: i64) -> Self {
        assert!(self.is_multiple_of(divisor), "a position is not a multiple of {divisor}");
        self.constant /= divisor;
        self.terms.iter_mut().for_each(|term| term.1 /= divisor);
        self
    }
}

impl Linear {
    /// The row-major position of a point of `axes`.
    pub fn row_major(axes: &[Axis], extents: &[i64]) -> Self {
        axes.iter()
            .fold(Self::default(), |outer, &axis| Self::variable(axis).plus_scaled(&outer, extents[axis.index()]))
    }

    pub fn axes(&self) -> AxisSet {
        self.terms.iter().map(|term| term.0).collect()
    }

    /// Whether each axis steps past all that the shorter steps reach, so that no two points have the same value.
    pub fn is_nested(&self, extents: &[i64]) -> bool {
        let mut steps: Vec<_> = self.terms.iter().map(|&(axis, step)| (step.abs(), extents[axis.index()])).collect();
        steps.sort_unstable();
        steps
            .into_iter()
            .try_fold(0, |reach, (step, extent)| (step > reach).then_some(reach + step * (extent - 1)))
            .is_some()
    }

    /// The axis that takes the shortest steps.
    pub fn innermost(&self) -> Option<Axis> {
        self.terms.iter().min_by_key(|term| term.1.abs()).map(|term| term.0)
    }

    /// The least and the greatest value over all points.
    pub fn bounds(&self, extents: &[i64]) -> (i64, i64) {
        self.terms.iter().fold((self.constant, self.constant), |(low, high), &(axis, coefficient)| {
            let reach = coefficient * (extents[axis.index()] - 1);
            (low + reach.min(0), high + reach.max(0))
        })
    }

    /// Reads this row-major position in a tensor of `shape` as one linear index per dimension.
    pub fn delinearize(&self, shape: &[i64], extents: &[i64]) -> Result<Vec<Self>, Obstacle> {
        let mut indices = vec![Self::default(); shape.len()];
        for (index, digit) in indices.iter_mut().zip(digits(self.bounds(extents).0, shape)) {
            index.constant = digit;
        }
        for &(axis, coefficient) in &self.terms {
            let last = extents[axis.index()] - 1;
            for ((index, step), &size) in indices.iter_mut().zip(digits(coefficient.abs(), shape)).zip(shape) {
                if step * last >= size {
                    let splits = size % step == 0 && size > step && (last + 1) % (size / step) == 0;
                    return Err(if splits { Obstacle::Spans { axis, inner: size / step } } else { Obstacle::Carries });
                }
                // An axis that runs backwards is at its least address on its last step.
                let start = if coefficient < 0 { step * last } else { 0 };
                *index = Self::constant(start).plus_term(axis, step * coefficient.signum()).plus_scaled(index, 1);
            }
        }
        let (low, high) = self.bounds(extents);
        let inside = low >= 0 && high < shape.iter().product();
        let fits = indices.iter().zip(shape).all(|(index, &size)| index.bounds(extents).1 < size);
        if inside && fits { Ok(indices) } else { Err(Obstacle::Carries) }
    }
}

/// Why a position is not linear in each dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// `axis` runs over several dimensions. Splitting off `inner` steps would separate them.
    Spans { axis: Axis, inner: i64 },
    /// One dimension overflows into the next, and no split helps.
    Carries,
}

/// `position` in the mixed radix of `shape`, outermost first.
fn digits(mut position: i64, shape: &[i64]) -> Vec<i64> {
    let mut digits = vec![0; shape.len()];
    for (digit, &size) in digits.iter_mut().zip(shape).rev() {
        (*digit, position) = (position % size, position / size);
    }
    digits
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    fn at(linear: &Linear, point: &[i64]) -> i64 {
        linear.constant
            + linear.terms().iter().map(|(axis, coefficient)| coefficient * point[axis.index()]).sum::<i64>()
    }

    #[test]
    fn an_axis_over_two_dimensions_asks_for_a_split() {
        let flat = Linear::variable(Axis(0));
        assert_eq!(flat.delinearize(&[4, 6], &[24]), Err(Obstacle::Spans { axis: Axis(0), inner: 6 }));
        assert_eq!(flat.delinearize(&[4, 6], &[20]), Err(Obstacle::Carries));
    }

    proptest! {
        #[test]
        fn indices_name_the_same_element(
            shape in prop::collection::vec(1..9i64, 1..4),
            terms in prop::collection::vec((1..5i64, -12..30i64), 0..3),
            constant in 0..60i64,
        ) {
            let extents = terms.iter().map(|term| term.0).collect_vec();
            let flat = (0..).zip(&terms).fold(Linear::constant(constant), |sum, (n, term)| sum.plus_term(Axis(n), term.1));
            if let Ok(indices) = flat.delinearize(&shape, &extents) {
                for point in extents.iter().map(|&extent| 0..extent).multi_cartesian_product() {
                    let mut position = 0;
                    for (index, size) in indices.iter().zip(&shape) {
                        prop_assert!((0..*size).contains(&at(index, &point)));
                        position = position * size + at(index, &point);
                    }
                    prop_assert_eq!(position, at(&flat, &point));
                }
            }
        }
    }
}
