//! A module with an entry function for each of several cores.

use floe_isa::{DType, Space};

use super::{Buffer, Function, LocId, Module, Statement};

impl Module {
    /// The entry function of each core, in order.
    pub fn entries(&self) -> Vec<&Function> {
        let first = self.entry().map(|position| &self.functions[position]);
        first.into_iter().chain(self.functions.iter().filter(|function| function.public && function.core > 0)).collect()
    }

    /// Where the highest buffer that has an address in HBM ends.
    pub fn hbm_in_use(&self) -> u64 {
        let in_hbm = self.functions.iter().flat_map(|function| &function.buffers).filter(|it| it.space == Space::Hbm);
        in_hbm.filter_map(|buffer| Some(buffer.address? + buffer.bytes().max(1))).max().unwrap_or(0)
    }

    /// Applies `build`, which knows of one core only, to each core's program in turn.
    ///
    /// The cores share HBM. So each is given a buffer that covers all that has been placed so far, and the first one's
    /// addresses for its parameters. Those that `build` chose come only afterwards, since a placed buffer's transfers
    /// are left as they are.
    pub fn build_each_core<E>(self, mut build: impl FnMut(Self) -> Result<Self, E>) -> Result<Self, E> {
        let entries = self.entries();
        if entries.len() == 1 {
            return build(self);
        }
        let mut built = Self::default();
        for &entry in &entries {
            let mut entry = entry.clone();
            entry.place_parameters_as(entries[0]);
            let taken =
                Buffer::new(Space::Hbm, DType::U8, &[self.hbm_in_use().max(built.hbm_in_use())], LocId::UNKNOWN);
            let taken = entry.add_buffer(Buffer { address: Some(0), ..taken });
            entry.body.insert(0, Statement::Alloc(taken));
            let kernels = self.functions.iter().filter(|function| !function.public).cloned();
            let mut own = build(Self { functions: kernels.chain([entry]).collect() })?;
            if let Some(first) = built.entries().first() {
                let entries = own.functions.iter_mut().filter(|function| function.public);
                entries.for_each(|entry| entry.place_parameters_as(first));
            }
            own.rename_apart_from(&built);
            built.functions.append(&mut own.functions);
        }
        Ok(built)
    }

    /// A kernel that both cores call has been built for each.
    fn rename_apart_from(&mut self, other: &Self) {
        for position in 0..self.functions.len() {
            let old = self.functions[position].name.clone();
            let new = other.unused_name(&old);
            if new != old {
                self.functions.iter_mut().for_each(|function| rename_calls(&mut function.body, &old, &new));
                self.functions[position].name = new;
            }
        }
    }
}

impl Function {
    fn place_parameters_as(&mut self, other: &Self) {
        for (own, &theirs) in self.parameters.clone().into_iter().zip(&other.parameters) {
            self[own].address = other[theirs].address;
        }
    }
}

fn rename_calls(body: &mut [Statement], old: &str, new: &str) {
    for statement in body {
        if let Statement::Call { callee, .. } = statement
            && callee == old
        {
            *callee = new.to_owned();
        }
        statement.bodies_mut().for_each(|nested| rename_calls(nested, old, new));
    }
}
