//! Gives fixed slots to the tiles of the kernels at `skip_allocators`, which no allocator will place.
//!
//! Each kernel lays its own out from address 0, scope by scope, and a tile holds its slot to the end of its scope. This
//! runs straight after selection, so it sees only tiles that the compiler made: one written by hand needs an address.

use floe_isa::Target;
use floe_mlir::{Error, Locations, Pass};
use floe_walrus::model::{Function, OptLevel};

use super::stack::{Pop, Stack};
use super::{Calls, edit};
use crate::memory::Memory;

pub static PASS: Pass =
    Pass::on_module("walrus-assign-slots", "Give fixed slots to the tiles of kernels at skip_allocators", |op, _| {
        edit(op, |module, target, locations| {
            let skips = Calls::of(module).skips_allocators(module);
            let skipping = module.functions.iter_mut().zip(skips).filter(|&(_, skips)| skips);
            skipping.for_each(|(function, _)| assign(function, target, locations));
        })
    });

fn assign(function: &mut Function, target: &Target, locations: &Locations) {
    let stacks = Memory::SPACES.map(|space| (space, Stack::of(function, space, target, Pop::AtEndOfScope)));
    let Some((space, stack)) = stacks.iter().find(|(space, stack)| stack.height > target.capacity(*space)) else {
        return stacks.iter().for_each(|(_, stack)| stack.place_at(0, function));
    };
    let location = locations[function.location];
    let height = stack.height;
    let capacity = target.capacity(*space);
    Error::new(location, format!("fixed slots for this op would take {height} bytes of {space}, which has {capacity}"))
        .note("the allocators place its tiles, despite `skip_allocators`")
        .warn(location.context());
    function.opt_level = Some(OptLevel::SkipMiddleEnd);
}
