//! The floe dialect: the attributes of a module and of its functions, which hold at every level.

mod convention;
mod devices;
mod names;
mod opt_level;
mod target;
mod work;

use floe_mlir::Dialect;

use convention::{CALLER_TYPES, SMALL_FLOATS};
pub use convention::{
    CallerType, DONATED_INPUTS, HOST_TOKEN, RANDOM_KEY, REPLICATED_INPUTS, Seen, Side, is_marked_as_donated,
    record_small_floats,
};
pub use devices::{DEVICES, REPLICAS_AND_PARTITIONS, SHARDED, declared_grid, devices_of, highest_named};
pub use names::INPUT_NAMES;
pub use opt_level::{HasOptLevel, OPT_LEVEL, OptLevel};
pub use target::{CORES, DGE_LEVELS, TARGET, cores_of, dge_levels_of, target_of};
pub use work::{LEAST_WORK, record_least_work};

include!(concat!(env!("OUT_DIR"), "/floe.rs"));

pub static DIALECT: Dialect = DECLARED.attributes(&[
    &TARGET,
    &CORES,
    &DEVICES,
    &SHARDED,
    &DGE_LEVELS,
    &CALLER_TYPES[0][0],
    &CALLER_TYPES[0][1],
    &CALLER_TYPES[1][0],
    &CALLER_TYPES[1][1],
    &CALLER_TYPES[2][0],
    &CALLER_TYPES[2][1],
    &CALLER_TYPES[3][0],
    &CALLER_TYPES[3][1],
    &CALLER_TYPES[4][0],
    &CALLER_TYPES[4][1],
    &CALLER_TYPES[5][0],
    &CALLER_TYPES[5][1],
    &SMALL_FLOATS[0],
    &SMALL_FLOATS[1],
    &DONATED_INPUTS,
    &REPLICATED_INPUTS,
    &HOST_TOKEN,
    &INPUT_NAMES,
    &LEAST_WORK,
    &RANDOM_KEY,
    &opt_level::OPT_LEVEL,
]);
