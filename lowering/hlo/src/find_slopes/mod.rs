//! `hlo-find-slopes`: writes the gradient of an activation as one product, g × slope(x).
//!
//! Automatic differentiation takes the cotangent g back through each step of an activation, and keeps the steps of the
//! forward pass for that. So neither direction is one instruction, and all the steps go through HBM. This pass knows no
//! library's steps. It looks for ops that are linear in one tensor, with coefficients that are formulas in another, and
//! evaluates them with g = 1. If they are a known slope but for the rounding of their constants, it builds that from x alone.
//!
//! It runs after `hlo-simplify`, which writes powers as products.

mod ends;
mod slope;

use floe_mlir::{Builder, Op, Options, Pass, Result};

use self::{
    ends::{End, ends},
    slope::Slope,
};
use crate::{formula::Formula, known::Demands, tensor::Tensor};

pub static PASS: Pass =
    Pass::on_module("hlo-find-slopes", "Write the gradient of an activation as one product with its slope", run);

const FORMULA_LENGTHS: std::ops::Range<usize> = 4..40;

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let ends = ends(module);
    if ends.is_empty() {
        return Ok(());
    }
    let demands = Demands::of(module);
    for End { op: end, x, g } in ends.into_iter().filter(|end| demands.on(end.op.result(0)).is_none()) {
        // The ops before x may use g too, and need not be linear in it.
        let found = Formula::ending_in(end, g, FORMULA_LENGTHS)
            .filter(|formula| formula.ops.iter().all(|op| op.result(0) != x))
            .find_map(|formula| Some((Slope::ALL.into_iter().find(|slope| slope.is(&formula, g))?, formula.x)));
        if let Some((slope, x)) = found {
            let b = Builder::before(end);
            let slope = slope.build(Tensor::new(b, x));
            end.result(0).replace_all_uses_with(g.map_or(slope, |g| Tensor::new(b, g) * slope).value);
        }
    }
    Ok(())
}
