//! Puts each region in its final order: that in which its instructions start on a simulated clock.
//!
//! It runs once SBUF and PSUM are allocated, so it sees the spills, and the dependences that shared addresses add. Each
//! engine's stream is this order, filtered, and engines that share a port take turns in this order too.

use std::ops::Range;

use floe_mlir::Pass;
use floe_options::BackEndPass;
use rayon::prelude::*;

use crate::heuristics::LONGEST_PART;
use crate::program::Program;
use crate::scheduling;
use crate::stage::{Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Order instructions by when they can start";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::Schedule.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    if program.parameters_may_alias {
        return Ok(());
    }
    let cut = |region: Range<usize>| {
        region.clone().step_by(LONGEST_PART).map(move |at| at..region.end.min(at + LONGEST_PART))
    };
    let parts: Vec<Range<usize>> = program.regions().into_iter().flat_map(cut).collect();
    let order = |part| scheduling::order(program.clock(), &program.tasks(part), &program.dependences(part), Vec::new());
    let orders: Vec<_> = parts.par_iter().map(order).collect();
    parts.into_iter().zip(orders).for_each(|(part, order)| program.reorder(part, &order));
    Ok(())
}
