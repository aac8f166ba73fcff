//! How long part of a kernel takes if its engines overlap perfectly.

use floe_isa::{Engine, Target, View, cost};
use floe_walrus::model::{Function, Statement};

/// The position of the DMA engines, after the others.
const DMA: usize = Engine::COUNT;

pub fn estimate_ns(kernel: &Function, body: &[Statement], target: &Target) -> f64 {
    let mut busy = [0.0; DMA + 1];
    add_work(kernel, body, 1.0, target, &mut busy);
    busy.into_iter().fold(0.0, f64::max)
}

fn add_work(kernel: &Function, body: &[Statement], runs: f64, target: &Target, busy: &mut [f64]) {
    for statement in body {
        match statement {
            Statement::Instruction(instruction, _) => {
                let views = instruction.map(|access| View::unplaced(kernel[access.buffer].space, &access.pattern));
                let cost = cost::cost(&views, target);
                busy[cost.engine as usize] += runs * cost.busy;
                busy[DMA] += runs * cost.transfer.map_or(0.0, |transfer| transfer.longest_ns());
            }
            Statement::For { trips, body, .. } => add_work(kernel, body, runs * *trips as f64, target, busy),
            _ => {}
        }
    }
}
