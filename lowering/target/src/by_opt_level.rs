//! `floe-by-opt-level`: runs a nested pipeline on the functions whose `opt_level` does not skip it.
//!
//! This is how one module mixes the members of plane 3, in the driver and in the opt tools alike. It assumes that a
//! private function has been given its caller's level already.

use floe_mlir::{FuncOp, Op, Options, Pass, PassOption, Result};
use floe_module::{HasOptLevel, OptLevel};

const SKIPPED_FROM: PassOption<OptLevel> =
    PassOption::new("skipped-from", "skip_allocators", "The first opt_level that skips the passes");
const PASSES: PassOption<String> = PassOption::new("passes", "", "A pipeline of function passes");

pub static PASS: Pass =
    Pass::on_function("floe-by-opt-level", "Run passes unless the function's opt_level skips them", run)
        .options(&[SKIPPED_FROM.spec, PASSES.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let level = FuncOp::cast(function).and_then(FuncOp::opt_level).unwrap_or_default();
    let has_body = FuncOp::cast(function).and_then(FuncOp::body).is_some();
    if has_body && level < options.get(&SKIPPED_FROM)? {
        options.then_run(options.get(&PASSES)?);
    }
    Ok(())
}
