//! `penguin-tile`: gives each kernel that has no plan the small blocks that legality needs, and marks the ops that no
//! plan puts on the engines as `penguin.slow`.
//!
//! It is the first step of selection, which therefore works without the loop level. `penguin-to-loops` comes next.

use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::{SLOW, plan};

use super::block::plan_kernels;
use crate::ir::{self, Names};
use crate::plan::{ALWAYS_SHARD, Effort, Machine};

pub static PASS: Pass = Pass::on_function("penguin-tile", "Tile what has no plan, and mark what cannot have one", run)
    .options(&[ALWAYS_SHARD.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let mut names = Names::new(function.context());
    for op in plan_kernels(function, Machine::with_options(function, options)?, Effort::Least)? {
        if names.read_scan(op).is_none() {
            if plan::has_any_part(op) {
                op.error("has a plan, which is ignored because it becomes a scalar program").warn(op.context());
            }
            SLOW.mark(op);
        }
    }
    ir::erase_unused(function);
    Ok(())
}
