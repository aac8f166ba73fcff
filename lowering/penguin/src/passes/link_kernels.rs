//! `penguin-link-kernels`: puts the functions of each hand-written kernel in the place of the one that stood for it.
//!
//! It assumes that `penguin-select` has left an empty function on buffers with the kernel's text. It runs after
//! `walrus-assign-slots`, which must see only the tiles that the compiler made. From here on a kernel is a function
//! like any other, and is inlined, scheduled and checked with the rest.

use floe_mlir::{Attribute, Builder, FuncOp, Location, Mapping, Op, Options, Pass, Place, Result, ensure};
use floe_module::{HasOptLevel, OptLevel};
use floe_walrus::Embedded;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

pub static PASS: Pass = Pass::on_module("penguin-link-kernels", "Link the kernels that were written by hand", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut symbols = module.body_block().ops().filter_map(Op::symbol_name).map(Into::into).collect();
    for placeholder in FuncOp::all(module).collect::<Vec<_>>() {
        if let Some(kernel) = Embedded::of(*placeholder) {
            link(placeholder, FuncOp::entry(kernel.parse(*placeholder)?.op())?, &mut symbols)?;
            placeholder.erase();
        }
    }
    Ok(())
}

fn link<'c>(placeholder: FuncOp<'c>, entry: FuncOp<'c>, symbols: &mut FxHashSet<String>) -> Result<()> {
    if placeholder.signature() != entry.signature() {
        return Err(placeholder.error("does not take its kernel's buffers").help("run `penguin-select` first"));
    }
    let (context, names) = (placeholder.context(), new_names(placeholder, entry, symbols)?);
    let call = placeholder.location().place().name;
    for (&function, name) in &names {
        let copy = Builder::before(*placeholder).clone_op(*function, &mut Mapping::new());
        copy.set_attribute("sym_name", Attribute::string(context, name));
        for op in copy.walk() {
            if let Some(callee) = callee_of(op, entry.module()) {
                op.set_attribute("callee", Attribute::symbol(context, &names[&callee]));
            }
            name_after_call(op, call.as_deref());
        }
        let copy = FuncOp::cast(copy).expect("the copy of a function is one");
        copy.set_private();
        if function == entry && copy.opt_level().is_none() {
            // It would otherwise take its caller's level, and at `skip_allocators` need addresses.
            copy.set_opt_level(Some(OptLevel::default()));
        }
    }
    Ok(())
}

/// The functions that `entry` leads to, each with its name in the model.
fn new_names<'c>(
    placeholder: FuncOp<'c>,
    entry: FuncOp<'c>,
    symbols: &mut FxHashSet<String>,
) -> Result<IndexMap<FuncOp<'c>, String>> {
    let mut names = IndexMap::from([(entry, placeholder.symbol().to_owned())]);
    let mut visited = 0;
    while let Some((&function, _)) = names.get_index(visited) {
        ensure!(Embedded::of(*function).is_none(), function, "stands for a kernel, but is inside one itself");
        for callee in function.walk().filter_map(|op| callee_of(op, entry.module())) {
            names.entry(callee).or_insert_with(|| {
                let mut candidates = (0..).map(|number| format!("{}{number}", callee.symbol()));
                candidates.find(|name| symbols.insert(name.clone())).expect("the names never end")
            });
        }
        visited += 1;
    }
    Ok(names)
}

/// The function of `kernel` that a call or a scalar program runs.
fn callee_of<'c>(op: Op<'c>, kernel: Op<'c>) -> Option<FuncOp<'c>> {
    FuncOp::cast(kernel.lookup_symbol(op.attribute("callee")?.as_symbol()?)?)
}

/// A profile then lists `op` in the scope of the model's call, at its own line of the kernel.
fn name_after_call(op: Op<'_>, call: Option<&str>) {
    let Place { position, name } = op.location().place();
    let own = name.unwrap_or_else(|| op.name().rsplit('.').next().unwrap_or_default().to_owned());
    // JAX ends the name with its primitive's, which says nothing here.
    let scope = call.map(|call| call.rsplit_once('/').map_or(call, |(scope, _)| scope));
    let name = scope.map_or(own.clone(), |scope| format!("{scope}/{own}"));
    op.set_location(Location::from_place(op.context(), &Place { position, name: Some(name) }));
}
