//! Ops that are another spelling of common ones.

use floe_hlo::{Direction, chlo, element_bytes, implicit_broadcasts, is_complex, is_weak_order};
use floe_mlir::{Attribute, Builder, Dense, Mapping, Op, Region, Result};
use itertools::izip;

use crate::tensor::Tensor;

/// A constant that lists the elements of a resource blob. `hlo-split-complex` reads a complex one itself.
pub fn resource<'c>(b: Builder<'c>, value: Attribute<'c>) -> Option<Tensor<'c>> {
    let ty = value.ty().filter(|&ty| value.as_dense().is_none() && !is_complex(ty))?;
    Some(Tensor::constant(b, Dense::new(ty, element_bytes(value)?)))
}

pub fn constant<'c>(b: Builder<'c>, value: Attribute<'c>) -> Tensor<'c> {
    resource(b, value).unwrap_or_else(|| {
        Tensor::new(b, b.op("stablehlo.constant").attribute("value", value).results(value.ty()).value())
    })
}

/// Replaces a `chlo.broadcast_*` op, and no other.
pub fn explicit_broadcast(op: Op<'_>) -> Result<Option<Vec<Tensor<'_>>>> {
    let Some(name) = op.name().strip_prefix("chlo.broadcast_") else { return Ok(None) };
    let ty = op.result(0).ty();
    let operands: Vec<Tensor> = izip!(Tensor::operands(op), implicit_broadcasts(op)?)
        .map(|(operand, dims)| operand.broadcast(&ty.shape(), &dims))
        .collect();
    let (x, y) = (operands[0], operands[1]);
    Ok(Some(vec![match chlo::BroadcastCompareOp::cast(op) {
        Some(compare) if compare.is_total_order() => x.compare_in_total_order(compare.direction(), y),
        Some(compare) if is_weak_order(op) => x.compare_in_weak_order(compare.direction(), y),
        Some(compare) => x.compare(compare.direction(), y),
        None if matches!(name, "next_after" | "polygamma" | "zeta") => x.binary(&format!("chlo.{name}"), y),
        None => x.elementwise(name, &operands[1..], ty.element()),
    }]))
}

/// An `if` or a `case` on scalars computes every branch and selects one, which is safe because no op can fault.
pub fn select_branch<'c>(op: Op<'c>) -> Vec<Tensor<'c>> {
    let (b, selector) = (Builder::before(op), Tensor::operand(op, 0));
    let compute = |branch: Region<'c>| -> Vec<Tensor<'c>> {
        b.clone_body(branch.block(), &mut Mapping::new()).into_iter().map(|value| Tensor::new(b, value)).collect()
    };
    let last = op.region_count() - 1;
    (0..last).fold(compute(op.region(last)), |others, number| {
        let chosen =
            if selector.element().is_bool() { selector } else { selector.compare(Direction::Eq, number as i64) };
        izip!(compute(op.region(number)), others).map(|(own, other)| chosen.select(own, other)).collect()
    })
}
