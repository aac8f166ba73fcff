//! Every dialect, pass and pipeline of Floe. All the tools share this one list.

use floe_mlir::{Dialect, Pass, Registry, register_pipeline};
use floe_planes::{Plan, Stage};
use strum::VariantArray;

#[rustfmt::skip]
static DIALECTS: &[&Dialect] = &[
    &floe_module::DIALECT,
    &floe_hlo::STABLEHLO,
    &floe_hlo::CHLO,
    &floe_hlo::SDY,
    &floe_penguin::DIALECT,
    &floe_walrus::DIALECT,
    &floe_neuron::DIALECT,
];

#[rustfmt::skip]
static PASSES: &[&[&Pass]] = &[
    floe_target_passes::PASSES,
    floe_walrus::PASSES,
    floe_walrus_passes::PASSES,
    floe_hlo_passes::PASSES,
    floe_penguin_passes::PASSES,
    floe_scalar_passes::PASSES,
    floe_cores_passes::PASSES,
    floe_neuron_passes::PASSES,
    floe_reference::PASSES,
];

pub fn registry() -> Registry<'static> {
    Registry { dialects: DIALECTS, passes: PASSES }
}

/// Makes each stage's name stand for the passes that `plan` gives it, for the life of the process.
pub fn register_stages(plan: &Plan) {
    for &stage in Stage::VARIANTS {
        register_pipeline(stage.name(), stage.summary(), &plan.passes(stage));
    }
}
