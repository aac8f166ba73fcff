//! `hlo-name-ops`: names the location of each op that its framework left unnamed, so that a profile can list it.
//!
//! It runs before any op is rewritten, so the name is that of the op as the user wrote it.

use floe_hlo::stablehlo::CustomCallOp;
use floe_mlir::{Location, Op, Options, Pass, Place, Result};

pub static PASS: Pass = Pass::on_module("hlo-name-ops", "Name each unnamed op's location after the op", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    for op in module.walk() {
        let Some(("stablehlo" | "chlo", own)) = op.name().split_once('.') else { continue };
        if let Place { position, name: None } = op.location().place() {
            let name = CustomCallOp::cast(op).map_or(own, CustomCallOp::call_target_name);
            op.set_location(Location::from_place(op.context(), &Place { position, name: Some(name.to_owned()) }));
        }
    }
    Ok(())
}
