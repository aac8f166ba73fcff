//! Refuses addresses in HBM that were written by hand, where they would make the cores meet unseen.
//!
//! Barriers are found buffer by buffer, so they cannot order two buffers that share bytes, or two cores that each run a
//! function with a scratch at a fixed address.

use std::ops::Range;

use floe_isa::Space;
use floe_mlir::{Error, LocId, Locations, Result};
use floe_walrus::model::{Function, Module, Role};
use rustc_hash::FxHashSet;

use super::Spread;
use crate::touches::calls;

struct Placed {
    bytes: Range<u64>,
    location: LocId,
    /// Those that may touch it.
    cores: Vec<usize>,
    /// Whether barriers see the touches of all cores, as they do in a function that is spread.
    is_tracked: bool,
}

pub(super) fn check(module: &Module, spread: &Spread, locations: &Locations) -> Result<()> {
    let entry = &module.functions[module.entry().expect("reading the module finds its entry")];
    let mut reached = vec![FxHashSet::default(); spread.cores];
    reach(entry, 0, true, spread, &mut reached);

    let mut placed = Vec::new();
    for function in &module.functions {
        let is_tracked = spread.copies.contains_key(function.name.as_str());
        let runs = |&core: &usize| {
            reached[core].contains(function.name.as_str()) || core > 0 && is_tracked && !reached[core].is_empty()
        };
        let cores = Vec::from_iter((0..spread.cores).filter(runs));
        for buffer in
            function.buffers.iter().filter(|it| it.space == Space::Hbm && !matches!(it.role, Role::Constant(_)))
        {
            let bytes = buffer.address.map(|address| address..address + buffer.bytes());
            placed.extend(bytes.map(|bytes| Placed {
                bytes,
                location: buffer.location,
                cores: cores.clone(),
                is_tracked,
            }));
        }
    }
    let refuse = |at: &Placed, message| {
        Error::new(locations[at.location], message).help("leave the address out, or compile with --lnc 1")
    };
    for (position, own) in placed.iter().enumerate() {
        if own.cores.len() > 1 && !own.is_tracked {
            return Err(refuse(own, "both cores run the function of this buffer, and would use its address at once"));
        }
        let collides = |other: &&Placed| {
            let crosses = own.cores.iter().any(|core| other.cores.iter().any(|theirs| theirs != core));
            crosses && own.bytes.start < other.bytes.end && other.bytes.start < own.bytes.end
        };
        if let Some(other) = placed[..position].iter().find(collides) {
            return Err(refuse(own, "this buffer overlaps one that the other core may use meanwhile")
                .note_at(locations[other.location], "the other is here"));
        }
    }
    Ok(())
}

/// Notes that `core` runs `function`. Only from a spread function does a call go to the core that it is marked for.
fn reach<'a>(
    function: &'a Function,
    core: usize,
    is_spread: bool,
    spread: &Spread<'a>,
    reached: &mut [FxHashSet<&'a str>],
) {
    if reached[core].insert(&function.name) {
        for (name, _) in calls(&function.body) {
            let callee = spread.effects.function(name);
            let core = if is_spread { callee.core.into() } else { core };
            reach(callee, core, core == 0 && spread.copies.contains_key(name), spread, reached);
        }
    }
}
