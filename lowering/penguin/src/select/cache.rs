//! The process-wide cache of the eager mode, in which the same few ops are compiled again and again.

use std::sync::{LazyLock, Mutex, PoisonError};

use floe_walrus::model::{Function, LocId, Statement};
use rustc_hash::FxHashMap;

use crate::kernel::Signature;
use crate::plan::{Machine, Plan};
use crate::reason::Infeasible;

/// A process that compiles ever new shapes starts afresh at this many.
const CAPACITY: usize = 4096;

/// All that decides a function's code.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    target: &'static str,
    reducing_transfers: bool,
    signature: Signature,
    plan: Plan,
    core: u8,
}

impl Key {
    pub fn new(machine: Machine, signature: Signature, plan: Plan, core: u8) -> Self {
        Self {
            target: machine.target.name,
            reducing_transfers: machine.has_reducing_transfers(),
            signature,
            plan,
            core,
        }
    }
}

static COMPILED: LazyLock<Mutex<FxHashMap<Key, Function>>> = LazyLock::new(Mutex::default);

/// The function for `key`, all of it attributed to `location`. `emit` runs only the first time.
pub fn cached(
    key: Key,
    location: LocId,
    emit: impl FnOnce() -> Result<Function, Infeasible>,
) -> Result<Function, Infeasible> {
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    if compiled.len() >= CAPACITY {
        compiled.clear();
    }
    let mut function = match compiled.get(&key) {
        Some(known) => known.clone(),
        None => compiled.entry(key).or_insert(emit()?).clone(),
    };
    function.location = location;
    function.buffers.iter_mut().for_each(|buffer| buffer.location = location);
    relocate(&mut function.body, location);
    Ok(function)
}

fn relocate(body: &mut [Statement], to: LocId) {
    for statement in body {
        if let Statement::Instruction(_, location) | Statement::For { location, .. } = statement {
            *location = to;
        }
        statement.bodies_mut().for_each(|nested| relocate(nested, to));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{Graph, Kernel, Nodes};

    fn constant(value: f64) -> Signature {
        let mut graph = Graph::new(LocId::UNKNOWN);
        let results = Nodes::from_slice(&[graph.constant(value, floe_isa::DType::F32)]);
        Kernel::new(graph, Default::default(), results, None).signature()
    }

    #[test]
    fn an_op_is_emitted_once_and_another_again() {
        let mut emitted = 0;
        for value in [1.0, 1.0, 2.0, 1.0] {
            let emit = || {
                emitted += 1;
                Ok(Function { name: value.to_string(), ..Function::default() })
            };
            let key = Key {
                target: "",
                reducing_transfers: false,
                signature: constant(value),
                plan: Plan::default(),
                core: 0,
            };
            let function = cached(key, LocId::UNKNOWN, emit);
            assert_eq!(function.map(|function| function.name), Ok(value.to_string()));
        }
        assert_eq!(emitted, 2);
    }
}
