//! Decides which functions are routines.
//!
//! A routine is synchronised once for all its callers, so its arguments must not overlap. Each parameter whose address
//! differs between calls takes a register in the engines that use it. Any call that cannot meet both is inlined.
//! A function with `walrus.repeated` takes no registers, since each call stores a copy, but may have no control.

use floe_isa::Engine;
use floe_walrus::model::{Function, Statement};
use indexmap::IndexMap;

use super::{Frame, Origin, Placer};
use crate::listing::{Node, Refusal, Routine, parameters_used};

/// The rest of a sequencer's registers are for loops, barriers and thresholds.
const MOST_BASE_REGISTERS: usize = 44;

/// The calls of one function, each with the addresses of its arguments.
type Sites<'a> = Vec<(&'a Statement, Vec<u64>)>;

/// Expands the routines, and records in `entry` which calls go to them.
pub fn share<'a>(placer: &mut Placer<'a>, entry: &mut Frame<'a>) -> Result<Vec<Routine>, Refusal> {
    let mut calls = IndexMap::new();
    find_calls(entry, &entry.function.body, &mut calls)?;
    let mut routines = Vec::new();
    for (name, mut sites) in calls {
        let callee = placer.module.function(name).expect("reading the module checks its calls");
        sites.retain(|(_, addresses)| are_disjoint(callee, addresses));
        if sites.len() < 2 {
            continue;
        }
        let origin = |(parameter, &address): (u32, &u64)| {
            let is_fixed = sites.iter().all(|(_, addresses)| addresses[parameter as usize] == address);
            if is_fixed { Origin::Address(address) } else { Origin::Parameter(parameter) }
        };
        let origins: Vec<Origin> = (0..).zip(&sites[0].1).map(origin).collect();
        let repeated = callee.is_repeated.then(|| callee.parameters.iter().map(|&id| callee[id].bytes()).collect());
        let mut routine = Routine { body: Vec::new(), repeated, location: callee.location };
        placer.expand(name, &origins, callee.location, &mut routine.body)?;
        let can_be_shared = match routine.repeated {
            Some(_) => routine.body.iter().all(|node| matches!(node, Node::Run(_))),
            None => fits_registers(&routine.body),
        };
        if can_be_shared {
            entry.shared_calls.extend(sites.iter().map(|&(call, _)| (call, routines.len())));
            routines.push(routine);
        }
    }
    Ok(routines)
}

/// Calls inside a `For` are left out, because the loop's registers would have to outlive the routine's.
fn find_calls<'a>(
    entry: &Frame,
    body: &'a [Statement],
    calls: &mut IndexMap<&'a str, Sites<'a>>,
) -> Result<(), Refusal> {
    for statement in body {
        match statement {
            Statement::Call { callee, arguments, .. } => {
                calls.entry(callee).or_default().push((statement, entry.addresses(arguments)?));
            }
            Statement::For { .. } => {}
            _ => statement.bodies().try_for_each(|nested| find_calls(entry, nested, calls))?,
        }
    }
    Ok(())
}

fn are_disjoint(callee: &Function, addresses: &[u64]) -> bool {
    let range = |(&id, &start)| (start, start + callee[id].bytes());
    let mut ranges: Vec<(u64, u64)> = callee.parameters.iter().zip(addresses).map(range).collect();
    ranges.retain(|(start, end)| start < end);
    ranges.sort_unstable();
    ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0)
}

fn fits_registers(body: &[Node]) -> bool {
    Engine::ALL.into_iter().all(|engine| parameters_used(body, engine).len() <= MOST_BASE_REGISTERS)
}
