//! Verifies control flow.

use floe_mlir::{Op, Result, Type, ensure};

use super::{region_type, result_types, scalar, types};
use crate::stablehlo::{ReturnOp, WhileOp};

/// Verifies an `if` or a `case`.
pub fn branches(op: Op<'_>) -> Result<()> {
    scalar(op, "selector", op.operand(0))?;
    ensure!(op.region_count() > 0, op, "has no branches");
    op.regions().try_for_each(|branch| region_type(op, branch, &[], &types(op.results())))
}

pub fn terminator(op: ReturnOp<'_>) -> Result<()> {
    let inside_hlo = op.parent().is_some_and(|parent| parent.dialect() == op.dialect());
    ensure!(inside_hlo, op, "must end the region of a stablehlo op; a function ends in `func.return`");
    Ok(())
}

pub fn while_loop(op: WhileOp<'_>) -> Result<()> {
    let carried = types(op.inputs());
    result_types(*op, &carried)?;
    region_type(*op, op.cond(), &carried, &[Type::tensor(&[], Type::integer(op.context(), 1))])?;
    region_type(*op, op.body(), &carried, &carried)
}
