//! What each custom call computes.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use floe_hlo::Direction::Eq;
use floe_mlir::{Attribute, Op, Result, Type};
use itertools::izip;

use super::{householder, targets::Meaning};
use crate::{
    decompose::first_extreme,
    flatten_tuples::leaves,
    tensor::{Combiner, Tensor},
};

pub fn expand<'c>(op: Op<'c>, meaning: Meaning<'c>) -> Result<Vec<Tensor<'c>>> {
    let operands = Tensor::operands(op);
    let types: Vec<Type> = op.results().flat_map(|result| leaves(result.ty())).collect();
    let wide = |index: usize| operands[index].widen();
    let results = match meaning {
        Meaning::Identity => return Ok(operands),
        Meaning::Sink => Vec::new(),
        Meaning::Activation(formula) => vec![formula(wide(0))],
        Meaning::Special(name) => vec![operands[0].unary(&format!("chlo.{name}"))],
        Meaning::Softmax { dim } => vec![softmax(wide(0), dim)],
        Meaning::SoftmaxBackward { dim } => {
            let (gradient, output) = (wide(0), wide(1));
            vec![output * (gradient - (gradient * output).reduce_across(Combiner::Add, &[dim]))]
        }
        Meaning::RmsNorm { dim } => vec![rms_norm(wide(0), operands[1], operands[2], dim)],
        Meaning::IndexOfExtreme { dim, combiner } => {
            vec![first_extreme(operands[0], dim, combiner)[1].reshape(&types[0].shape())]
        }
        Meaning::TopK { k } => {
            let (b, indices) = (operands[0].builder(), Type::tensor(&types[0].shape(), operands[0].signed(32)));
            let top_k = b.op("chlo.top_k").operand(op.operand(0)).attribute("k", Attribute::i64(op.context(), k));
            top_k.results([types[0], indices]).build().results().map(|result| Tensor::new(b, result)).collect()
        }
        // The exact answer is one of the approximate ones.
        Meaning::ApproxTopK { dim, comparator } => {
            let sorted = Tensor::sort(&operands[..2], dim, |pairs| {
                let callee = Attribute::symbol(op.context(), comparator.symbol());
                pairs[0].build("func.call", &pairs[1..], comparator.signature().1[0], |call| {
                    call.attribute("callee", callee)
                })
            });
            sorted.into_iter().map(|x| x.slice(dim, 0..types[0].shape()[dim])).collect()
        }
        Meaning::Resize(resize) => vec![resize.apply(operands[0], &types[0].shape())],
        Meaning::Qr => householder::factor(wide(0))?,
        Meaning::ProductOfReflections => vec![householder::multiply(wide(0), wide(1))?],
        Meaning::Eigh(eigh) => eigh.apply(wide(0))?,
    };
    Ok(izip!(results, types).map(|(result, ty)| result.convert(ty.element())).collect())
}

pub fn gelu(x: Tensor<'_>) -> Tensor<'_> {
    x * 0.5 * (-x * FRAC_1_SQRT_2).unary("chlo.erfc")
}

pub fn gelu_by_tanh(x: Tensor<'_>) -> Tensor<'_> {
    x * ((((x + x * x * x * 0.044715) * FRAC_2_PI.sqrt()).unary("tanh") + 1.0) * 0.5)
}

pub fn gelu_slope(x: Tensor<'_>) -> Tensor<'_> {
    (-x * FRAC_1_SQRT_2).unary("chlo.erfc") * 0.5 + x * (x * x * -0.5).unary("exponential") * TAU.sqrt().recip()
}

pub fn silu(x: Tensor<'_>) -> Tensor<'_> {
    x * x.unary("logistic")
}

pub fn silu_slope(x: Tensor<'_>) -> Tensor<'_> {
    let gate = x.unary("logistic");
    gate * (x * (-gate + 1.0) + 1.0)
}

/// JAX's own function has an infinity at each zero, where CHLO's has a NaN.
pub fn digamma(x: Tensor<'_>) -> Tensor<'_> {
    x.compare(Eq, 0.0).select(x.like(-1.0) / x, x.unary("chlo.digamma"))
}

fn softmax(x: Tensor<'_>, dim: usize) -> Tensor<'_> {
    let weights = (x - x.reduce_across(Combiner::Max, &[dim])).unary("exponential");
    weights / weights.reduce_across(Combiner::Add, &[dim])
}

fn rms_norm<'c>(x: Tensor<'c>, weight: Tensor<'c>, epsilon: Tensor<'c>, dim: usize) -> Tensor<'c> {
    let mean_square = (x * x).reduce(Combiner::Add, &[dim]) / x.size(dim);
    let scale = (mean_square + epsilon.convert(x.element()).reshape(&[])).unary("rsqrt");
    x * scale.spread(&x.shape(), &[dim]) * weight.convert(x.element()).flatten().broadcast(&x.shape(), &[dim])
}
