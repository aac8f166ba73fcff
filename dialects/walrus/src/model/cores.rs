//! A module with an entry function for each of several cores.

use floe_isa::Space;
use rustc_hash::FxHashMap;

use super::{BufferId, Function, Module, Statement, walk};

impl Module {
    /// The entry function of each core, in order.
    pub fn entries(&self) -> Vec<&Function> {
        self.entry_positions().into_iter().map(|position| &self.functions[position]).collect()
    }

    /// The positions of [`Self::entries`].
    pub fn entry_positions(&self) -> Vec<usize> {
        entry_positions(self.functions.iter())
    }

    /// Where the highest buffer that has an address in HBM ends.
    pub fn hbm_in_use(&self) -> u64 {
        self.functions.iter().map(Function::hbm_in_use).max().unwrap_or(0)
    }

    /// The positions of the function at `root` and of all that it leads to, each after those that it calls.
    pub fn callees_first(&self, root: usize) -> Vec<usize> {
        let positions = self.functions.iter().map(|function| function.name.as_str()).zip(0..).collect();
        let is_seen = vec![false; self.functions.len()];
        let mut search = CallSearch { module: self, positions, is_seen, order: Vec::new() };
        search.visit(root);
        search.order
    }

    /// Gives each further core a copy of the functions that an earlier one calls too, so that each has one core.
    pub fn separate_cores(&mut self) {
        let entries = self.entry_positions();
        if entries.len() == 1 {
            return;
        }
        let mut is_taken = vec![false; self.functions.len()];
        for entry in entries {
            let mut copies = FxHashMap::default();
            let mut own = self.callees_first(entry);
            for position in &mut own {
                if std::mem::replace(&mut is_taken[*position], true) {
                    let original = &self.functions[*position];
                    let copy = Function { name: self.unused_name(&original.name), public: false, ..original.clone() };
                    copies.insert(original.name.clone(), copy.name.clone());
                    *position = self.functions.len();
                    self.functions.push(copy);
                    is_taken.push(true);
                }
            }
            for position in own {
                self.functions[position].redirect_calls(&copies);
            }
        }
    }

    /// Gives the parameters of each further core the addresses of the first's, since they are the same tensors.
    pub fn share_parameters(&mut self) {
        let entries = self.entry_positions();
        let Some((&first, further)) = entries.split_first() else { return };
        let addresses = self.functions[first].parameter_addresses();
        for &entry in further {
            self.functions[entry].place_parameters(&addresses);
        }
    }
}

impl Function {
    /// Where its highest buffer that has an address in HBM ends.
    pub fn hbm_in_use(&self) -> u64 {
        let in_hbm = self.buffers.iter().filter(|buffer| buffer.space == Space::Hbm);
        in_hbm.filter_map(|buffer| Some(buffer.address? + buffer.bytes().max(1))).max().unwrap_or(0)
    }

    pub fn parameter_addresses(&self) -> Vec<Option<u64>> {
        self.parameters.iter().map(|&parameter| self[parameter].address).collect()
    }

    /// The inputs that outputs take the place of. They get no address of their own.
    pub fn donors(&self) -> impl Iterator<Item = BufferId> {
        self.parameters.iter().filter_map(|&output| Some(self.parameters[self[output].donor?]))
    }

    pub fn place_parameters(&mut self, addresses: &[Option<u64>]) {
        for (parameter, &address) in self.parameters.iter().zip(addresses) {
            self.buffers[parameter.index()].address = address;
        }
    }

    /// Makes each call of a key of `replacements` go to its value.
    pub fn redirect_calls(&mut self, replacements: &FxHashMap<String, String>) {
        redirect_calls(&mut self.body, replacements);
    }
}

/// The position among `functions` of the entry function of each core, in order.
pub fn entry_positions<'a>(functions: impl Iterator<Item = &'a Function> + Clone) -> Vec<usize> {
    let further = functions.clone().enumerate().filter(|(_, function)| function.public && function.core > 0);
    first_entry(functions).into_iter().chain(further.map(|(position, _)| position)).collect()
}

/// The public function, or `main` if several are.
pub(super) fn first_entry<'a>(functions: impl Iterator<Item = &'a Function>) -> Option<usize> {
    let public: Vec<_> = functions.enumerate().filter(|(_, function)| function.public).collect();
    match public[..] {
        [(only, _)] => Some(only),
        _ => public.into_iter().find(|(_, function)| function.name == "main").map(|(position, _)| position),
    }
}

fn redirect_calls(body: &mut [Statement], replacements: &FxHashMap<String, String>) {
    for statement in body {
        if let Statement::Call { callee, .. } = statement
            && let Some(replacement) = replacements.get(callee)
        {
            callee.clone_from(replacement);
        }
        statement.bodies_mut().for_each(|nested| redirect_calls(nested, replacements));
    }
}

/// A depth-first search of the call graph.
struct CallSearch<'a> {
    module: &'a Module,
    positions: FxHashMap<&'a str, usize>,
    is_seen: Vec<bool>,
    order: Vec<usize>,
}

impl CallSearch<'_> {
    fn visit(&mut self, function: usize) {
        if std::mem::replace(&mut self.is_seen[function], true) {
            return;
        }
        walk(&self.module.functions[function].body, &mut |statement| {
            if let Statement::Call { callee, .. } = statement {
                self.visit(self.positions[callee.as_str()]);
            }
        });
        self.order.push(function);
    }
}
