//! Recognises the sum of a softmax: of exp(x - m), over rows whose maximum is m. One of its terms is 1.

use floe_hlo::{
    stablehlo::{AnyOp, ConvertOp, ExponentialOp, ReduceOp, SubtractOp},
    to_dims,
};
use floe_mlir::{Attribute, Op, Value};

use super::{Affine, splat, unspread};
use crate::regions::sole_op;

pub struct Softmax<'c> {
    pub scores: Value<'c>,
    pub exponentials: Value<'c>,
    /// The dimensions along which a row runs.
    pub dims: Vec<usize>,
}

impl<'c> Softmax<'c> {
    pub fn with_sum(sum: ReduceOp<'c>) -> Option<Self> {
        let exponential = ExponentialOp::defining(unconverted(sum.operand(0)))?;
        let shifted = SubtractOp::defining(exponential.operand())?;
        let softmax =
            Self { scores: shifted.lhs(), exponentials: exponential.result(), dims: to_dims(sum.dimensions()) };

        // JAX takes one more maximum, with minus infinity.
        let mut peak = softmax.by_row(shifted.rhs())?;
        if let Some(AnyOp::Maximum(op)) = peak.defining_op().and_then(AnyOp::cast)
            && constant(op.lhs()) == Some(f64::NEG_INFINITY)
        {
            peak = op.rhs();
        }
        let peak = ReduceOp::defining(peak)?;
        let AnyOp::Maximum(_) = sole_op(peak.body_block())? else { return None };
        let starts_afresh = constant(peak.operand(1))? == f64::NEG_INFINITY && is_sum(sum);
        let is_own_peak = peak.operand(0) == softmax.scores && peak.dimensions() == sum.dimensions();
        (starts_afresh && is_own_peak).then_some(softmax)
    }

    /// The softmax whose exponentials `op` gives.
    pub fn with_exponential(op: Op<'c>) -> Option<Self> {
        let exponentials = ExponentialOp::cast(op)?.result();
        let widened = exponentials.users().filter_map(ConvertOp::cast).flat_map(|convert| convert.result().users());
        exponentials.users().chain(widened).filter_map(ReduceOp::cast).find_map(Self::with_sum)
    }

    /// If `value` only repeats one element for each row: the tensor of those.
    pub fn by_row(&self, value: Value<'c>) -> Option<Value<'c>> {
        (value.ty().shape() == self.scores.ty().shape()).then(|| by_row(value, &self.dims))?
    }
}

/// If `value` only repeats one element for each of its rows, which run along `dims`: the tensor of those.
pub fn by_row<'c>(value: Value<'c>, dims: &[usize]) -> Option<Value<'c>> {
    let mut shape = value.ty().shape();
    dims.iter().for_each(|&dim| shape[dim] = 1);
    let (source, numbers) = unspread(value)?;
    let is_whole = source.ty().element_count() == shape.iter().product::<i64>();
    (is_whole && numbers == Affine::row_major(&shape)).then_some(source)
}

/// Whether `reduce` adds its terms to zero.
pub fn is_sum(reduce: ReduceOp<'_>) -> bool {
    matches!(sole_op(reduce.body_block()), Some(AnyOp::Add(_))) && constant(reduce.operand(1)) == Some(0.0)
}

fn constant(value: Value<'_>) -> Option<f64> {
    splat(value).and_then(Attribute::as_float)
}

fn unconverted(value: Value<'_>) -> Value<'_> {
    match value.defining_op().and_then(AnyOp::cast) {
        Some(AnyOp::Convert(convert)) => convert.operand(),
        _ => value,
    }
}
