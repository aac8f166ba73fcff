//! Every dialect, pass and pipeline of Floe. All the tools share this one list.

use floe_mlir::{Dialect, Pass, Registry, register_pipeline};
use floe_planes::Stage;

#[rustfmt::skip]
static DIALECTS: &[&Dialect] = &[
    &floe_hlo::STABLEHLO,
    &floe_hlo::CHLO,
    &floe_penguin::DIALECT,
    &floe_walrus::DIALECT,
];

#[rustfmt::skip]
static PASSES: &[&[&Pass]] = &[
    floe_target_passes::PASSES,
    floe_walrus::PASSES,
    floe_hlo_passes::PASSES,
    floe_scalar_passes::PASSES,
];

pub fn registry() -> Registry<'static> {
    for stage in Stage::ALL {
        register_pipeline(stage.name(), stage.summary(), &stage.passes());
    }
    Registry { dialects: DIALECTS, passes: PASSES }
}
