//! The linear indices of loads and stores.

use std::ops::{Add, Mul, Neg, Sub};

use floe_mlir::Value;

/// A constant plus constant multiples of `index` values. Build one with `Index::from(axis) * 2 + other + 3`.
///
/// Arithmetic keeps each value in at most one term, and drops a term whose multiple is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index<'c> {
    pub constant: i64,
    pub terms: Vec<(Value<'c>, i64)>,
}

impl<'c> Index<'c> {
    pub fn multiple_of(&self, variable: Value<'c>) -> i64 {
        self.terms.iter().find(|(found, _)| *found == variable).map_or(0, |&(_, multiple)| multiple)
    }

    /// The value that this is, if it is one value and nothing more.
    pub fn as_variable(&self) -> Option<Value<'c>> {
        match self.terms[..] {
            [(variable, 1)] if self.constant == 0 => Some(variable),
            _ => None,
        }
    }

    /// Puts an index in the place of each variable.
    pub fn substitute(&self, mut replacement: impl FnMut(Value<'c>) -> Self) -> Self {
        self.terms
            .iter()
            .fold(self.constant.into(), |sum, &(variable, multiple)| sum + replacement(variable) * multiple)
    }

    /// The place of an element in a row-major tensor.
    pub fn flatten(indices: &[Self], shape: &[i64]) -> Self {
        indices.iter().zip(shape).fold(Self::default(), |outer, (index, &extent)| outer * extent + index.clone())
    }

    /// Reads indices as an op stores them: a row for each, of one multiple for each variable and then the constant.
    pub(crate) fn from_rows(variables: &[Value<'c>], coefficients: &[i64]) -> Vec<Self> {
        let read = |row: &[i64]| {
            let terms = variables.iter().zip(row).map(|(&variable, &multiple)| Self::from(variable) * multiple);
            terms.fold(row[variables.len()].into(), Add::add)
        };
        coefficients.chunks_exact(variables.len() + 1).map(read).collect()
    }

    /// Variables come in the order of their first use, as the parser gives them, so that `cse` sees equal loads.
    pub(crate) fn to_rows(indices: &[Self]) -> (Vec<Value<'c>>, Vec<i64>) {
        let mut variables = Vec::new();
        for &(variable, _) in indices.iter().flat_map(|index| &index.terms) {
            if !variables.contains(&variable) {
                variables.push(variable);
            }
        }
        let row = |index: &Self| {
            variables.iter().map(|&variable| index.multiple_of(variable)).chain([index.constant]).collect::<Vec<_>>()
        };
        let coefficients = indices.iter().flat_map(row).collect();
        (variables, coefficients)
    }
}

impl From<i64> for Index<'_> {
    fn from(constant: i64) -> Self {
        Self { constant, terms: Vec::new() }
    }
}

impl<'c> From<Value<'c>> for Index<'c> {
    fn from(variable: Value<'c>) -> Self {
        Self { constant: 0, terms: vec![(variable, 1)] }
    }
}

impl<'c, T: Into<Index<'c>>> Add<T> for Index<'c> {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        self.constant += other.constant;
        for (variable, multiple) in other.terms {
            match self.terms.iter_mut().find(|(found, _)| *found == variable) {
                Some((_, sum)) => *sum += multiple,
                None => self.terms.push((variable, multiple)),
            }
        }
        self.terms.retain(|&(_, multiple)| multiple != 0);
        self
    }
}

impl<'c, T: Into<Index<'c>>> Sub<T> for Index<'c> {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl Mul<i64> for Index<'_> {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        let terms = self.terms.into_iter().map(|(variable, multiple)| (variable, multiple * factor));
        Self { constant: self.constant * factor, terms: terms.filter(|&(_, multiple)| multiple != 0).collect() }
    }
}

impl Neg for Index<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}
