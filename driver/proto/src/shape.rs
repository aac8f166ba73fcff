//! XLA's shapes, as flat lists of tensor types.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::{messages::Shape, syntax::Type};

pub const TUPLE: i32 = 13;
const TOKEN: i32 = 17;

/// MLIR's name for each of XLA's element types. Which of them Floe computes with is for `hlo-check` to say.
#[rustfmt::skip]
const ELEMENTS: &[(i32, &str)] = &[
    (1, "i1"),
    (26, "i2"), (21, "i4"), (2, "i8"), (3, "i16"), (4, "i32"), (5, "i64"),
    (27, "ui2"), (22, "ui4"), (6, "ui8"), (7, "ui16"), (8, "ui32"), (9, "ui64"),
    (32, "f4E2M1FN"), (36, "f6E2M3FN"), (35, "f6E3M2FN"),
    (29, "f8E3M4"), (28, "f8E4M3"), (20, "f8E4M3FN"), (25, "f8E4M3FNUZ"), (23, "f8E4M3B11FNUZ"),
    (19, "f8E5M2"), (24, "f8E5M2FNUZ"), (33, "f8E8M0FNU"),
    (16, "bf16"), (10, "f16"), (11, "f32"), (12, "f64"),
    (15, "complex<f32>"), (18, "complex<f64>"),
];

/// The number of the element type that HLO text calls `name`.
pub fn element_named(name: &str) -> Option<i32> {
    let in_mlir = match name.split_at_checked(1)? {
        ("t", "oken") => return Some(TOKEN),
        ("p", "red") => "i1".to_owned(),
        ("c", "64") => "complex<f32>".to_owned(),
        ("c", "128") => "complex<f64>".to_owned(),
        ("s", width) if width != "1" => format!("i{width}"),
        ("u", width) => format!("ui{width}"),
        ("b" | "f", _) => name.to_owned(),
        _ => return None,
    };
    ELEMENTS.iter().find(|(_, known)| known.eq_ignore_ascii_case(&in_mlir)).map(|(number, _)| *number)
}

impl Shape {
    pub fn is_tuple(&self) -> bool {
        self.element_type == TUPLE
    }

    pub fn element(&self) -> Result<&'static str> {
        let found = ELEMENTS.iter().find(|(number, _)| *number == self.element_type);
        found.map(|(_, name)| *name).with_context(|| format!("no element type has the number {}", self.element_type))
    }

    /// The type of each array, depth first.
    pub fn flatten(&self) -> Result<Vec<Type>> {
        match self.element_type {
            TUPLE => self.members.iter().map(Self::flatten).flatten_ok().collect(),
            TOKEN => Ok(Vec::new()),
            _ => Ok(vec![self.transposed(0..self.dimensions.len())?]),
        }
    }

    /// The type of this array with its dimensions in another order.
    pub fn transposed(&self, order: impl IntoIterator<Item = usize>) -> Result<Type> {
        let extent = |dimension: usize| match self.dimensions[dimension] {
            _ if self.is_dynamic.get(dimension) == Some(&true) => Ok("?x".to_owned()),
            size @ 0.. => Ok(format!("{size}x")),
            size => bail!("a dimension has the size {size}"),
        };
        Ok(format!("tensor<{}{}>", order.into_iter().map(extent).collect::<Result<String>>()?, self.element()?))
    }

    /// Where in the flattened shape the member at `path` lies.
    pub fn locate(&self, path: &[i64]) -> Result<Range<usize>> {
        let (mut shape, mut start) = (self, 0);
        for &index in path {
            let count = if shape.is_tuple() { shape.members.len() } else { 0 };
            ensure!((0..count as i64).contains(&index), "a tuple of {count} has no member {index}");
            start += shape.members[..index as usize].iter().map(Self::array_count).sum::<usize>();
            shape = &shape.members[index as usize];
        }
        Ok(start..start + shape.array_count())
    }

    fn array_count(&self) -> usize {
        match self.element_type {
            TUPLE => self.members.iter().map(Self::array_count).sum(),
            TOKEN => 0,
            _ => 1,
        }
    }

    /// The dimensions as they lie in memory, the slowest first.
    pub fn memory_order(&self) -> Result<Vec<usize>> {
        let (rank, given) = (self.dimensions.len(), &self.layout.minor_to_major);
        if given.is_empty() {
            return Ok((0..rank).collect());
        }
        ensure!(given.iter().copied().sorted().eq(0..rank as i64), "{given:?} is no layout of {rank} dimensions");
        Ok(given.iter().rev().map(|&dimension| dimension as usize).collect())
    }
}
