//! `hlo-assign-levels`: settles each function's `opt_level`, and keeps the inliner from mixing levels.
//!
//! A private function without a level takes its caller's, and is cloned if its callers differ. A call between levels is
//! then marked `no_inline`, which upstream's `inline` honours, so this runs just before it. A call in a combiner or a
//! comparator is never marked: its callee has to become part of a loop body.

use floe_mlir::{Attribute, Builder, FuncOp, Mapping, Op, Options, Pass, Result};
use floe_module::{HasOptLevel, OptLevel};
use indexmap::{IndexMap, IndexSet};

use crate::{
    calls::{CallOp, Functions},
    regions::in_scalar_region,
};

pub static PASS: Pass = Pass::on_module("hlo-assign-levels", "Give each function its caller's opt_level", run);

/// A function as written, and a level that it runs at.
type Instance<'c> = (FuncOp<'c>, OptLevel);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let functions = Functions::of(module);
    let instances = find_instances(module, &functions);

    let mut claimed = IndexSet::new();
    let copies: IndexMap<Instance, FuncOp> = instances
        .into_iter()
        .map(|(function, level)| {
            ((function, level), if claimed.insert(function) { function } else { clone_for(function, level) })
        })
        .collect();
    let calls: Vec<(CallOp, OptLevel, Instance)> = copies
        .iter()
        .flat_map(|(&(_, level), &copy)| {
            functions.calls_in(copy).map(move |(call, callee)| (call, level, instance(callee, level)))
        })
        .collect();

    for (call, level, callee) in calls {
        call.set_attribute("callee", Attribute::symbol(module.context(), copies[&callee].symbol()));
        if callee.1 != level && !in_scalar_region(*call) {
            call.set_attribute("no_inline", Attribute::unit(module.context()));
        }
    }
    for ((_, level), copy) in copies {
        if level != OptLevel::default() {
            copy.set_opt_level(Some(level));
        }
    }
    Ok(())
}

fn own_level(function: FuncOp<'_>) -> Option<OptLevel> {
    function.opt_level().or(function.is_public().then(OptLevel::default))
}

fn instance(callee: FuncOp<'_>, caller: OptLevel) -> Instance<'_> {
    (callee, own_level(callee).unwrap_or(caller))
}

fn find_instances<'c>(module: Op<'c>, functions: &Functions<'c>) -> IndexSet<Instance<'c>> {
    let mut instances: IndexSet<Instance> =
        FuncOp::all(module).filter_map(|function| Some((function, own_level(function)?))).collect();
    let mut visited = 0;
    while let Some(&(function, level)) = instances.get_index(visited) {
        instances.extend(functions.calls_in(function).map(|(_, callee)| instance(callee, level)));
        visited += 1;
    }
    instances
}

fn clone_for(function: FuncOp<'_>, level: OptLevel) -> FuncOp<'_> {
    let mut name = format!("{}_{level}", function.symbol());
    while function.lookup_symbol(&name).is_some() {
        name.push('_');
    }
    let copy = Builder::after(*function).clone_op(*function, &mut Mapping::new());
    copy.set_attribute("sym_name", Attribute::string(function.context(), &name));
    FuncOp::cast(copy).expect("the copy of a function is one")
}
