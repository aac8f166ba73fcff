//! What a compile will do, with every flag resolved.

use std::num::NonZeroU32;

use floe_isa::{DeviceCount, Target, fabric::Instance};
use floe_options::unknown_name;
use strum::{Display, EnumString, VariantNames};

use crate::{Allocator, BackendLevel, CastScope, CastType, DgeLevels, Flags, Inherited};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub target: &'static Target,
    /// The machine whose rules for groups of devices apply.
    pub instance: &'static Instance,
    pub cores: u32,
    /// Absent if neither a flag nor the model asks for any, and then it is one.
    pub devices: Option<DeviceCount>,
    pub auto_cast: Option<AutoCast>,
    pub verify: Option<Verify>,
    /// A kernel in NKI leaves its inputs to its caller, and has fewer instructions to choose from.
    pub is_for_nki: bool,
    pub driver: Driver,
    pub tensorizer: Tensorizer,
    pub backend: Backend,
}

impl Plan {
    pub fn has_several_devices(&self) -> bool {
        self.devices.is_some_and(DeviceCount::is_several)
    }
}

/// What no flags give.
impl Default for Plan {
    fn default() -> Self {
        Flags::default().resolve(Inherited::default()).expect("the defaults agree with each other").plan
    }
}

/// What `--verify` checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum Verify {
    /// The back end's work, and the executable's synchronisation. Neither needs data.
    Static,
    /// The simulated result too, against the reference executor's.
    #[strum(to_string = "full", serialize = "")]
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AutoCast {
    pub scope: CastScope,
    pub to: CastType,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum Mode {
    Default,
    Nki,
    CodegenOnly,
    Eager,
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
