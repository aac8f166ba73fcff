//! The DGE levels: the kinds of transfer whose descriptors may be generated on the chip, while the program runs.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_level)]
pub enum DgeLevel {
    /// A copy to or from an input or an output.
    Io,
    /// An offset that is one run-time scalar, as in a dynamic slice.
    ScalarDynamicOffset,
    /// A vector of run-time offsets, as in a gather.
    VectorDynamicOffsets,
    SpillReload,
    /// A transfer that adds, or takes a minimum or a maximum, into its destination.
    DstReduce,
    Transpose,
    /// A run-time length with a fixed upper bound.
    DynamicSize,
}

fn unknown_level(_: &str) -> String {
    format!("it must be one of {}", DgeLevel::VARIANTS.iter().join(", "))
}

/// A set of DGE levels. Its text is their names with commas between, or `none`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DgeLevels(u8);

impl DgeLevels {
    pub const NONE: Self = Self(0);

    pub const fn of(levels: &[DgeLevel]) -> Self {
        match levels {
            [] => Self::NONE,
            [first, others @ ..] => Self((1 << *first as u8) | Self::of(others).0),
        }
    }

    pub fn contains(self, level: DgeLevel) -> bool {
        self.0 >> level as u8 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = DgeLevel> {
        DgeLevel::VARIANTS.iter().copied().filter(move |&level| self.contains(level))
    }

    #[must_use]
    pub fn with(self, added: Self) -> Self {
        Self(self.0 | added.0)
    }

    #[must_use]
    pub fn without(self, removed: Self) -> Self {
        Self(self.0 & !removed.0)
    }
}

impl FromIterator<DgeLevel> for DgeLevels {
    fn from_iter<I: IntoIterator<Item = DgeLevel>>(levels: I) -> Self {
        Self(levels.into_iter().fold(0, |bits, level| bits | 1 << level as u8))
    }
}

impl fmt::Display for DgeLevels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.iter().map(Into::into).collect();
        if names.is_empty() { f.pad("none") } else { f.pad(&names.join(",")) }
    }
}

impl FromStr for DgeLevels {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = text.split([',', ' ']).filter(|name| !matches!(*name, "" | "none"));
        names.map(|name| name.parse::<DgeLevel>().map_err(|why| format!("`{name}` is no DGE level: {why}"))).collect()
    }
}
