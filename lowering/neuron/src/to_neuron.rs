//! Replaces the walrus functions of a module with a `neuron.program`.
//!
//! Runs after the back end, and assumes that every buffer has an address and every transfer a `dge_mode`. It moves no
//! instruction: each engine runs its own in the order given, and engines take turns on a shared port in that order.

use floe_isa::{Engine, Target};
use floe_mlir::{Attribute, Builder, Dense, Error, FuncOp, Locations, Op, Options, Pass, Result};
use floe_neuron::StepWriter;
use floe_neuron::ops::{ConstantOp, InputOp, OutputOp, ProgramOp, StreamOp};
use floe_walrus::model::{Module, Role};
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::listing::{Listing, Refusal};
use crate::place::{Hbm, place};
use crate::streams::{Item, stream};
use crate::synchronize::synchronize;
use crate::tables::load_tables;

pub static PASS: Pass =
    Pass::on_module("walrus-to-neuron", "Split allocated walrus into streams, with tables and semaphores", run);

/// A program that is ready to be split into streams.
pub struct Lowered {
    pub hbm: Hbm,
    /// For each core.
    pub listings: Vec<Listing>,
    pub scalar_programs: IndexSet<String>,
}

pub fn lower(module: Module, target: &Target) -> Result<Lowered, Refusal> {
    let (hbm, mut scalar_programs) = (Hbm::of(&module)?, IndexSet::new());
    let listings = module.entries().into_iter().map(|entry| place(&module, entry, &hbm, &mut scalar_programs));
    let mut listings = listings.collect::<Result<Vec<_>, _>>()?;
    // Freeing millions of instructions takes a while.
    rayon::spawn(|| drop(module));
    for listing in &mut listings {
        load_tables(listing);
        synchronize(listing, target)?;
    }
    Ok(Lowered { hbm, listings, scalar_programs })
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let (walrus, locations) = floe_walrus::read(module)?;
    write_as_neuron(module, walrus, &locations)
}

/// Does what `floe_walrus::write` and then this pass would, without making the millions of walrus ops in between.
pub fn write_as_neuron<'c>(module: Op<'c>, walrus: Module, locations: &Locations<'c>) -> Result<()> {
    let (target, location) = (floe_walrus::target_of(module)?, locations[walrus.entries()[0].location]);
    let located = |refusal: Refusal| Error::new(locations[refusal.location], refusal.message);
    let lowered = lower(walrus, target).map_err(located)?;

    let builder = build_program(Builder::at_start(module.body_block(), location), &lowered);
    build_tensors(builder, &lowered.hbm, locations);
    let mut writer = StepWriter::new(module.context());
    for (core, listing) in lowered.listings.into_iter().enumerate() {
        let streams: Vec<_> = Engine::ALL.into_par_iter().map(|engine| stream(&listing, engine, target)).collect();
        rayon::spawn(|| drop(listing));
        for (engine, steps) in Engine::ALL.into_iter().zip(streams) {
            let steps = steps.map_err(located)?;
            // A further core with no work still has a stream, which says that the program is for it too.
            if !steps.is_empty() || core > 0 && engine == Engine::Sync {
                let inside = build_stream(builder, core, engine);
                for (item, location) in steps {
                    match item {
                        Item::Step(step) => writer.write(inside.at(locations[location]), &step),
                        Item::Repeat(repeat) => repeat.write(inside.at(locations[location])),
                    }
                }
            }
        }
    }
    let is_scalar_program = |function: &FuncOp| lowered.scalar_programs.contains(function.symbol());
    FuncOp::all(module).filter(|function| !is_scalar_program(function)).for_each(|function| function.erase());
    Ok(())
}

/// Returns a builder for its parts.
fn build_program<'c>(builder: Builder<'c>, lowered: &Lowered) -> Builder<'c> {
    let context = builder.context();
    let names: Vec<_> = lowered.scalar_programs.iter().map(|name| Attribute::symbol(context, name)).collect();
    let program = builder
        .op(ProgramOp::NAME)
        .attribute("hbm_bytes", Attribute::i64(context, lowered.hbm.bytes as i64))
        .attributes((!names.is_empty()).then(|| ("scalar_programs", Attribute::array(context, &names))));
    builder.enter(program.regions(1).build().region(0), &[])
}

fn build_stream(builder: Builder<'_>, core: usize, engine: Engine) -> Builder<'_> {
    let context = builder.context();
    let stream = builder
        .op(StreamOp::NAME)
        .attribute("engine", Attribute::string(context, engine.name()))
        .attributes((core > 0).then(|| ("core", Attribute::i64(context, core as i64))));
    builder.enter(stream.regions(1).build().region(0), &[])
}

fn build_tensors<'c>(builder: Builder<'c>, hbm: &Hbm, locations: &Locations<'c>) {
    let context = builder.context();
    for buffer in hbm.parameters.iter().chain(&hbm.constants) {
        let ty = buffer.tensor_type(context);
        let (name, contents) = match &buffer.role {
            Role::Constant(data) => (ConstantOp::NAME, ("value", Dense::new(ty, data).attribute())),
            Role::Output => (OutputOp::NAME, ("tensor", Attribute::of_type(ty))),
            _ => (InputOp::NAME, ("tensor", Attribute::of_type(ty))),
        };
        let address = buffer.address.map(|address| ("address", Attribute::i64(context, address as i64)));
        builder.at(locations[buffer.location]).op(name).attributes(address.into_iter().chain([contents])).build();
    }
}
