//! What resolving flags needs to know of the hardware, and the DGE levels.

use std::{fmt, str::FromStr};

use crate::named::named;

named! {
    /// A kind of NeuronCore, as `--target` names it. One can be named here before it has a code generator.
    pub enum Chip {
        Trn1 = "trn1" | "trn1n" | "inf2",
        Trn2 = "trn2" | "trn2n",
    }
}

impl Chip {
    pub const DEFAULT: Self = Self::Trn1;

    /// The cores of its logical core: the default of `--lnc`, and its largest value.
    pub fn cores(self) -> u32 {
        match self {
            Self::Trn1 => 1,
            Self::Trn2 => 2,
        }
    }

    pub fn default_dge_levels(self) -> DgeLevels {
        use DgeLevel::*;
        match self {
            Self::Trn1 => [Io, ScalarDynamicOffset, VectorDynamicOffsets].into_iter().collect(),
            Self::Trn2 => DgeLevel::ALL.into_iter().filter(|&level| level != DynamicSize).collect(),
        }
    }
}

named! {
    /// A kind of transfer whose descriptors may be generated on the chip, while the program runs.
    pub enum DgeLevel {
        /// A copy to or from an input or an output.
        Io = "io",
        /// An offset that is one run-time scalar, as in a dynamic slice.
        ScalarDynamicOffset = "scalar_dynamic_offset",
        /// A vector of run-time offsets, as in a gather.
        VectorDynamicOffsets = "vector_dynamic_offsets",
        SpillReload = "spill_reload",
        /// A transfer that adds, or takes a minimum or a maximum, into its destination.
        DstReduce = "dst_reduce",
        Transpose = "transpose",
        /// A run-time length with a fixed upper bound.
        DynamicSize = "dynamic_size",
    }
}

/// A set of DGE levels. Its text is their names with commas between, or `none`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DgeLevels(u8);

impl DgeLevels {
    pub const NONE: Self = Self(0);

    pub fn contains(self, level: DgeLevel) -> bool {
        self.0 >> level as u8 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = DgeLevel> {
        DgeLevel::ALL.into_iter().filter(move |&level| self.contains(level))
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
        let names: Vec<&str> = self.iter().map(DgeLevel::name).collect();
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
