//! `walrus-build`, which runs the passes of one of plane 4's builders.
//!
//! It hands them to MLIR as a nested pipeline. With `fused` it runs them itself, on tables that are read once and
//! written once, and the result is the same.

use std::sync::Arc;

use floe_isa::DgeLevels;
use floe_mlir::{Error, Interrupt, LocId, Op, Options, Pass, PassOption};
use floe_options::{Allocator, BackEndPass, BackendLevel, Builder};
use floe_walrus::model::Module;

use crate::checker;
use crate::kernel_passes::share_kernels;
use crate::passes::unroll::{MAX_INSTRUCTIONS, MODULAR};
use crate::passes::*;
use crate::program::{CostModel, Program};
use crate::stage::{self, Failure, Result, Settings, Stage, VERIFY};
use crate::unroll_plan::Unrolling;

const OPTLEVEL: PassOption<BackendLevel> = PassOption::new("optlevel", "2", "The builder: 0, 1, 2, 3, 6, 7 or 8");
const ALLOCATOR: PassOption<Allocator> = PassOption::new("allocator", "coloring", "At 1, 2, 3 and 6: coloring or lsa");
const KEEP_TRANSFERS: PassOption<bool> =
    PassOption::new("keep-transfers", "false", "Merge no transfers, and drop no loads");
const DRY_RUN: PassOption<bool> = PassOption::new("dry-run", "false", "Print the builder's passes, and run none");
const FUSED: PassOption<bool> = PassOption::new("fused", "false", "Make no walrus ops between the passes");
const TO_NEURON: PassOption<bool> =
    PassOption::new("to-neuron", "false", "As fused, and also do what walrus-to-neuron does");

pub static PASS: Pass =
    Pass::on_module("walrus-build", "Unroll, allocate and schedule a walrus module", run).options(&[
        OPTLEVEL.spec,
        ALLOCATOR.spec,
        MODULAR.spec,
        KEEP_TRANSFERS.spec,
        VERIFY.spec,
        DRY_RUN.spec,
        FUSED.spec,
        TO_NEURON.spec,
        MAX_INSTRUCTIONS.spec,
    ]);

fn run(op: Op<'_>, options: &Options) -> floe_mlir::Result<()> {
    let builder = builder(options)?;
    if options.get(&DRY_RUN)? {
        eprintln!("passes: {}\nallocator: {}", builder.pipeline(), builder.strategy());
        return Ok(());
    }
    let to_neuron = options.get(&TO_NEURON)?;
    if !to_neuron && !options.get(&FUSED)? {
        options.then_run(builder.pipeline());
        return Ok(());
    }

    let dge = floe_module::dge_levels_of(op)?;
    let (module, locations) = floe_walrus::read(op)?;
    let costs = &Arc::new(CostModel::of(op, &module)?);
    let programs = run_fused(module, costs, &builder, dge, &op.context().interrupt());
    let programs = programs.map_err(|failure| failure.located(&locations))?;
    if to_neuron {
        let functions = programs.into_iter().map(Program::into_function).collect();
        return floe_neuron_passes::write_as_neuron(op, Module { functions }, &locations);
    }
    stage::write(op, programs, &locations);
    Ok(())
}

fn builder(options: &Options) -> floe_mlir::Result<Builder> {
    let limit = options.get(&MAX_INSTRUCTIONS)?;
    let builder = Builder {
        level: options.get(&OPTLEVEL)?,
        allocator: options.get(&ALLOCATOR)?,
        is_modular: options.get(&MODULAR)?,
        keeps_transfers: options.get(&KEEP_TRANSFERS)?,
        verifies: options.get(&VERIFY)?,
        instruction_limit: if limit == Unrolling::DEFAULT_LIMIT { None } else { Some(limit) },
    };
    if builder.is_modular && builder.level.checks_in_place() {
        let message = format!("level {} places a whole program, so it refuses the modular flow", builder.level);
        return Err(Error::unlocated(message).help("leave out `modular`, or choose another `optlevel`"));
    }
    Ok(builder)
}

/// Runs the passes of `builder` one after another, on the same tables.
pub fn run_fused(
    mut module: Module,
    costs: &Arc<CostModel>,
    builder: &Builder,
    dge: DgeLevels,
    interrupt: &Interrupt,
) -> Result<Vec<Program>> {
    let passes = builder.passes();
    if passes.contains(&BackEndPass::ShareKernels) {
        share_kernels::share(&mut module);
    }
    let limit = builder.instruction_limit.unwrap_or(Unrolling::DEFAULT_LIMIT);
    let unrolling = Unrolling { limit, loops: builder.loops(), keeps_layers: builder.is_modular };
    let mut programs = unroll::unroll(module, costs, unrolling)?;

    let unrolled = if builder.verifies { Some(programs.clone()) } else { None };
    let settings = Settings { strategy: builder.strategy(), dge };
    for stage in passes.into_iter().filter_map(stage_of) {
        interrupt.check().map_err(|error| Failure::new(LocId::UNKNOWN, error.to_string()))?;
        stage.apply(&mut programs, &settings)?;
    }
    if let Some(unrolled) = unrolled {
        checker::check(&unrolled, &programs)?;
    }
    Ok(programs)
}

/// What `pass` does to the tables. The two passes that come before there are any have no stage.
pub fn stage_of(pass: BackEndPass) -> Option<&'static Stage> {
    Some(match pass {
        BackEndPass::ShareKernels | BackEndPass::Unroll => return None,
        BackEndPass::CheckInPlace => &check_in_place::STAGE,
        BackEndPass::MergeTransfers => &merge_transfers::STAGE,
        BackEndPass::SplitBuffers => &split_buffers::STAGE,
        BackEndPass::Interleave => &interleave::STAGE,
        BackEndPass::ForwardLoads => &forward_loads::STAGE,
        BackEndPass::RemoveDeadCode => &dead_code::STAGE,
        BackEndPass::AssignDge => &assign_dge::STAGE,
        BackEndPass::Preschedule => &preschedule::STAGE,
        BackEndPass::AllocatePsum => &allocate_psum::STAGE,
        BackEndPass::AllocateSbuf => &allocate_sbuf::STAGE,
        BackEndPass::Rotate => &rotate::STAGE,
        BackEndPass::Schedule => &schedule::STAGE,
        BackEndPass::AllocateHbm => &allocate_hbm::STAGE,
    })
}
