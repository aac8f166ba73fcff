//! The four forms that a program takes.

use std::{fmt, str::FromStr};

/// A level of the IR, named after its dialect. Lowering goes from the least to the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Hlo,
    Penguin,
    Walrus,
    Neuron,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Hlo, Self::Penguin, Self::Walrus, Self::Neuron];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hlo => "hlo",
            Self::Penguin => "penguin",
            Self::Walrus => "walrus",
            Self::Neuron => "neuron",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|level| level.name() == text);
        found.ok_or_else(|| format!("the levels are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
