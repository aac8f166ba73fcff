//! Elementwise ops in one tensor as a function, which is known by its values and not by its spelling.

use std::ops::Range;

use floe_hlo::{Direction, chlo, stablehlo::AnyOp};
use floe_mlir::{Op, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{known::splat, regions::is_elementwise};

/// Elementwise ops that read nothing but constants, each other, and `x`.
pub struct Formula<'c> {
    pub x: Value<'c>,
    /// In program order.
    pub ops: Vec<Op<'c>>,
}

/// How a formula is evaluated.
pub struct Arithmetic<'a, 'c> {
    /// Applied to the result of each op.
    pub round: fn(f64) -> f64,
    /// The value of an operand, if it is a constant.
    pub constant: &'a dyn Fn(Op<'c>, usize) -> Option<f64>,
}

pub fn constant(value: Value<'_>) -> Option<f64> {
    splat(value)?.as_float()
}

impl<'c> Formula<'c> {
    /// Goes backwards from `end`, and gives a formula wherever all paths pass through one tensor. The longest comes
    /// first. `fixed` counts as a constant.
    pub fn ending_in(end: Op<'c>, fixed: Option<Value<'c>>, lengths: Range<usize>) -> impl Iterator<Item = Self> {
        let (mut formulas, mut ops, mut needed) = (Vec::new(), Vec::new(), vec![end.result(0)]);
        let varies = |&operand: &Value<'c>| Some(operand) != fixed && constant(operand).is_none();
        while ops.len() < lengths.end {
            let in_block = needed.iter().filter_map(|value| value.defining_op()).filter(|op| op.block() == end.block());
            let latest = in_block.reduce(|latest, op| if latest.is_before(op) { op } else { latest });
            let Some(op) = latest.filter(|&op| is_elementwise(op)) else { break };
            let others = needed.into_iter().filter(|&value| value != op.result(0));
            needed = others.chain(op.operands().filter(varies)).unique().collect();
            ops.push(op);
            if let [x] = needed[..]
                && x.ty() == end.result(0).ty()
                && lengths.contains(&ops.len())
            {
                formulas.push(Self { x, ops: ops.iter().rev().copied().collect() });
            }
        }
        formulas.into_iter().rev()
    }

    /// Arguments of one sign, by rising magnitude: `count` even steps up to `end`, every power of two of `f32`, and
    /// both ends of every piece of the formula.
    pub fn samples(&self, sign: f32, end: f32, count: u16) -> Vec<f64> {
        let even = (0..=count).map(|step| end * f32::from(step) / f32::from(count));
        let powers = (-126..=127).map(|exponent| 2f32.powi(exponent));
        let comparisons = self.ops.iter().filter(|&&op| matches!(AnyOp::cast(op), Some(AnyOp::Compare(_))));
        let thresholds = comparisons.filter_map(|op| constant(op.operand(1))).map(|at| at.abs() as f32);
        let ends = thresholds.flat_map(|at| [at, at.sqrt()]).flat_map(|at| [at.next_down().max(0.0), at, at.next_up()]);
        let magnitudes = even.chain(powers).chain(ends).sorted_by(f32::total_cmp);
        magnitudes.map(|magnitude| f64::from(sign * magnitude)).collect()
    }

    /// Refuses whatever could hide a jump, a spike or a pole between two samples.
    pub fn evaluate(&self, samples: &[f64], arithmetic: &Arithmetic<'_, 'c>) -> Option<Vec<f64>> {
        let mut known = FxHashMap::from_iter([(self.x, samples.to_vec())]);
        for &op in &self.ops {
            let read = |index| match (arithmetic.constant)(op, index) {
                Some(number) => Some(vec![number; samples.len()]),
                None => known.get(&op.operand(index)).cloned(),
            };
            let operands: Vec<Vec<f64>> = (0..op.operand_count()).map(read).collect::<Option<_>>()?;
            let result = self.apply(op, &operands)?.into_iter().map(arithmetic.round).collect();
            known.insert(op.result(0), result);
        }
        known.remove(&self.ops.last()?.result(0))
    }

    fn apply(&self, op: Op<'c>, operands: &[Vec<f64>]) -> Option<Vec<f64>> {
        use AnyOp::*;
        let each = |function: &dyn Fn(usize) -> f64| Some((0..operands[0].len()).map(function).collect_vec());
        let Some(common) = AnyOp::cast(op) else {
            return match (chlo::AnyOp::cast(op)?, operands) {
                (chlo::AnyOp::Square(_), [a]) => each(&|i| a[i] * a[i]),
                (chlo::AnyOp::Erf(_), [a]) if grows(a) => each(&|i| libm::erf(a[i])),
                (chlo::AnyOp::Erfc(_), [a]) if grows(a) => each(&|i| libm::erfc(a[i])),
                _ => None,
            };
        };
        match (common, operands) {
            (Abs(_), [a]) => each(&|i| a[i].abs()),
            (Negate(_), [a]) => each(&|i| -a[i]),
            (Add(_), [a, b]) => each(&|i| a[i] + b[i]),
            (Subtract(_), [a, b]) => each(&|i| a[i] - b[i]),
            (Multiply(_), [a, b]) => each(&|i| a[i] * b[i]),
            (Fma(_), [a, b, c]) => each(&|i| a[i].mul_add(b[i], c[i])),
            (Divide(_), [a, b]) if grows(b) || shrinks(b) => each(&|i| a[i] / b[i]),
            (Exponential(_), [a]) if grows(a) => each(&|i| libm::exp(a[i])),
            (Exp2(_), [a]) if grows(a) => each(&|i| libm::exp2(a[i])),
            (Tanh(_), [a]) if grows(a) => each(&|i| libm::tanh(a[i])),
            (Logistic(_), [a]) if grows(a) => each(&|i| logistic(a[i])),
            (Minimum(_), [a, b]) if grows(a) && constant(op.operand(1)).is_some() => {
                each(&|i| if a[i] > b[i] { b[i] } else { a[i] })
            }
            (Clamp(_), [least, a, greatest]) if constant(op.operand(0))? <= constant(op.operand(2))? => each(&|i| {
                if a[i] < least[i] {
                    least[i]
                } else if a[i] > greatest[i] {
                    greatest[i]
                } else {
                    a[i]
                }
            }),
            (Compare(compare), [a, b]) if !compare.is_total_order() && self.is_threshold(op) => {
                let holds = match compare.direction() {
                    Direction::Lt => f64::lt,
                    Direction::Le => f64::le,
                    Direction::Gt => f64::gt,
                    Direction::Ge => f64::ge,
                    Direction::Eq | Direction::Ne => return None,
                };
                each(&|i| holds(&a[i], &b[i]).into())
            }
            (Select(_), [holds, a, b]) => each(&|i| if holds[i] == 1.0 { a[i] } else { b[i] }),
            _ => None,
        }
    }

    /// Whether `comparison` sets a constant against `x` or its square, of either sign.
    fn is_threshold(&self, comparison: Op<'_>) -> bool {
        let mut side = comparison.operand(0);
        let mut is_squared = false;
        while side != self.x {
            let Some(op) = side.defining_op() else { return false };
            match AnyOp::cast(op) {
                Some(AnyOp::Abs(_) | AnyOp::Negate(_)) => {}
                Some(AnyOp::Multiply(_)) if !is_squared && op.operands().all_equal() => is_squared = true,
                _ => return false,
            }
            side = op.operand(0);
        }
        constant(comparison.operand(1)).is_some()
    }
}

pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

/// Whether `larger` is as far from zero as `smaller`, on the same side.
fn is_beyond(smaller: f64, larger: f64) -> bool {
    smaller.abs() <= larger.abs() && (smaller == 0.0 || smaller.signum() == larger.signum())
}

fn grows(values: &[f64]) -> bool {
    values.iter().tuple_windows().all(|(&earlier, &later)| is_beyond(earlier, later))
}

fn shrinks(values: &[f64]) -> bool {
    values.iter().tuple_windows().all(|(&earlier, &later)| is_beyond(later, earlier))
}
