//! What a compile will do, with every flag resolved.

use std::num::NonZeroU32;

use crate::{Chip, DgeLevels, Flags, Inherited, named::named};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub chip: Chip,
    pub cores: u32,
    pub auto_cast: Option<AutoCast>,
    pub verify: Option<Verify>,
    pub driver: Driver,
    pub tensorizer: Tensorizer,
    pub backend: Backend,
}

/// What no flags give.
impl Default for Plan {
    fn default() -> Self {
        Flags::default().resolve(Inherited::default()).expect("the defaults agree with each other").plan
    }
}

named! {
    /// What `--verify` checks.
    pub enum Verify {
        /// The back end's work, and the executable's synchronisation. Neither needs data.
        Static = "static",
        /// The simulated result too, against the reference executor's.
        Full = "full" | "",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AutoCast {
    pub scope: CastScope,
    pub to: CastType,
}

named! {
    /// Which fp32 operations `--auto-cast` narrows.
    pub enum CastScope {
        Matmult = "matmult",
        All = "all",
    }
}

named! {
    pub enum CastType {
        Bf16 = "bf16",
        Fp16 = "fp16",
        Tf32 = "tf32",
        Fp8E4M3 = "fp8_e4m3",
    }
}

/// All that is left of plane 1 once `-O` has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Driver {
    pub dge_levels: DgeLevels,
    /// The layers in each module of the modular flow. Without it, the model is compiled whole.
    pub layers_per_module: Option<NonZeroU32>,
}

/// Plane 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tensorizer {
    pub mode: Mode,
    /// Whether the result is simulated against the reference executor.
    pub validates: bool,
    pub tolerance: Option<Tolerance>,
    /// Absent when TritiumFusion does not run.
    pub tritium: Option<Tritium>,
    /// Whether kernels are split between two cores even where that does not pay.
    pub always_shards: bool,
}

named! {
    pub enum Mode {
        Default = "default",
        Nki = "nki",
        CodegenOnly = "codegen_only",
        Eager = "eager",
    }
}

impl Mode {
    /// Whether penguin does more than it must: the middle end, the loop level and the peephole.
    pub fn optimises(self) -> bool {
        matches!(self, Self::Default | Self::Nki)
    }

    /// Whether penguin places tiles itself, and does not leave that to walrus.
    pub fn allocates(self) -> bool {
        matches!(self, Self::Nki | Self::CodegenOnly)
    }

    /// Whether compiled ops are kept for the life of the process.
    pub fn initialises_global_state(self) -> bool {
        self == Self::Eager
    }
}

/// An element passes if `|got - reference| <= absolute + percent / 100 * |reference|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    pub percent: f64,
    pub absolute: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tritium {
    /// How widely the driver searches for `choice`, if it does.
    pub search: Option<Search>,
    /// Which fusion plan to take. The cost model's own is 0.
    pub choice: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Narrow,
    Wide,
}

/// Plane 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    pub level: BackendLevel,
    pub allocator: Allocator,
    /// The most instructions that unrolling may make, if not the back end's own limit.
    pub instruction_limit: Option<u64>,
    pub keeps_transfers: bool,
}

named! {
    /// The walrus integer. It names a strategy, not a strength, so it is not a number here.
    pub enum BackendLevel {
        InOrder = "0",
        Primary1 = "1",
        Primary2 = "2",
        Primary3 = "3",
        Loops = "6",
        PerSpace = "7",
        PlainLoops = "8",
    }
}

impl BackendLevel {
    pub const DEFAULT: Self = Self::Primary2;

    /// The allocator of a level that offers no choice.
    pub fn only_allocator(self) -> Option<Allocator> {
        match self {
            Self::InOrder => Some(Allocator::FirstFit),
            Self::PerSpace => Some(Allocator::Coloring),
            Self::PlainLoops => Some(Allocator::LinearScan),
            Self::Primary1 | Self::Primary2 | Self::Primary3 | Self::Loops => None,
        }
    }

    /// Whether unrolling checks that every placement already made still holds.
    pub fn checks_in_place(self) -> bool {
        self == Self::PerSpace
    }
}

named! {
    pub enum Allocator {
        FirstFit = "first_fit",
        /// The level says which kind: whole-graph, loop-aware or per space.
        Coloring = "coloring",
        LinearScan = "lsa" | "linear_scan",
    }
}
