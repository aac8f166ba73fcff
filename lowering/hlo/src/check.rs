//! `hlo-check`: refuses valid HLO that Floe cannot compile, and reports every case in one run.
//!
//! It runs first, so that errors point at ops as the user wrote them, and so that the inliner meets no recursion.
//! A module that passes has static shapes, supported element types, and only ops that `hlo-to-penguin` lowers.

use floe_hlo::stablehlo::{ConstantOp, ScatterOp};
use floe_mlir::{Error, FloatKind, FuncOp, Op, Options, Pass, Result, Signedness, Type, TypeKind, Value};

use crate::{
    calls::{CallOp, Functions},
    regions::{in_scalar_region, sources},
    to_penguin::works_on_scalars,
};

pub static PASS: Pass = Pass::on_module("hlo-check", "Report all that Floe cannot compile", run);

/// Far beyond any memory, and far below where index arithmetic overflows.
const MOST_ELEMENTS: i64 = 1 << 48;

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    report(module, faults(module))
}

pub fn faults(module: Op<'_>) -> Vec<Error> {
    let recursion = Functions::of(module).recursive_calls(FuncOp::all(module)).into_iter().map(|call| {
        call.error(format_args!("calls `@{}` recursively", call.callee()))
            .note("every buffer gets its address when the program is compiled, so there is no stack")
            .help("write the recursion as a `stablehlo.while` loop")
    });
    module.walk().skip(1).filter_map(|op| check(op).err()).chain(recursion).collect()
}

/// Fails with all of `faults`, unless there are none.
pub fn report(module: Op<'_>, mut faults: Vec<Error>) -> Result<()> {
    let Some(last) = faults.pop() else { return Ok(()) };
    faults.into_iter().for_each(|fault| fault.report(module.context()));
    Err(last)
}

fn check(op: Op<'_>) -> Result<()> {
    if let Some(function) = FuncOp::cast(op) {
        return check_function(function);
    }
    if !matches!(op.dialect(), "stablehlo" | "chlo") && !matches!(op.name(), "func.call" | "func.return") {
        return Err(op.error("is not an op that Floe supports in an HLO program"));
    }
    if op.parent() == Some(op.module()) {
        return Err(op.error("is outside any function"));
    }
    // A terminator only passes on what was reported where it was made.
    if op.result_count() == 0 {
        return Ok(());
    }
    op.operands().chain(op.results()).try_for_each(|value| check_type(value.ty(), |fault| op.error(fault)))?;
    if in_scalar_region(op) {
        check_scalar(op)?;
    }
    ConstantOp::cast(op).map_or(Ok(()), check_constant)?;
    ScatterOp::cast(op).map_or(Ok(()), check_scatter)
}

fn check_function(function: FuncOp<'_>) -> Result<()> {
    let error = |fault: String| Error::new(function.location(), format!("`@{}` {fault}", function.symbol()));
    if function.body().is_none() {
        return Err(error("has no body".into()));
    }
    let (inputs, results) = function.signature();
    inputs.into_iter().chain(results).try_for_each(|ty| check_type(ty, error))
}

fn check_type(ty: Type<'_>, error: impl Fn(String) -> Error) -> Result<()> {
    let element = ty.element();
    Err(if !ty.is_static() {
        error(format!("has a dynamic dimension: {ty}"))
            .note("tiles and addresses are fixed when the program is compiled")
            .help("export one program per size, and pad each input to the nearest")
    } else if !ty.is_tensor() || ty != Type::tensor(&ty.shape(), element) {
        error(format!("has a value that is not a plain tensor: {ty}"))
    } else if !is_supported(element) {
        error(format!("has elements of type {element}, which Floe does not support: {ty}"))
            .help("convert to i1, an integer of 8, 16, 32 or 64 bits, f8E4M3, f8E4M3FN, f8E5M2, f16, bf16, f32 or f64")
    } else if ty.shape().into_iter().map(|size| size.max(1)).fold(1, i64::saturating_mul) > MOST_ELEMENTS {
        error(format!("has a tensor of more than 2^48 elements: {ty}"))
    } else {
        return Ok(());
    })
}

fn is_supported(element: Type<'_>) -> bool {
    match element.kind() {
        TypeKind::Integer { width: 1, signedness } => signedness == Signedness::Signless,
        TypeKind::Integer { width: 8 | 16 | 32 | 64, signedness } => signedness != Signedness::Signed,
        TypeKind::Float(kind) => !matches!(kind, FloatKind::F8E3M4 | FloatKind::TF32),
        _ => false,
    }
}

/// A call passes, because the inliner will put the callee's ops in its place.
fn check_scalar(op: Op<'_>) -> Result<()> {
    let on_scalars = op.operands().chain(op.results()).all(|value| value.ty().rank() == 0);
    if on_scalars && (works_on_scalars(op) || CallOp::cast(op).is_some()) {
        return Ok(());
    }
    Err(op.error("is in a combiner or a comparator, where Floe supports only elementwise ops on scalars"))
}

fn check_constant(constant: ConstantOp<'_>) -> Result<()> {
    constant.value().as_dense().map(drop).ok_or_else(|| {
        constant
            .error(format_args!("does not list the elements of its {}", constant.result().ty()))
            .help("print the model with every constant in full, as `dense<...>`")
    })
}

/// An update has one destination, so each input of a scatter must be able to go its own way.
fn check_scatter(scatter: ScatterOp<'_>) -> Result<()> {
    let (block, count) = (scatter.body_block(), scatter.result_count());
    for (input, combined) in block.terminator().operands().enumerate() {
        let read = sources(block, &[combined]);
        let foreign = |(number, argument): &(usize, Value)| number % count != input && read.contains(argument);
        if let Some((number, _)) = block.arguments().enumerate().find(foreign) {
            return Err(scatter
                .error(format_args!(
                    "computes result {input} from input {}, which Floe does not support",
                    number % count
                ))
                .help("scatter each input with a combiner that reads only that input and its update"));
        }
    }
    Ok(())
}
