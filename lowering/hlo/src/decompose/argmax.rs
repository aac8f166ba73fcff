//! Recognises `argmax` and `argmin`: a `reduce` of values together with their indices.
//!
//! Each framework spells the combiner differently, so it is judged by what it does. A combiner that only compares and
//! selects behaves alike for all elements in the same order, so trying each order once proves what it computes.

use floe_hlo::{
    Direction, is_complex,
    stablehlo::{AnyOp, ReduceOp},
};
use floe_mlir::{Block, Value};
use rustc_hash::FxHashMap;

use super::ranking::first_extreme;
use crate::{
    known::{counts_along, splat},
    tensor::{Combiner, Tensor},
};

pub fn decompose(op: ReduceOp<'_>) -> Option<Vec<Tensor<'_>>> {
    let (&[values, indices], &[dim]) = (&op.inputs()[..], &op.dimensions()[..]) else { return None };
    let (x, dim) = (Tensor::operand(*op, 0), dim as usize);
    if is_complex(x.ty()) || x.size(dim) == 0 || !counts_along(indices, dim) {
        return None;
    }
    let combiner = extreme_found(op.body_block(), x.element().is_float())?;
    let neutral =
        splat(op.operand(2))? == combiner.identity(values.ty().element()) && splat(op.operand(3))?.as_int()? == 0;
    neutral.then(|| {
        first_extreme(x, dim, combiner)
            .into_iter()
            .zip(op.results())
            .map(|(x, like)| x.convert(like.ty().element()))
            .collect()
    })
}

/// Whether the combiner finds the first of the greatest values or of the least, if it does either.
fn extreme_found(block: Block<'_>, has_nans: bool) -> Option<Combiner> {
    let keeps_first = |first, second| keeps_first(block, first, second);
    let combiner = match [keeps_first(1.0, 0.0)?, keeps_first(0.0, 1.0)?, keeps_first(0.0, 0.0)?] {
        [true, false, true] => Combiner::Max,
        [false, true, true] => Combiner::Min,
        _ => return None,
    };
    // If a NaN wins on one side only, the result depends on the order of the reduction, so a NaN may as well win.
    let ignores_nans = || Some(!keeps_first(f64::NAN, 0.0)? && keeps_first(0.0, f64::NAN)?);
    (!has_nans || !ignores_nans()?).then_some(combiner)
}

/// A scalar in the combiner. Values and indices are kept apart, because their order says nothing of each other.
#[derive(Clone, Copy)]
enum Sample {
    Value(f64),
    Index(f64),
    Truth(bool),
}

/// Whether the combiner gives the value and the index of the earlier of two elements, if it gives those of either.
fn keeps_first(block: Block<'_>, first: f64, second: f64) -> Option<bool> {
    let arguments = [Sample::Value(first), Sample::Index(0.0), Sample::Value(second), Sample::Index(1.0)];
    let mut known: FxHashMap<Value, Sample> = block.arguments().zip(arguments).collect();
    for op in block.ops() {
        let operands: Vec<Sample> = op.operands().map(|operand| known.get(&operand).copied()).collect::<Option<_>>()?;
        match (AnyOp::cast(op)?, &operands[..]) {
            (AnyOp::Return(_), &[Sample::Value(value), Sample::Index(index)]) => {
                let kept = if index == 0.0 { first } else { second };
                return (value.to_bits() == kept.to_bits()).then_some(index == 0.0);
            }
            (any, _) => {
                let sample = evaluate(any, &operands)?;
                known.insert(op.result(0), sample);
            }
        }
    }
    None
}

fn evaluate(op: AnyOp<'_>, operands: &[Sample]) -> Option<Sample> {
    use Sample::{Index, Truth};
    Some(match (op, operands) {
        (AnyOp::And(_), &[Truth(x), Truth(y)]) => Truth(x && y),
        (AnyOp::Or(_), &[Truth(x), Truth(y)]) => Truth(x || y),
        (AnyOp::Not(_), &[Truth(x)]) => Truth(!x),
        (AnyOp::Select(_), &[Truth(first), x, y]) => {
            if first {
                x
            } else {
                y
            }
        }
        (AnyOp::Minimum(_), &[Index(x), Index(y)]) => Index(x.min(y)),
        (AnyOp::Compare(op), &([Sample::Value(x), Sample::Value(y)] | [Index(x), Index(y)]))
            if !op.is_total_order() =>
        {
            Truth(match op.direction() {
                Direction::Eq => x == y,
                Direction::Ne => x != y,
                Direction::Lt => x < y,
                Direction::Le => x <= y,
                Direction::Gt => x > y,
                Direction::Ge => x >= y,
            })
        }
        _ => return None,
    })
}
