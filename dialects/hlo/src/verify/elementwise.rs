//! Verifies the elementwise ops whose operands and result need not share a type.

use floe_mlir::{Attribute, Op, Result, Type, TypeKind, Value, ensure};
use itertools::izip;

use super::{distinct_dims, region_type, result_shape, result_types, same_elements, scalar_types, shared_shape};
use crate::{
    attributes::case_name,
    chlo::{self, ConstantLikeOp},
    complex_of, implicit_broadcasts, is_complex,
    stablehlo::{BitcastConvertOp, ClampOp, ComplexOp, MapOp, SelectOp},
};

pub fn bitcast_convert(op: BitcastConvertOp<'_>) -> Result<()> {
    let (from, to) = (op.operand().ty(), op.result().ty());
    ensure!(is_complex(from) == is_complex(to), op, "cannot mix complex and real types: {from} and {to}");
    if from.element() == to.element() {
        return result_types(*op, &[from]);
    }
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

/// Checks the order that a comparison names against its operands.
pub fn order(op: Op<'_>, written: Option<Attribute<'_>>) -> Result<()> {
    let element = op.operand(0).ty().element();
    let allowed: &[&str] = match element.kind() {
        TypeKind::Integer { .. } if element.is_unsigned() || element.is_bool() => &["UNSIGNED"],
        TypeKind::Integer { .. } => &["SIGNED"],
        TypeKind::Complex => &["FLOAT"],
        _ => &["FLOAT", "TOTALORDER", "WEAKORDER"],
    };
    let order = written.map_or("NOTYPE", case_name);
    let fits = order == "NOTYPE" || allowed.contains(&order);
    ensure!(fits, op, "compares {element} as {order}, but must use {}", allowed.join(" or "));
    Ok(())
}

pub fn complex(op: ComplexOp<'_>) -> Result<()> {
    let part = op.lhs().ty();
    result_types(*op, &[Type::tensor(&part.shape(), complex_of(part.element()))])
}

pub fn constant_like(op: ConstantLikeOp<'_>) -> Result<()> {
    let (value, element) = (op.value(), op.result().ty().element());
    ensure!(value.ty() == Some(element), op, "cannot fill a tensor of {element} with {value}");
    Ok(())
}

pub fn implicit_broadcast<'c>(op: Op<'c>, any: chlo::AnyOp<'c>) -> Result<()> {
    let last = op.operand(op.operand_count() - 1);
    same_elements(op, "operands", op.operand(op.operand_count() - 2), last)?;
    let element = match any {
        chlo::AnyOp::BroadcastCompare(compare) => {
            order(op, compare.compare_type())?;
            Type::integer(op.context(), 1)
        }
        chlo::AnyOp::BroadcastComplex(_) => complex_of(last.ty().element()),
        _ => last.ty().element(),
    };
    let mut shape = vec![1; op.operands().map(|operand| operand.ty().rank()).max().unwrap_or(0)];
    for (operand, dims) in izip!(op.operands(), implicit_broadcasts(op)?) {
        distinct_dims(op, "broadcast_dimensions", &dims, Type::tensor(&shape, element))?;
        for (size, dim) in izip!(operand.ty().shape(), dims).filter(|&(size, _)| size != 1) {
            ensure!([1, size].contains(&shape[dim]), op, "cannot broadcast the sizes {} and {size}", shape[dim]);
            shape[dim] = size;
        }
    }
    result_types(op, &[Type::tensor(&shape, element)])
}

pub fn map(op: MapOp<'_>) -> Result<()> {
    let rank = shared_shape(*op, "inputs", &op.inputs())?.len() as i64;
    let dims = op.dimensions();
    ensure!(dims.iter().copied().eq(0..rank), op, "has dimensions {dims:?}, but must list all {rank} in order");
    region_type(*op, op.computation(), &scalar_types(op.inputs()), &scalar_types(op.results()))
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
