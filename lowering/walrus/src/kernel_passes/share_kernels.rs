//! Makes the calls of kernels that differ only in their names and source locations go to the first of them.
//!
//! The builders that keep loops run this first, so that the repeated layers of a model cost nothing more to compile or
//! to store. A profile then counts all the calls under the first kernel's source.

use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{Function, LocId, Module, Statement};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit;

pub static PASS: Pass =
    Pass::on_module(BackEndPass::ShareKernels.into_str(), "Call one of each set of identical kernels", |op, _| {
        edit(op, |module, _, _| share(module))
    });

/// Each core shares only among its own kernels, since it has its own copy of each.
pub fn share(module: &mut Module) {
    module.separate_cores();
    for entry in module.entry_positions() {
        let alike = first_alike(module, entry);
        module.callees_first(entry).into_iter().for_each(|position| module.functions[position].redirect_calls(&alike));
    }
    remove_uncalled(module);
}

pub(super) fn remove_uncalled(module: &mut Module) {
    let entries = module.entry_positions().into_iter();
    let reached: FxHashSet<usize> = entries.flat_map(|entry| module.callees_first(entry)).collect();
    let mut positions = 0..;
    module.functions.retain(|_| positions.next().is_some_and(|at| reached.contains(&at)));
}

/// For each function under `entry` that has the code of an earlier one: the name of the first such.
pub(super) fn first_alike(module: &Module, entry: usize) -> FxHashMap<String, String> {
    let mut replacements = FxHashMap::default();
    // Kernels of one size, each without what may differ, and with its name.
    let mut distinct: FxHashMap<(usize, usize), Vec<(Function, String)>> = FxHashMap::default();
    for position in module.callees_first(entry) {
        let function = &module.functions[position];
        let bare = anonymous(function, &replacements);
        let name = function.name.clone();
        let alike = distinct.entry((bare.buffers.len(), bare.body.len())).or_default();
        match alike.iter().find(|(other, _)| *other == bare) {
            Some((_, first)) if !function.public => _ = replacements.insert(name, first.clone()),
            _ => alike.push((bare, name)),
        }
    }
    replacements
}

/// `function` without its name and its locations, and with each call going to the first kernel that is `alike`.
pub(super) fn anonymous(function: &Function, alike: &FxHashMap<String, String>) -> Function {
    let mut bare = Function { name: String::new(), location: LocId::UNKNOWN, origin: None, ..function.clone() };
    bare.redirect_calls(alike);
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
