//! Holds the streams of random programs to what those programs mean, in the worst orders that the hardware allows.
//!
//! [`meaning`] runs the walrus one instruction at a time, and lists what it does. [`adversary`] then runs the streams,
//! and fails if they do anything else or start something too early. Neither shares any analysis with the lowering.

mod adversary;
mod meaning;
mod programs;

use floe_executable::{Step, Threshold};
use floe_isa::{Engine, Instruction, Target};

use crate::streams::{Item, stream};
use crate::to_neuron::lower;

type Streams = [Vec<Step>; Engine::COUNT];

/// Lowers the program that `seed` stands for, lets `tamper` at its streams, and runs them in a few orders.
fn try_program(seed: u64, target: &Target, tamper: impl FnOnce(&mut Streams)) -> anyhow::Result<()> {
    let module = programs::random(seed);
    let meaning = meaning::of(&module, seed);
    let listing = lower(module, target).unwrap().listings.remove(0);
    let step = |(item, _)| if let Item::Step(step) = item { step } else { panic!("nothing is repeated") };
    let steps = |engine| stream(&listing, engine, target).unwrap().into_iter().map(step).collect();
    let mut streams = Engine::ALL.map(steps);
    tamper(&mut streams);
    (0..4).try_for_each(|order| adversary::run(&streams, &meaning, target, order))
}

fn check_programs(target: &Target) {
    for seed in 0..300 {
        try_program(seed, target, |_| {}).unwrap_or_else(|error| panic!("program {seed}: {error}"));
    }
}

#[test]
fn every_order_is_right() {
    check_programs(Target::DEFAULT);
}

#[test]
fn every_order_is_right_when_semaphores_and_registers_are_scarce() {
    check_programs(&Target { semaphores: 9, registers: 18, ..Target::DEFAULT.clone() });
}

/// This shows both that the adversary can fail, and that the waits that the lowering keeps are needed.
#[test]
fn most_waits_cannot_be_dropped() {
    let (mut dropped, mut caught) = (0, 0);
    for seed in 0..300 {
        let is_kept_waiting =
            |step: &&mut Step| step.wait.is_some() && !matches!(step.instruction, Instruction::Wait(_));
        let outcome = try_program(seed, Target::DEFAULT, |streams| {
            let waiting = streams.iter_mut().flatten().filter(is_kept_waiting).collect::<Vec<_>>();
            if let Some(step) = fastrand::Rng::with_seed(seed).choice(waiting) {
                step.wait.iter_mut().for_each(|wait| wait.threshold = Threshold::Constant(0));
                dropped += 1;
            }
        });
        caught += usize::from(outcome.is_err());
    }
    // The rest are in branches that are not taken, or guard operands that a loop moves apart.
    assert!(caught * 2 > dropped, "only {caught} of {dropped} dropped waits were missed");
}
