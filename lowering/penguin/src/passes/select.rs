//! `penguin-select`: turns each planned kernel into a walrus function, and each function on tensors into one that
//! calls those on buffers.
//!
//! It assumes that `penguin-tile` and `penguin-to-loops` have run, so that every op has a plan or is a scalar program.

use floe_mlir::{FuncOp, Op, Options, Pass, PassOption, Result, ensure};
use floe_walrus::model::{Buffer, Function, Module};
use floe_walrus::{Embedded, KERNEL, Signature};

use crate::bufferize::bufferize;
use crate::ir::ValueTable;
use crate::plan::Machine;
use crate::select::Selector;

const CACHE: PassOption<bool> = PassOption::new("cache", "false", "Keep each compiled op for the rest of the process");

pub static PASS: Pass =
    Pass::on_module("penguin-select", "Select instructions for loop nests, and buffers for tensors", run)
        .options(&[CACHE.spec]);

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let mut table = ValueTable::new(module.context());
    let mut selector = Selector::new(module, Machine::of(module)?, options.get(&CACHE)?);
    let mut functions = Vec::new();
    for function in FuncOp::all(module).filter(|&function| works_on_tensors(function)) {
        functions.push(bufferize(function, &mut table, &mut selector)?);
    }
    functions.extend(selector.into_functions());
    for declaration in FuncOp::all(module).filter(|function| KERNEL.is_on(**function) && function.body().is_none()) {
        functions.push(placeholder(declaration, &mut table)?);
    }
    floe_walrus::write(module, &Module { functions }, &table.locations);
    Ok(())
}

/// An empty function on buffers, which keeps the text of a hand-written kernel for `penguin-link-kernels`.
fn placeholder<'c>(declaration: FuncOp<'c>, table: &mut ValueTable<'c>) -> Result<Function> {
    let kernel = Embedded::of(*declaration).expect("the verifier has read the attribute");
    let Signature { inputs, outputs, .. } = Signature::of(kernel.parse(*declaration)?.op())?;
    let tensors = |buffers: &[Buffer]| buffers.iter().map(|buffer| buffer.tensor_type(declaration.context())).collect();
    let fits = declaration.signature() == (tensors(&inputs), tensors(&outputs));
    ensure!(fits, declaration, "has other types than the kernel that it stands for");

    let (name, location) = (declaration.symbol().to_owned(), table.locations.intern(declaration.location()));
    let mut function = Function { origin: Some(name.clone()), name, location, ..Function::default() };
    for parameter in inputs.into_iter().chain(outputs) {
        function.add_parameter(Buffer { location, ..parameter });
    }
    Ok(function)
}

/// Scalar programs and hand-written kernels work on memrefs, and stay as they are.
fn works_on_tensors(function: FuncOp<'_>) -> bool {
    let (inputs, _) = function.signature();
    function.body().is_some() && !inputs.iter().any(|ty| ty.is_memref())
}
