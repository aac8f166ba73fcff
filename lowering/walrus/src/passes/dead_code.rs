//! Removes instructions whose results nothing reads.
//!
//! It works on whole buffers, so it runs after they have been split into their pieces. Parameters are always wanted,
//! and so is a buffer with an address, since another may overlap it.

use floe_isa::{Engine, Role};
use floe_mlir::Pass;
use floe_options::BackEndPass;

use crate::liveness::Liveness;
use crate::program::Program;
use crate::stage::{Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Remove instructions whose results nothing reads";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::RemoveDeadCode.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    program.retain(&find_alive(program));
    Ok(())
}

fn find_alive(program: &Program) -> Vec<bool> {
    let liveness = Liveness::of(program);
    // A buffer that lives across control may be read on the next trip of a loop.
    let always_wanted = |buffer| program[buffer].address.is_some() || !liveness.is_local(buffer);
    let mut wanted: Vec<bool> = program.buffer_ids().map(always_wanted).collect();
    program.function.parameters.iter().for_each(|parameter| wanted[parameter.index()] = true);
    let mut accumulators_wanted = [false; Engine::COUNT];

    let mut alive = vec![true; program.steps.len()];
    for (&step, alive) in program.steps.iter().zip(&mut alive).rev() {
        let Some(instruction) = program.instruction(step) else {
            accumulators_wanted.fill(true);
            continue;
        };
        let accumulators = instruction.accumulators();
        let accumulators_wanted = &mut accumulators_wanted[instruction.engine() as usize];
        *alive = program.uses(step).any(|used| used.role.writes() && wanted[used.buffer.index()])
            || (*accumulators_wanted && accumulators.is_some_and(Role::writes))
            || instruction.has_side_effects();
        if *alive {
            program.uses(step).filter(|used| used.role.reads()).for_each(|used| wanted[used.buffer.index()] = true);
            *accumulators_wanted = accumulators.map_or(*accumulators_wanted, Role::reads);
        }
    }
    alive
}
