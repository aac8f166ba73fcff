//! Makes the calls of kernels that differ only in their names and source locations go to the first of them.
//!
//! The builders that keep loops run this first, so that the repeated layers of a model cost nothing more to compile or
//! to store. A profile then counts all the calls under the first kernel's source.

use floe_mlir::Pass;
use floe_walrus::model::{Function, LocId, Module, Statement};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Calls, edit};

pub static PASS: Pass =
    Pass::on_module("walrus-share-kernels", "Call one of each set of identical kernels", |op, _| {
        edit(op, |module, _, _| share(module))
    });

pub fn share(module: &mut Module) {
    let mut replacements: FxHashMap<String, String> = FxHashMap::default();
    // Kernels of one size, each without what may differ, and with its name.
    let mut distinct: FxHashMap<(usize, usize), Vec<(Function, String)>> = FxHashMap::default();
    for at in Calls::of(module).order.into_iter().rev() {
        let function = &mut module.functions[at];
        each_statement(&mut function.body, &mut |statement| {
            if let Statement::Call { callee, .. } = statement
                && let Some(first) = replacements.get(callee)
            {
                callee.clone_from(first);
            }
        });
        let (bare, name) = (anonymous(function), function.name.clone());
        let alike = distinct.entry((bare.buffers.len(), bare.body.len())).or_default();
        match alike.iter().find(|(other, _)| *other == bare) {
            Some((_, first)) if !function.public => _ = replacements.insert(name, first.clone()),
            _ => alike.push((bare, name)),
        }
    }
    let (reached, mut positions) = (FxHashSet::from_iter(Calls::of(module).order), 0..);
    module.functions.retain(|_| positions.next().is_some_and(|at| reached.contains(&at)));
}

fn anonymous(function: &Function) -> Function {
    let mut bare = Function { name: String::new(), location: LocId::UNKNOWN, ..function.clone() };
    bare.buffers.iter_mut().for_each(|buffer| buffer.location = LocId::UNKNOWN);
    each_statement(&mut bare.body, &mut |statement| match statement {
        Statement::Alloc(_) => {}
        Statement::Instruction(_, location)
        | Statement::For { location, .. }
        | Statement::While { location, .. }
        | Statement::If { location, .. }
        | Statement::Call { location, .. }
        | Statement::ScalarProgram { location, .. } => *location = LocId::UNKNOWN,
    });
    bare
}

fn each_statement(body: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in body {
        visit(statement);
        statement.bodies_mut().for_each(|nested| each_statement(nested, visit));
    }
}
