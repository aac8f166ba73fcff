//! Plane 3: the function attribute `opt_level`.
//!
//! It has a crate of its own because both the IR and the plan name it, and the plan knows nothing of MLIR.

use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// How much of penguin runs on a function (plane 3). A later member runs less.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_member)]
pub enum OptLevel {
    #[default]
    DefaultLevel,
    SkipLoopLevelTransformations,
    SkipMiddleEnd,
    SkipAllocators,
}

impl OptLevel {
    pub const ATTRIBUTE: &str = "opt_level";
}

fn unknown_member(_: &str) -> String {
    format!("the members are {}", OptLevel::VARIANTS.join(", "))
}
