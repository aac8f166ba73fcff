//! The values that a plan hands to passes, as options or as attributes of the module.
//!
//! They have a crate of their own so that no pass imports the flag parser, and the parser knows nothing of MLIR.

mod builder;
mod configured;

use floe_isa::{DeviceCount, DgeLevels, Target};
use strum::{Display, EnumString, VariantArray, VariantNames};

pub use builder::{BackEndPass, Builder, Loops, Strategy};
pub use configured::Configured;

/// Why a text names no member of the enum `T`.
pub fn unknown_name<T: VariantNames>(_text: &str) -> String {
    format!("it must be one of {}", T::VARIANTS.join(", "))
}

/// What the model's own attributes say. They stand in for the defaults, so a compile resumes as it began.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inherited {
    pub target: Option<&'static Target>,
    pub cores: Option<u32>,
    /// If they are several.
    pub devices: Option<DeviceCount>,
    pub dge_levels: Option<DgeLevels>,
}

/// Which fp32 operations `--auto-cast` narrows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum CastScope {
    Matmult,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum CastType {
    #[strum(to_string = "bf16")]
    Bf16,
    #[strum(to_string = "fp16")]
    Fp16,
    #[strum(to_string = "tf32")]
    Tf32,
    #[strum(to_string = "fp8_e4m3")]
    Fp8E4M3,
}

/// The walrus integer. It names a strategy, not a strength, so it is not a number here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray, VariantNames)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum BackendLevel {
    #[strum(to_string = "0")]
    InOrder,
    #[strum(to_string = "1")]
    Primary1,
    #[strum(to_string = "2")]
    Primary2,
    #[strum(to_string = "3")]
    Primary3,
    #[strum(to_string = "6")]
    Loops,
    #[strum(to_string = "7")]
    PerSpace,
    #[strum(to_string = "8")]
    PlainLoops,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum Allocator {
    FirstFit,
    /// The level says which kind: whole-graph, loop-aware or per space.
    Coloring,
    #[strum(to_string = "lsa", serialize = "linear_scan")]
    LinearScan,
}
