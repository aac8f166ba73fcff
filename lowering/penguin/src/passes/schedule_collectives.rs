//! `penguin-schedule-collectives`: starts each collective early, waits for it late, and makes one of several small ones.
//!
//! The back end overlaps only what lies close together in the program, so the work that can hide a collective must come
//! between it and its first user. It runs after fusion, when each op is one kernel. It leaves alone what is in a branch,
//! where devices that have taken different arms may meet.

use floe_mlir::{Block, Builder, Op, Options, Pass, Region, Result};
use floe_penguin::CollectiveOp;
use itertools::Itertools;

use crate::ir::tensor_ops;
use crate::overlap::{Graph, Turn, order};

pub static PASS: Pass = Pass::on_function(
    "penguin-schedule-collectives",
    "Hide collectives behind other work, and combine small ones",
    run,
);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let (target, cores) = (floe_module::target_of(function)?, floe_module::cores_of(function)?);
    let is_in_branch = |op: &Op| op.ancestors().any(|outer| outer.name() == "scf.if");
    let loops = tensor_ops(function).into_iter().filter(|op| op.name() == "scf.while" && !is_in_branch(op));
    for block in loops.chain([function]).flat_map(Op::regions).flat_map(Region::blocks).collect_vec() {
        if block.ops().any(|op| CollectiveOp::cast(op).is_some()) {
            let graph = Graph::of(block, target, cores);
            apply(block, &graph.ops, order(&graph));
        }
    }
    Ok(())
}

fn apply<'c>(block: Block<'c>, ops: &[Op<'c>], turns: Vec<Turn>) {
    let b = Builder::before(block.terminator());
    for turn in turns {
        let members = turn.into_iter().map(|position| ops[position]).collect_vec();
        let Some(first) = CollectiveOp::cast(members[0]).filter(|_| members.len() > 1) else {
            b.move_op(members[0]);
            continue;
        };
        let inputs = members.iter().flat_map(|member| member.operands()).collect_vec();
        let mut results = first.exchange().build(b.at(first.location()), &inputs).results().into_iter();
        for member in members {
            member.replace_with(results.by_ref().take(member.result_count()));
        }
    }
}
