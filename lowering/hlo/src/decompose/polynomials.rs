//! Polynomials by Horner's rule, which JAX spells as chains of `fma`.
//!
//! The engines have no fused multiply-add, and an exact one takes dozens of instructions. A lone `fma` may be there for
//! the error of its product, so it stays exact. A step of a polynomial loses only rounding as a product and a sum.

use floe_hlo::stablehlo::FmaOp;
use floe_mlir::Op;
use itertools::Itertools;

use crate::tensor::Tensor;

pub fn unfuse(module: Op<'_>) {
    let pairs = module.walk().filter_map(FmaOp::cast).filter_map(|step| Some([*previous_step(step)?, *step]));
    for step in pairs.flatten().unique().collect_vec() {
        let [a, b, c] = [0, 1, 2].map(|index| Tensor::operand(step, index).widen());
        step.replace_with([(a * b + c).convert(step.result(0).ty().element()).value]);
    }
}

/// The inner op of `fma(fma(_, x, _), x, _)`.
fn previous_step(step: FmaOp<'_>) -> Option<FmaOp<'_>> {
    [(step.a(), step.b()), (step.b(), step.a())].into_iter().find_map(|(partial, x)| {
        let previous = FmaOp::defining(partial)?;
        if previous.a() == x || previous.b() == x { Some(previous) } else { None }
    })
}
