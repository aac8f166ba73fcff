//! `hlo-check`: refuses valid HLO that Floe cannot compile, and reports every case in one run.
//!
//! It runs first, so that errors point at ops as the user wrote them, and so that the inliner meets no recursion.
//! A module that passes has static shapes, supported element types, known custom calls and no shardings to carry out.

mod devices;
mod types;

use floe_hlo::{
    element_bytes, is_complex,
    stablehlo::{AnyOp, AsyncStartOp, CompositeOp},
};
use floe_mlir::{Attribute, Error, FuncOp, Op, Options, Pass, Result, Value, bail, ensure};
use floe_walrus::Embedded;

pub use self::devices::first_sharding;
use self::types::check_type;
use crate::{calls::Functions, expand_calls::Meaning, order_host_calls::HostCall};

pub static PASS: Pass = Pass::on_module("hlo-check", "Report all that Floe cannot compile", run);

/// The ops that are refused whatever their operands are, and why.
pub const REFUSED: [(&str, &str); 6] = [
    ("stablehlo.infeed", TRANSFER),
    ("stablehlo.outfeed", TRANSFER),
    ("stablehlo.recv", TRANSFER),
    ("stablehlo.send", TRANSFER),
    ("stablehlo.uniform_dequantize", QUANTIZED),
    ("stablehlo.uniform_quantize", QUANTIZED),
];

const TRANSFER: &str =
    "a running program cannot reach a queue of the host or another device; pass the data as an input or an output";
const QUANTIZED: &str = "keep the integers in a plain tensor, and apply the scale and the zero point with arithmetic";

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    devices::check_partitioned(module)?;
    let functions = Functions::of(module);
    let recursion = functions.recursive_calls(FuncOp::all(module)).into_iter().map(|(call, callee)| {
        call.error(format_args!("calls `@{}` recursively", callee.symbol()))
            .note("every buffer gets its address when the program is compiled, so there is no stack")
            .help("write the recursion as a `stablehlo.while` loop")
    });
    report(module, module.walk().skip(1).filter_map(|op| check(op, &functions).err()).chain(recursion).collect())
}

/// Fails with all of `faults`, unless there are none.
pub fn report(module: Op<'_>, mut faults: Vec<Error>) -> Result<()> {
    let Some(last) = faults.pop() else { return Ok(()) };
    faults.into_iter().for_each(|fault| fault.report(module.context()));
    Err(last)
}

fn check<'c>(op: Op<'c>, functions: &Functions<'c>) -> Result<()> {
    if let Some(function) = FuncOp::cast(op) {
        return check_function(function);
    }
    if !matches!(op.dialect(), "stablehlo" | "chlo" | "sdy") && !matches!(op.name(), "func.call" | "func.return") {
        bail!(op, "is not an op that Floe supports in an HLO program");
    }
    if let Some((_, help)) = REFUSED.into_iter().find(|&(name, _)| name == op.name()) {
        return Err(op.error("is not supported").help(help));
    }
    ensure!(op.parent() != Some(op.module()) || op.name() == "sdy.mesh", op, "is outside any function");
    // A terminator only passes on what was reported where it was made.
    if op.name().ends_with(".return") {
        return Ok(());
    }
    let mut values = op.operands().chain(op.results()).filter(|&value| AsyncStartOp::defining(value).is_none());
    values.try_for_each(|value| check_type(value.ty(), &|fault| op.error(fault)))?;
    match AnyOp::cast(op) {
        Some(AnyOp::AsyncStart(start)) => devices::check_start(start),
        Some(AnyOp::Composite(composite)) => check_decomposition(composite, functions.callee(op)),
        _ if let Some(call) = HostCall::cast(op) => call.check(),
        _ if Embedded::is_called_by(op) => match Embedded::of(op) {
            Some(kernel) => kernel.check_call(op),
            None => bail!(op, "needs {} as its backend_config", Embedded::FORM),
        },
        Some(AnyOp::CustomCall(call)) => Meaning::read(op, call.call_target_name()).map(drop),
        Some(AnyOp::Remainder(_)) if is_complex(op.result(0).ty()) => bail!(op, "has no meaning for complex numbers"),
        _ if op.name().ends_with(".constant") => {
            op.attribute("value").map_or(Ok(()), |value| check_constant(op, value))
        }
        _ => Ok(()),
    }
}

fn check_function(function: FuncOp<'_>) -> Result<()> {
    let error = |fault: String| Error::new(function.location(), format!("`@{}` {fault}", function.symbol()));
    match function.region(0).blocks().count() {
        0 => return Err(error("has no body".into())),
        1 => {}
        count => return Err(error(format!("has {count} blocks, but an HLO function has one"))),
    }
    let (inputs, results) = function.signature();
    inputs.into_iter().chain(results).try_for_each(|ty| check_type(ty, &error))
}

fn check_decomposition<'c>(op: CompositeOp<'c>, function: Option<FuncOp<'c>>) -> Result<()> {
    let signature = (op.operands().map(Value::ty).collect(), op.results().map(Value::ty).collect());
    let (name, fits) = (op.decomposition(), function.map(FuncOp::signature) == Some(signature));
    ensure!(fits, op, "has the decomposition `@{name}`, but the module has no such function with its types");
    Ok(())
}

fn check_constant<'c>(op: Op<'c>, value: Attribute<'c>) -> Result<()> {
    if value.as_dense().is_some() || element_bytes(value).is_some() {
        return Ok(());
    }
    let error = op.error(format_args!("does not list the elements of its {}", op.result(0).ty()));
    if value.is_sparse() {
        return Err(error.help("write it as `dense<...>`, with its zeros"));
    }
    Err(error
        .note("the model was printed with its large constants elided")
        .help("print it in full: `str(lowered.compiler_ir())` in JAX, or `module.operation.get_asm(large_elements_limit=None)`"))
}
