//! The stages of a compile, and the passes in each.
//!
//! A compile that stops at a level stops as soon as it gets there, and one that starts at a level runs all of that
//! level's stages. So stopping and resuming changes nothing.

use crate::Level;

const HLO: &[&str] = &["hlo-check", "hlo-assign-levels", "inline", "symbol-dce"];

// The reference executor runs what this makes, so nothing here may change the program's numerics.
const HLO_TO_PENGUIN: &[&str] = &["hlo-to-penguin"];

const MIDDLE_END: &[&str] = &[];

const LOOP_LEVEL: &[&str] = &[];

const SELECTION: &[&str] = &[];

const BACK_END: &[&str] = &[];

const WALRUS_TO_NEURON: &[&str] = &[];

/// A named pipeline that runs on a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Hlo,
    HloToPenguin,
    MiddleEnd,
    LoopLevel,
    Selection,
    BackEnd,
    WalrusToNeuron,
}

impl Stage {
    /// Every stage, in the order in which they run.
    pub const ALL: [Self; 7] = [
        Self::Hlo,
        Self::HloToPenguin,
        Self::MiddleEnd,
        Self::LoopLevel,
        Self::Selection,
        Self::BackEnd,
        Self::WalrusToNeuron,
    ];

    /// The stages that take a module from the level `from` down to `to`.
    pub fn between(from: Level, to: Level) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |stage| (from..to).contains(&stage.level()))
    }

    /// The name that the opt tools take as a flag, or in `--pass-pipeline`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hlo => "hlo-pipeline",
            Self::HloToPenguin => "hlo-to-penguin-pipeline",
            Self::MiddleEnd => "penguin-middle-end-pipeline",
            Self::LoopLevel => "penguin-loop-level-pipeline",
            Self::Selection => "penguin-selection-pipeline",
            Self::BackEnd => "walrus-back-end-pipeline",
            Self::WalrusToNeuron => "walrus-to-neuron-pipeline",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Hlo => "Check, inline and decompose HLO",
            Self::HloToPenguin => "Lower HLO to loop nests",
            Self::MiddleEnd => "Simplify and fuse loop nests",
            Self::LoopLevel => "Block loop nests for reuse",
            Self::Selection => "Tile loop nests and select instructions for them",
            Self::BackEnd => "Unroll, allocate and schedule instructions",
            Self::WalrusToNeuron => "Split the schedule into streams and synchronise them",
        }
    }

    /// The level that the stage starts from.
    pub fn level(self) -> Level {
        match self {
            Self::Hlo | Self::HloToPenguin => Level::Hlo,
            Self::MiddleEnd | Self::LoopLevel | Self::Selection => Level::Penguin,
            Self::BackEnd | Self::WalrusToNeuron => Level::Walrus,
        }
    }

    /// The stage's passes, in the syntax of `--pass-pipeline`.
    pub fn passes(self) -> String {
        let passes = match self {
            Self::Hlo => HLO,
            Self::HloToPenguin => HLO_TO_PENGUIN,
            Self::MiddleEnd => MIDDLE_END,
            Self::LoopLevel => LOOP_LEVEL,
            Self::Selection => SELECTION,
            Self::BackEnd => BACK_END,
            Self::WalrusToNeuron => WALRUS_TO_NEURON,
        };
        passes.join(",")
    }
}
