//! `penguin-tile`: gives each kernel that has no plan the small blocks that legality needs, and marks the ops that no
//! plan puts on the engines as `penguin.slow`, with the reason.
//!
//! It is the first step of selection, which therefore works without the loop level. `penguin-to-loops` comes next.

use floe_mlir::{Attribute, Op, Options, Pass, Result};
use floe_penguin::{FALLBACK_REASON, FALLBACK_REMEDY, SLOW, plan};

use super::block::{Unplanned, plan_kernels};
use crate::ir::{self, ValueTable};
use crate::plan::{ALWAYS_SHARD, Machine};
use crate::planner::Effort;
use crate::reason::Fallback;
use crate::remarks::{self, Subject};

pub static PASS: Pass = Pass::on_function("penguin-tile", "Tile what has no plan, and mark what cannot have one", run)
    .options(&[ALWAYS_SHARD.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let mut table = ValueTable::new(function.context());
    let machine = Machine::with_options(function, options)?;
    for Unplanned { op, reason } in plan_kernels(function, machine, Effort::Least)? {
        // Selection has its own code for a scan that one instruction carries.
        if table.read_scan(op).is_none() {
            mark(op, &reason);
        } else if op.context().wants_remarks() {
            remarks::scan(Subject::of_op(op)).remark(op.context());
        }
    }
    ir::erase_unused(function);
    Ok(())
}

fn mark(op: Op<'_>, reason: &Fallback) {
    let context = op.context();
    if plan::has_any_part(op) {
        op.error(format!("has a plan, which is ignored because it becomes a scalar program: {reason}")).warn(context);
    }
    SLOW.mark(op);
    // An empty result needs no program, and an op that an earlier run has marked keeps its first reason.
    if op.result(0).ty().element_count() == 0 || FALLBACK_REASON.is_on(op) {
        return;
    }
    FALLBACK_REASON.set(op, Attribute::string(context, &reason.to_string()));
    if let Some(remedy) = reason.help() {
        FALLBACK_REMEDY.set(op, Attribute::string(context, remedy));
    }
    if context.wants_remarks() {
        remarks::fallback(Subject::of_op(op), reason).remark(context);
    }
}
