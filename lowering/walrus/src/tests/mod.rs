//! Every builder, on random programs, judged by the checker. And the checker, on programs that were broken on purpose.

mod generate;

use std::sync::Arc;

use floe_isa::{DType, DgeLevels, DmaCopy, Pattern, Space, Target, rules};
use floe_options::{Allocator, BackEndPass, BackendLevel, Builder, Strategy};
use floe_walrus::model::{Access, Buffer, Function, LocId, Module, Role, Statement};
use proptest::prelude::*;
use strum::VariantArray;

use crate::build::{run_fused, stage_of};
use crate::checker;
use crate::passes::unroll::unroll;
use crate::program::{Action, CostModel, Program, flatten};
use crate::stage::Settings;
use crate::unroll_plan::Unrolling;

const SETTINGS: Settings = Settings { strategy: Strategy::Coloring, dge: DgeLevels::NONE };

fn costs() -> Arc<CostModel> {
    Arc::new(CostModel::plain(Target::DEFAULT))
}

fn builder(level: BackendLevel, allocator: Allocator, is_modular: bool) -> Builder {
    Builder { level, allocator, is_modular, keeps_transfers: false, verifies: true, instruction_limit: None }
}

fn primary_passes() -> Vec<BackEndPass> {
    builder(BackendLevel::DEFAULT, Allocator::Coloring, false).passes()
}

fn build(module: Module, level: BackendLevel, allocator: Allocator, is_modular: bool) -> Vec<Program> {
    let builder = builder(level, allocator, is_modular);
    run_fused(module, &costs(), &builder, DgeLevels::NONE, &floe_mlir::Interrupt::default())
        .unwrap_or_else(|failure| panic!("{}", failure.message))
}

/// Choices that are the same on every run.
fn fixed_choices(seed: u32) -> Vec<u8> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(seed), next).map(|state| (state >> 24) as u8).take(600).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn every_builder_keeps_the_meaning_and_places_everything(
        choices in prop::collection::vec(any::<u8>(), 0..700),
        level in prop::sample::select(BackendLevel::VARIANTS),
        allocator in prop::sample::select(&[Allocator::Coloring, Allocator::LinearScan]),
        modular: bool,
    ) {
        for program in build(generate::module(&choices), level, allocator, modular) {
            for &step in &program.steps {
                prop_assert!(program.instruction(step).is_none_or(|run| rules::check(run, program.target).is_ok()));
                for buffer in program.uses(step).map(|used| &program[used.buffer]) {
                    prop_assert!(buffer.address.is_some() || !program.function.public && buffer.role != Role::Temporary);
                    prop_assert!(rules::check_buffer(buffer.space, buffer.address, buffer.bytes(), program.target).is_ok());
                }
            }
        }
    }

    #[test]
    fn the_passes_keep_the_meaning_of_what_was_never_unrolled(choices in prop::collection::vec(any::<u8>(), 0..700)) {
        let before = flatten(generate::module(&choices), &costs()).unwrap();
        let mut after = before.clone();
        for pass in primary_passes() {
            let Some(stage) = stage_of(pass) else { continue };
            let mut next = after.clone();
            if stage.apply(&mut next, &SETTINGS).is_err() {
                // An allocator may refuse such a program, and the passes before it are still judged.
                prop_assert!(matches!(pass, BackEndPass::AllocatePsum | BackEndPass::AllocateSbuf));
                break;
            }
            after = next;
        }
        prop_assert_eq!(checker::check(&before, &after).map_err(|failure| failure.message), Ok(()));
    }
}

#[test]
fn the_random_programs_spill_and_keep_loops_and_calls() {
    let programs: Vec<Program> = (0..6)
        .flat_map(|seed| build(generate::module(&fixed_choices(seed)), BackendLevel::Loops, Allocator::Coloring, true))
        .collect();
    let any_step = |holds: fn(&Program, crate::program::Step) -> bool| {
        programs.iter().any(|program| program.steps.iter().any(|&step| holds(program, step)))
    };
    assert!(any_step(|program, step| program.uses(step).any(|used| program[used.buffer].role == Role::Spill)));
    assert!(any_step(|program, step| matches!(program.form(step).action, Action::For { .. })));
    assert!(any_step(|program, step| matches!(program.form(step).action, Action::Call(..))));
}

/// How many of a few programs the checker refuses once `damage` has been done to what the primary builder arranged.
fn refusals(damage: impl Fn(&mut Program)) -> usize {
    let is_refused = |&seed: &u32| {
        let before = unroll(generate::module(&fixed_choices(seed)), &costs(), Unrolling::FULL).unwrap();
        let mut after = before.clone();
        for stage in primary_passes().into_iter().filter_map(stage_of) {
            stage.apply(&mut after, &SETTINGS).unwrap();
        }
        damage(&mut after[0]);
        checker::check(&before, &after).is_err()
    };
    (0..3).filter(is_refused).count()
}

#[test]
fn the_checker_accepts_what_is_not_damaged() {
    assert_eq!(refusals(|_| {}), 0);
}

#[test]
fn the_checker_sees_buffers_that_overlap() {
    for space in Space::ALL {
        let pile_up = |program: &mut Program| {
            let buffers = program.function.buffers.iter_mut().filter(|buffer| buffer.space == space);
            buffers.for_each(|buffer| buffer.address = Some(0));
        };
        assert!(refusals(pile_up) > 1, "in {space}");
    }
}

#[test]
fn the_checker_sees_steps_that_are_lost_or_out_of_order() {
    assert_eq!(refusals(|program| _ = program.steps.remove(program.regions()[0].start)), 3);
    assert_eq!(refusals(|program| program.regions().into_iter().for_each(|region| program.steps[region].reverse())), 3);
}

#[test]
fn the_checker_follows_loads_and_stores() {
    for side in [0, 1] {
        let skip_rows = |program: &mut Program| {
            for position in 0..program.steps.len() {
                let step = program.steps[position];
                let tensor = program.uses(step).nth(side).filter(|used| used.slot.space == Space::Hbm);
                if tensor.is_some_and(|used| program[used.buffer].role != Role::Spill) {
                    program.steps[position].form = program.edited(step, |transfer| {
                        transfer.for_each_operand_mut(|_, slot| {
                            slot.pattern.dims[0].stride *= 1 + i64::from(slot.index == side)
                        });
                    });
                }
            }
        };
        assert!(refusals(skip_rows) > 1, "operand {side}");
    }
}

#[test]
fn the_checker_sees_a_spill_that_is_not_stored() {
    let drop_stores = |program: &mut Program| {
        let stores =
            |&step| program.uses(step).any(|used| used.role.writes() && program[used.buffer].role == Role::Spill);
        program.retain(&program.steps.iter().map(|step| !stores(step)).collect::<Vec<_>>());
    };
    assert!(refusals(drop_stores) > 0);
}

#[test]
fn the_checker_enters_every_arm() {
    let mut function = Function { name: "main".into(), public: true, ..Function::default() };
    let location = LocId::UNKNOWN;
    let [input, output] = [Role::Input, Role::Output].map(|role| {
        let word = function.add_parameter(Buffer::new(Space::Hbm, DType::I32, &[1, 1], location).with_role(role));
        Access::new(word, 0, Pattern::tile(DType::I32, 1, 1))
    });
    let copy = || vec![Statement::Instruction(DmaCopy::new(output.clone(), input.clone()).into(), location)];
    let choice =
        |then_body, else_body| vec![Statement::If { condition: input.clone(), then_body, else_body, location }];
    function.body = (0..4).fold(choice(copy(), copy()), |rest, _| choice(choice(copy(), copy()), rest));
    let before = unroll(Module { functions: vec![function] }, &costs(), Unrolling::FULL).unwrap();
    let is_seen_if_lost = |&position: &usize| {
        let mut after = before.clone();
        after[0].steps.remove(position);
        checker::check(&before, &after).is_err()
    };
    assert!(checker::check(&before, &before).is_ok());
    let copies = (0..before[0].steps.len()).filter(|&at| before[0].instruction(before[0].steps[at]).is_some());
    assert_eq!(copies.filter(is_seen_if_lost).count(), 10);
}
