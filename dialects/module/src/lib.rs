//! The floe dialect: the attributes of a module and of its functions, which hold at every level.

mod convention;
mod opt_level;
mod target;

use floe_mlir::Dialect;

pub use convention::{CallerType, RANDOM_KEY, Side};
pub use opt_level::{HasOptLevel, OPT_LEVEL, OptLevel};
pub use target::{CORES, DGE_LEVELS, TARGET, cores_of, dge_levels_of, target_of};

include!(concat!(env!("OUT_DIR"), "/floe.rs"));

pub static DIALECT: Dialect = DECLARED.attributes(&[
    &TARGET,
    &CORES,
    &DGE_LEVELS,
    &convention::COMPLEX_INPUTS,
    &convention::COMPLEX_OUTPUTS,
    &convention::E4M3FN_INPUTS,
    &convention::E4M3FN_OUTPUTS,
    &RANDOM_KEY,
    &opt_level::OPT_LEVEL,
]);
