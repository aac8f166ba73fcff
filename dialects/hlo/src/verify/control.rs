//! Verifies control flow.

use floe_mlir::{FuncOp, Op, Result, Type, bail, ensure};
use itertools::Itertools;

use super::{one_dim, predicate, region_type, result_types, scalar, types};
use crate::{
    chlo::ScanOp,
    stablehlo::{GetTupleElementOp, ReturnOp, WhileOp},
};

/// Verifies an `if` or a `case`.
pub fn branches(op: Op<'_>) -> Result<()> {
    scalar(op, "selector", op.operand(0))?;
    ensure!(op.region_count() > 0, op, "has no branches");
    op.regions().try_for_each(|branch| region_type(op, branch, &[], &types(op.results())))
}

/// JAX ends a function with this op too, if it is the comparator of a custom call.
pub fn terminator(op: ReturnOp<'_>) -> Result<()> {
    let owner = op.parent().expect("a terminator is in a region");
    match FuncOp::cast(owner) {
        Some(function) => ensure!(types(op.operands()) == function.signature().1, op, "does not match its function"),
        None => ensure!(matches!(owner.dialect(), "stablehlo" | "chlo"), op, "cannot end `{}`", owner.name()),
    }
    Ok(())
}

pub fn while_loop(op: WhileOp<'_>) -> Result<()> {
    let carried = types(op.inputs());
    result_types(*op, &carried)?;
    region_type(*op, op.cond(), &carried, &[predicate(*op)])?;
    region_type(*op, op.body(), &carried, &carried)
}

pub fn get_tuple_element(op: GetTupleElementOp<'_>) -> Result<()> {
    let tuple = op.operand().ty();
    match tuple.as_tuple().unwrap_or_default().get(op.index() as usize) {
        Some(&member) => result_types(*op, &[member]),
        None => bail!(op, "takes member {} of {tuple}", op.index()),
    }
}

pub fn scan(op: ScanOp<'_>) -> Result<()> {
    let (results, carried) = (op.outputs(), types(op.inits()));
    let Some(output_count) = results.len().checked_sub(carried.len()) else { bail!(op, "has too few results") };
    let (inputs, outputs, dim) = (op.inputs(), &results[..output_count], op.dimension());
    let scanned = [&inputs, outputs].concat();
    scanned.iter().try_for_each(|&tensor| one_dim(*op, dim, tensor))?;
    let lengths: Vec<i64> = scanned.iter().map(|tensor| tensor.ty().shape()[dim as usize]).collect();
    let agree = lengths.iter().copied().chain(op.scan_dim_size()).all_equal_value().is_ok();
    ensure!(agree, op, "needs one length along dimension {dim}, but has {lengths:?}");

    result_types(*op, &[types(outputs.iter().copied()), carried.clone()].concat())?;
    let [takes, returns] = [&inputs, outputs].map(|tensors| {
        let slices = types(tensors.iter().copied()).into_iter().map(|ty| {
            let mut shape = ty.shape();
            shape.remove(dim as usize);
            Type::tensor(&shape, ty.element())
        });
        slices.chain(carried.iter().copied()).collect::<Vec<_>>()
    });
    region_type(*op, op.body(), &takes, &returns)
}
