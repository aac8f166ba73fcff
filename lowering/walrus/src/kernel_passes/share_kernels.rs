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
    let mut reached = FxHashSet::default();
    for entry in module.entry_positions() {
        share_under(module, entry);
        reached.extend(module.callees_first(entry));
    }
    let mut positions = 0..;
    module.functions.retain(|_| positions.next().is_some_and(|at| reached.contains(&at)));
}

fn share_under(module: &mut Module, entry: usize) {
    let mut replacements: FxHashMap<String, String> = FxHashMap::default();
    // Kernels of one size, each without what may differ, and with its name.
    let mut distinct: FxHashMap<(usize, usize), Vec<(Function, String)>> = FxHashMap::default();
    for position in module.callees_first(entry) {
        let function = &mut module.functions[position];
        function.redirect_calls(&replacements);
        let bare = anonymous(function);
        let name = function.name.clone();
        let alike = distinct.entry((bare.buffers.len(), bare.body.len())).or_default();
        match alike.iter().find(|(other, _)| *other == bare) {
            Some((_, first)) if !function.public => _ = replacements.insert(name, first.clone()),
            _ => alike.push((bare, name)),
        }
    }
}

fn anonymous(function: &Function) -> Function {
    let mut bare = Function { name: String::new(), location: LocId::UNKNOWN, origin: None, ..function.clone() };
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
