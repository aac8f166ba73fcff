//! Plane 3: the function attribute `opt_level`.

use floe_mlir::{Attribute, Declared, FuncOp, Op, Site};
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

pub static OPT_LEVEL: Declared<OptLevel> = Declared::new("opt_level", Site::FUNCTION, parse);

/// Reads and writes the level of a function that has been verified.
pub trait HasOptLevel {
    /// The level written on it, if one is.
    fn opt_level(self) -> Option<OptLevel>;
    fn set_opt_level(self, level: Option<OptLevel>);
}

impl HasOptLevel for FuncOp<'_> {
    fn opt_level(self) -> Option<OptLevel> {
        OPT_LEVEL.read(*self).expect("the verifier has read it")
    }

    fn set_opt_level(self, level: Option<OptLevel>) {
        match level {
            Some(level) => OPT_LEVEL.set(*self, Attribute::string(self.context(), level.into())),
            None => self.remove_attribute(OPT_LEVEL.name),
        }
    }
}

fn parse(_: Op<'_>, value: Attribute<'_>) -> Result<OptLevel, String> {
    value.as_str().unwrap_or_default().parse()
}

fn unknown_member(_: &str) -> String {
    format!("it must be one of \"{}\"", OptLevel::VARIANTS.join("\", \""))
}
