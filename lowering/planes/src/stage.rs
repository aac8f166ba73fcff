//! The four forms that a program takes, and the stages that lead from one to the next.
//!
//! A compile that stops at a level stops as soon as it gets there, and one that starts at a level runs all of that
//! level's stages. So stopping and resuming changes nothing.

use crate::{Mode, OptLevel, named::named};

named! {
    /// A level of the IR, named after its dialect. Lowering goes from the least to the greatest.
    pub enum Level {
        Hlo = "hlo",
        Penguin = "penguin",
        Walrus = "walrus",
        Neuron = "neuron",
    }
}

named! {
    /// A pipeline that runs on a module, under the name that the opt tools know it by. They run in this order.
    pub enum Stage {
        Hlo = "hlo-pipeline",
        HloToPenguin = "hlo-to-penguin-pipeline",
        MiddleEnd = "penguin-middle-end-pipeline",
        LoopLevel = "penguin-loop-level-pipeline",
        Selection = "penguin-selection-pipeline",
        Allocators = "penguin-allocators-pipeline",
        Peephole = "penguin-peephole-pipeline",
        BackEnd = "walrus-back-end-pipeline",
        WalrusToNeuron = "walrus-to-neuron-pipeline",
    }
}

impl Stage {
    /// The stages that planes 2 and 3 choose among, with the names that `floe explain` gives them.
    pub const PENGUIN: [(Self, &str); 5] = [
        (Self::MiddleEnd, "middle_end"),
        (Self::LoopLevel, "loop_level"),
        (Self::Selection, "selection"),
        (Self::Allocators, "allocators"),
        (Self::Peephole, "peephole"),
    ];

    /// The stages that take a module from the level `from` down to `to`.
    pub fn between(from: Level, to: Level) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |stage| (from..to).contains(&stage.level()))
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Hlo => "Check, inline and decompose HLO",
            Self::HloToPenguin => "Lower HLO to loop nests",
            Self::MiddleEnd => "Simplify and fuse loop nests",
            Self::LoopLevel => "Block loop nests for reuse",
            Self::Selection => "Tile loop nests and select instructions for them",
            Self::Allocators => "Give each kernel's tiles addresses that follow from the kernel alone",
            Self::Peephole => "Combine selected instructions",
            Self::BackEnd => "Unroll, allocate and schedule instructions",
            Self::WalrusToNeuron => "Split the schedule into streams and synchronise them",
        }
    }

    /// The level that the stage starts from.
    pub fn level(self) -> Level {
        match self {
            Self::Hlo | Self::HloToPenguin => Level::Hlo,
            Self::MiddleEnd | Self::LoopLevel | Self::Selection => Level::Penguin,
            Self::Allocators | Self::Peephole | Self::BackEnd | Self::WalrusToNeuron => Level::Walrus,
        }
    }

    /// Plane 2's say.
    pub fn runs_in(self, mode: Mode) -> bool {
        match self {
            Self::MiddleEnd | Self::LoopLevel | Self::Peephole => mode.optimises(),
            Self::Allocators => mode.allocates(),
            _ => true,
        }
    }

    /// Plane 3's say: the first member at which a function skips this stage.
    pub fn skipped_from(self) -> Option<OptLevel> {
        match self {
            Self::LoopLevel => Some(OptLevel::SkipLoopLevelTransformations),
            Self::MiddleEnd => Some(OptLevel::SkipMiddleEnd),
            Self::Allocators => Some(OptLevel::SkipAllocators),
            _ => None,
        }
    }
}
