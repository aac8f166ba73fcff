//! Plane 3: the function attribute `opt_level`.
//!
//! It has a crate of its own because both the IR and the plan name it, and the plan knows nothing of MLIR.

use std::{fmt, str::FromStr};

/// How much of penguin runs on a function (plane 3). A later member runs less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OptLevel {
    #[default]
    DefaultLevel,
    SkipLoopLevelTransformations,
    SkipMiddleEnd,
    SkipAllocators,
}

impl OptLevel {
    pub const ATTRIBUTE: &str = "opt_level";
    pub const ALL: [Self; 4] =
        [Self::DefaultLevel, Self::SkipLoopLevelTransformations, Self::SkipMiddleEnd, Self::SkipAllocators];

    pub fn name(self) -> &'static str {
        match self {
            Self::DefaultLevel => "default_level",
            Self::SkipLoopLevelTransformations => "skip_loop_level_transformations",
            Self::SkipMiddleEnd => "skip_middle_end",
            Self::SkipAllocators => "skip_allocators",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name() == name)
    }
}

impl fmt::Display for OptLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for OptLevel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::from_name(name).ok_or_else(|| format!("the members are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
