//! Verifies the elementwise ops whose operands and result need not share a type.

use floe_mlir::{Op, Result, TypeKind, Value, ensure};

use super::{result_shape, result_types};
use crate::{
    attributes::case_name,
    stablehlo::{AbsOp, BitcastConvertOp, ClampOp, CompareOp, SelectOp},
};

pub fn abs(op: AbsOp<'_>) -> Result<()> {
    let ty = op.operand().ty();
    if ty.element().kind() == TypeKind::Complex { Ok(()) } else { result_types(*op, &[ty]) }
}

pub fn bitcast_convert(op: BitcastConvertOp<'_>) -> Result<()> {
    let (from, to) = (op.operand().ty(), op.result().ty());
    let (Some(from_bits), Some(to_bits)) = (from.element().bit_width(), to.element().bit_width()) else {
        return Ok(());
    };
    let (wide, narrow) = if from_bits >= to_bits { (from, to) } else { (to, from) };
    let (wide_bits, narrow_bits) = (from_bits.max(to_bits), from_bits.min(to_bits));
    ensure!(wide_bits.checked_rem(narrow_bits) == Some(0), op, "cannot split {wide_bits} bits into {narrow_bits}s");
    let mut expected = wide.shape();
    expected.extend((wide_bits > narrow_bits).then_some(i64::from(wide_bits / narrow_bits)));
    ensure!(
        narrow.shape() == expected,
        op,
        "needs the shape {expected:?} to hold the bits of {wide}, but has {narrow}"
    );
    Ok(())
}

pub fn clamp(op: ClampOp<'_>) -> Result<()> {
    scalar_or_full(*op, "min", op.min())?;
    scalar_or_full(*op, "max", op.max())?;
    result_shape(*op, &op.operand().ty().shape())
}

pub fn compare(op: CompareOp<'_>) -> Result<()> {
    let element = op.lhs().ty().element();
    let allowed: &[&str] = match element.kind() {
        TypeKind::Integer { .. } if element.is_unsigned() || element.is_bool() => &["UNSIGNED"],
        TypeKind::Integer { .. } => &["SIGNED"],
        TypeKind::Complex => &["FLOAT"],
        _ => &["FLOAT", "TOTALORDER"],
    };
    let order = op.compare_type().map_or("NOTYPE", case_name);
    let fits = order == "NOTYPE" || allowed.contains(&order);
    ensure!(fits, op, "compares {element} as {order}, but must use {}", allowed.join(" or "));
    Ok(())
}

pub fn select(op: SelectOp<'_>) -> Result<()> {
    let (on_true, on_false) = (op.on_true().ty(), op.on_false().ty());
    ensure!(on_true == on_false, op, "chooses between different types: {on_true} and {on_false}");
    result_types(*op, &[on_true])?;
    scalar_or_full(*op, "predicate", op.pred())
}

fn scalar_or_full(op: Op<'_>, name: &str, value: Value<'_>) -> Result<()> {
    let (ty, full) = (value.ty(), op.result(0).ty().shape());
    ensure!(
        ty.rank() == 0 || ty.shape() == full,
        op,
        "needs a scalar or the shape {full:?} as its {name}, but has {ty}"
    );
    Ok(())
}
