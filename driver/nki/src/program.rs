//! What the functions of a module share: their names, the constants, and the tensors that two cores hand over.

use std::collections::BTreeMap;

use floe_isa::{Space, Target};
use floe_mlir::{Error, Locations, Result};
use floe_walrus::model::{Buffer, Function, Module, Role};
use rustc_hash::FxHashMap;

use crate::lockstep::{self, Barriers};
use crate::tensors::Layout;

pub struct Program<'a> {
    pub target: &'a Target,
    pub locations: &'a Locations<'a>,
    /// The kernel takes these after its inputs.
    pub constants: Vec<&'a Buffer>,
    /// The largest temporary at each address that was written by hand. Those at one address are one tensor.
    pub shared: BTreeMap<u64, &'a Buffer>,
    /// If they are on everything, the outputs follow those in the tuple `shared`.
    pub barriers: Barriers,
    functions: FxHashMap<&'a str, (&'a Function, String)>,
}

impl<'a> Program<'a> {
    pub fn new(module: &'a Module, target: &'a Target, locations: &'a Locations<'a>) -> Result<Self> {
        let buffers = || module.functions.iter().flat_map(|function| &function.buffers);
        let constants = buffers().filter(|buffer| matches!(buffer.role, Role::Constant(_))).collect();
        let mut shared = BTreeMap::<u64, &Buffer>::new();
        for (address, buffer) in buffers().filter_map(|buffer| Some((shared_address(buffer)?, buffer))) {
            let largest = shared.entry(address).or_insert(buffer);
            *largest = std::cmp::max_by_key(*largest, buffer, |buffer| buffer.bytes());
        }
        for ((start, first), (&next, second)) in shared.iter().zip(shared.iter().skip(1)) {
            if start + first.bytes() > next {
                let message = "this buffer cannot be written in NKI, where no tensor starts inside another";
                return Err(Error::new(locations[second.location], message)
                    .note_at(locations[first.location], "it starts in this"));
            }
        }
        // The number keeps names apart from each other, from Python's keywords and from the local names.
        let named = |(number, function): (usize, &'a Function)| {
            let stem = function.name.replace(|letter: char| !letter.is_ascii_alphabetic(), "");
            (function.name.as_str(), (function, format!("{stem}_{number}")))
        };
        Ok(Self {
            target,
            locations,
            constants,
            shared,
            barriers: lockstep::check(module, locations)?,
            functions: module.functions.iter().enumerate().map(named).collect(),
        })
    }

    pub fn function(&self, symbol: &str) -> &'a Function {
        self.functions[symbol].0
    }

    pub fn name_of(&self, function: &Function) -> &str {
        &self.functions[function.name.as_str()].1
    }

    /// The tuples that every function takes after its own parameters.
    pub fn globals(&self) -> impl Iterator<Item = String> {
        let shares = !self.shared.is_empty() || self.barriers == Barriers::OnEverything;
        let tuples = [("constants", !self.constants.is_empty()), ("shared", shares)];
        tuples.into_iter().filter(|&(_, exists)| exists).map(|(name, _)| name.to_owned())
    }

    /// `buffer` as a view of a member of those tuples, if it is one.
    pub fn global(&self, buffer: &Buffer) -> Option<String> {
        let (member, layout) = match shared_address(buffer) {
            Some(address) => {
                (format!("shared[{}]", self.shared.range(..address).count()), Layout::of(self.shared[&address]))
            }
            None if matches!(buffer.role, Role::Constant(_)) => {
                let position = self.constants.iter().position(|&listed| std::ptr::eq(listed, buffer))?;
                (format!("constants[{position}]"), Layout::of_bits(buffer))
            }
            None => return None,
        };
        Some(layout.fit(&member, &Layout::of(buffer)))
    }
}

fn shared_address(buffer: &Buffer) -> Option<u64> {
    buffer.address.filter(|_| buffer.space == Space::Hbm && matches!(buffer.role, Role::Temporary | Role::Spill))
}
