//! Places each kernel's tiles on a stack, and relocates that stack to lie above its callers'.
//!
//! A kernel's layout then follows from the kernel alone, and is the same on every trip of its loops, at the price of
//! their overlap. Stacks start above any address that was written by hand. One that does not fit is left to the back
//! end's allocators, which can spill. This runs before unrolling, while there are still scopes.

use floe_isa::{Space, Target};
use floe_mlir::Pass;
use floe_walrus::model::Module;

use super::stack::{Pop, Stack, placed_height};
use super::{Calls, edit};
use crate::memory::Memory;

pub static PASS: Pass =
    Pass::on_module("walrus-allocate-stack", "Place each kernel's tiles on a stack above its callers'", |op, _| {
        edit(op, |module, target, _| Memory::SPACES.into_iter().for_each(|space| allocate(module, space, target)))
    });

fn allocate(module: &mut Module, space: Space, target: &Target) {
    let calls = Calls::of(module);
    let mut bases: Vec<u64> = module.functions.iter().map(|function| placed_height(function, space, target)).collect();
    for &caller in calls.order.iter().rev() {
        bases[caller] = calls.callees[caller].iter().map(|&callee| bases[callee]).fold(bases[caller], u64::max);
    }
    let skips = calls.skips_allocators(module);
    for &at in &calls.order {
        let function = &mut module.functions[at];
        let base = bases[at];
        let stack = Stack::of(function, space, target, Pop::WhenDead);
        let is_placed = !skips[at] && base + stack.height <= target.capacity(space);
        if is_placed {
            stack.place_at(base, function);
        }
        for (callee, height) in &stack.calls {
            let relocated = &mut bases[calls.positions[callee]];
            *relocated = (*relocated).max(if is_placed { base + height } else { base });
        }
    }
}
