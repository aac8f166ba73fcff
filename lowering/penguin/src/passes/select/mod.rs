//! `penguin-select`: turns each planned kernel into a walrus function, and each function on tensors into one that
//! calls those on buffers.
//!
//! It assumes that `penguin-tile` and `penguin-to-loops` have run, so that every op has a plan or is a scalar program.

mod bufferize;
mod cache;
mod copies;
mod kernels;
mod lives;

use floe_mlir::{FuncOp, Op, Options, Pass, PassOption, Result};
use floe_walrus::model::Module;

use crate::ir::Names;
use crate::plan::Machine;
use bufferize::bufferize;
use kernels::Kernels;

const CACHE: PassOption<bool> = PassOption::new("cache", "false", "Keep each compiled op for the rest of the process");

pub static PASS: Pass =
    Pass::on_module("penguin-select", "Select instructions for loop nests, and buffers for tensors", run)
        .options(&[CACHE.spec]);

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let (mut names, mut kernels) =
        (Names::new(module.context()), Kernels::new(module, Machine::of(module)?, options.get(&CACHE)?));
    // Scalar programs and hand-written kernels work on memrefs, and stay as they are.
    let on_tensors =
        |function: &FuncOp| function.body().is_some() && !function.signature().0.iter().any(|ty| ty.is_memref());
    let lowered = FuncOp::all(module).filter(on_tensors).map(|function| bufferize(function, &mut names, &mut kernels));
    let mut functions = lowered.collect::<Result<Vec<_>>>()?;
    functions.extend(kernels.into_functions());
    floe_walrus::write(module, &Module { functions }, &names.locations);
    Ok(())
}
