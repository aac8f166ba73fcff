//! `floe-ignore-opt-level`: removes a function's `opt_level`, with a warning.
//!
//! The eager mode does not read plane 3. This runs before any pass that would, so none of them has to know the mode.

use floe_mlir::{Error, FuncOp, Op, Options, Pass, Result};
use floe_module::HasOptLevel;

pub static PASS: Pass = Pass::on_function("floe-ignore-opt-level", "Remove opt_level, as the eager mode does", run);

fn run(op: Op<'_>, _: &Options) -> Result<()> {
    let function = FuncOp::cast(op).expect("the pass runs on functions");
    if let Some(level) = function.opt_level() {
        let message = format!("the eager mode ignores `opt_level = \"{level}\"` of `@{}`", function.symbol());
        Error::new(function.location(), message).warn(function.context());
        function.set_opt_level(None);
    }
    Ok(())
}
