//! The four forms that a program takes, and the stages that lead from one to the next.
//!
//! A compile that stops at a level stops as soon as it gets there, and one that starts at a level runs all of that
//! level's stages. So stopping and resuming changes nothing.

use floe_options::unknown_name;
use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::{Mode, OptLevel};

/// A level of the IR, named after its dialect. Lowering goes from the least to the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum Level {
    Hlo,
    Penguin,
    Walrus,
    Neuron,
}

/// A pipeline that runs on a module, under the name that the opt tools know it by. They run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
pub enum Stage {
    #[strum(to_string = "hlo-pipeline")]
    Hlo,
    #[strum(to_string = "hlo-optimisation-pipeline")]
    HloOptimisation,
    #[strum(to_string = "hlo-to-penguin-pipeline")]
    HloToPenguin,
    #[strum(to_string = "penguin-middle-end-pipeline")]
    MiddleEnd,
    #[strum(to_string = "penguin-loop-level-pipeline")]
    LoopLevel,
    #[strum(to_string = "penguin-selection-pipeline")]
    Selection,
    #[strum(to_string = "penguin-allocators-pipeline")]
    Allocators,
    #[strum(to_string = "penguin-peephole-pipeline")]
    Peephole,
    #[strum(to_string = "walrus-back-end-pipeline")]
    BackEnd,
    #[strum(to_string = "walrus-to-neuron-pipeline")]
    WalrusToNeuron,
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
        Self::VARIANTS.iter().copied().filter(move |stage| (from..to).contains(&stage.level()))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Hlo => "Check, inline and decompose HLO",
            Self::HloOptimisation => "Simplify HLO, and bring its integers to what the engines have",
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
            Self::Hlo | Self::HloOptimisation | Self::HloToPenguin => Level::Hlo,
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
