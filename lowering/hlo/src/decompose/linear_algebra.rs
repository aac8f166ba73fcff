//! Cholesky factors and triangular solves, by eliminating one column at a time in at least `f32`.
//!
//! Each trip of a loop updates whole matrices under a mask, so every shape is static. What the mask excludes is never
//! mixed in, so the unread triangle may hold anything.

use floe_hlo::{
    Direction::{Eq, Ge, Gt},
    Transposition,
    stablehlo::{CholeskyOp, TriangularSolveOp},
};
use floe_mlir::Result;

use crate::tensor::{Tensor, repeat};

pub fn cholesky(op: CholeskyOp<'_>) -> Result<Tensor<'_>> {
    let given = Tensor::operand(*op, 0);
    let (shape, row, column) = (given.shape(), given.rank() - 2, given.rank() - 1);
    let as_lower = |a| if op.lower() == Some(true) { a } else { transposed(a).conjugate() };
    let factor = repeat(shape[row], 0, &[as_lower(given.widen())], |step, carried| {
        let (a, entries) = (carried[0], carried[0].at(column, step));
        let pivot = entries.at(row, step).real().unary("sqrt").convert(a.element()).expand(&entries.shape());
        let scaled = entries.indices(row, step.element()).compare(Ge, step).select(entries / pivot, 0.0);
        let rest = a - scaled.expand(&shape) * transposed(scaled).conjugate().expand(&shape);
        Ok(vec![advance(a, column, step, scaled.expand(&shape), rest)])
    })?[0];
    // A pivot that is not positive makes every later one NaN.
    let last = shape[row] - 1..shape[row];
    let failed = factor.slice(row, last.clone()).slice(column, last).is_nan().expand(&shape);
    Ok(as_lower(failed.select(factor.like(f64::NAN), factor)).convert(given.element()))
}

/// Every case is turned into a lower triangle on the left.
pub fn triangular_solve(op: TriangularSolveOp<'_>) -> Result<Tensor<'_>> {
    let [mut a, b] = [0, 1].map(|index| Tensor::operand(*op, index).widen());
    let (row, column) = (a.rank() - 2, a.rank() - 1);
    let flips = (op.transposition() == Transposition::None) != op.left_side();
    let lower = op.lower() != flips;
    if op.transposition() == Transposition::Conjugate {
        a = a.conjugate();
    }
    if flips {
        a = transposed(a);
    }
    let on_left = |x| if op.left_side() { x } else { transposed(x) };
    let downwards = |x, dims: &[usize]| if lower { x } else { Tensor::reverse(x, dims) };
    let (a, b) = (downwards(a, &[row, column]), downwards(on_left(b), &[row]));

    let x = repeat(a.size(row), 0, &[b], |step, carried| {
        let (x, entries) = (carried[0], a.at(column, step));
        let mut solved = x.at(row, step);
        if !op.unit_diagonal() {
            solved = solved / entries.at(row, step).expand(&solved.shape());
        }
        let solved = solved.expand(&x.shape());
        Ok(vec![advance(x, row, step, solved, x - entries.expand(&x.shape()) * solved)])
    })?[0];
    Ok(on_left(downwards(x, &[row])).convert(op.result().ty().element()))
}

/// Along `dim`: `done` before `step`, `current` at it, and `rest` after it.
fn advance<'c>(done: Tensor<'c>, dim: usize, step: Tensor<'c>, current: Tensor<'c>, rest: Tensor<'c>) -> Tensor<'c> {
    let index = done.indices(dim, step.element());
    index.compare(Gt, step).select(rest, index.compare(Eq, step).select(current, done))
}

fn transposed(matrices: Tensor<'_>) -> Tensor<'_> {
    matrices.swap(matrices.rank() - 2, matrices.rank() - 1)
}
