//! Places the temporaries that the cores hand to each other, which must have one address on all.

use std::collections::{BTreeMap, BTreeSet};

use floe_isa::{Space, Target};
use floe_walrus::model::{BufferId, Function, Module, Role, Statement};

/// For how many statements a dead buffer's space stays empty. Reusing it sooner would
/// make its new writes wait for its old reads.
const REUSE_DISTANCE: usize = 12;

/// Hands out addresses, one after another.
pub struct SharedHbm {
    next: u64,
    alignment: u64,
}

impl SharedHbm {
    /// Above whatever has an address already.
    pub fn above(module: &Module, target: &Target) -> Self {
        Self { next: module.hbm_in_use(), alignment: target.alignment(Space::Hbm) }
    }

    pub fn place(&mut self, function: &mut Function, buffers: &BTreeSet<BufferId>) {
        for &id in buffers {
            if needs_place(function, id) {
                let address = self.next.next_multiple_of(self.alignment);
                (function[id].address, self.next) = (Some(address), address + function[id].bytes().max(1));
            }
        }
    }
}

fn needs_place(function: &Function, id: BufferId) -> bool {
    matches!(function[id].role, Role::Temporary | Role::Spill) && function[id].address.is_none()
}

/// Makes each of `buffers` the same buffer as a dead one of its size, if there is one. Layers repeat their sizes, so
/// that bounds the space. Being one buffer, the two also get the barrier that the reuse needs.
pub fn reuse_dead_buffers(function: &mut Function, buffers: &BTreeSet<BufferId>) {
    let last_uses = function.last_uses();

    // The buffers that stay, each with the last use of all that it stands for.
    let mut kept: Vec<(BufferId, usize)> = Vec::new();
    let mut replacements = BTreeMap::new();
    for (position, statement) in function.body.iter().enumerate() {
        let &Statement::Alloc(id) = statement else { continue };
        if !buffers.contains(&id) || !needs_place(function, id) {
            continue;
        }
        let own_last_use = last_uses[id.index()].unwrap_or(position);
        let fits = |(old, last_use): &&mut (BufferId, usize)| {
            *last_use + REUSE_DISTANCE < position && function[*old].bytes() == function[id].bytes()
        };
        match kept.iter_mut().find(fits) {
            Some((old, last_use)) => (_, *last_use) = (replacements.insert(id, *old), own_last_use),
            None => kept.push((id, own_last_use)),
        }
    }
    function.body.retain(|statement| !matches!(statement, Statement::Alloc(id) if replacements.contains_key(id)));
    rename(&mut function.body, &replacements);
}

fn rename(body: &mut [Statement], replacements: &BTreeMap<BufferId, BufferId>) {
    for statement in body {
        statement.for_each_buffer_mut(|id| *id = replacements.get(id).copied().unwrap_or(*id));
        statement.bodies_mut().for_each(|nested| rename(nested, replacements));
    }
}
