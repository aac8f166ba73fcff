//! `hlo-find-erfc`: replaces an approximation of `erf` or `erfc` by the op.
//!
//! JAX and `jax.export` write these as up to 70 ops, which hides exact GELU from the middle end, where it is one
//! activation. The approximations change between releases, so this pass knows none of them. It looks for a long
//! formula in one tensor, and evaluates that over the whole range. If it is one of the two but for rounding, it goes.
//!
//! It runs before `hlo-auto-cast`, since such a formula needs every bit of `f32`.

use floe_hlo::{
    Direction,
    stablehlo::{AnyOp, ConvertOp},
};
use floe_mlir::{Builder, FloatKind, Op, Options, Pass, Result, TypeKind, Value};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use crate::{known::splat, regions::is_elementwise, tensor::Tensor};

pub static PASS: Pass = Pass::on_module("hlo-find-erfc", "Replace approximations of erf and erfc by the ops", run);

/// No shorter formula is as accurate as a 16-bit float, and a longer one is left alone.
const FORMULA_LENGTHS: std::ops::Range<usize> = 8..128;
/// `erfc` is 0 in `f32` from here on.
const END: f32 = 10.25;
const SAMPLES: u16 = 1999;

type Function = (&'static str, fn(f32) -> f32);
const FUNCTIONS: [Function; 2] = [("chlo.erf", libm::erff), ("chlo.erfc", libm::erfcf)];

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    // An approximation ends by choosing its piece, by clamping, or by dividing two polynomials.
    let ends_formula = |op: &Op| {
        matches!(AnyOp::cast(*op), Some(AnyOp::Clamp(_) | AnyOp::Divide(_) | AnyOp::Select(_)))
            && op.result(0).ty().element().kind() == TypeKind::Float(FloatKind::F32)
    };
    for end in module.walk().filter(ends_formula).collect_vec().into_iter().rev() {
        let replacement = formulas_ending_in(end).find_map(|formula| {
            // Of a 16-bit argument and result, only 16 bits need be right.
            let (argument, result) = narrowed(formula.x, end.result(0)).unwrap_or((formula.x, end.result(0)));
            let (name, _) =
                FUNCTIONS.into_iter().find(|&(_, truth)| formula.is(truth, argument.ty().element().kind()))?;
            Some((result, Tensor::new(Builder::before(end), argument).unary(name)))
        });
        if let Some((result, function)) = replacement {
            result.replace_all_uses_with(function.value);
        }
    }
    Ok(())
}

/// Elementwise ops that read nothing but constants, each other, and `x`.
struct Formula<'c> {
    x: Value<'c>,
    /// In program order.
    ops: Vec<Op<'c>>,
}

/// Goes backwards from `end`, and gives a formula wherever all paths pass through one tensor. The longest comes first.
fn formulas_ending_in(end: Op<'_>) -> impl Iterator<Item = Formula<'_>> {
    let (mut formulas, mut ops, mut needed) = (Vec::new(), Vec::new(), vec![end.result(0)]);
    while ops.len() < FORMULA_LENGTHS.end {
        let in_block = needed.iter().filter_map(|value| value.defining_op()).filter(|op| op.block() == end.block());
        let latest = in_block.reduce(|latest, op| if latest.is_before(op) { op } else { latest });
        let Some(op) = latest.filter(|&op| is_elementwise(op)) else { break };
        let others = needed.into_iter().filter(|&value| value != op.result(0));
        needed = others.chain(op.operands().filter(|&operand| constant(operand).is_none())).unique().collect();
        ops.push(op);
        if let [x] = needed[..]
            && x.ty() == end.result(0).ty()
            && FORMULA_LENGTHS.contains(&ops.len())
        {
            formulas.push(Formula { x, ops: ops.iter().rev().copied().collect() });
        }
    }
    formulas.into_iter().rev()
}

/// What `x` was widened from, and `result` as that type, if nothing else reads `result`.
fn narrowed<'c>(x: Value<'c>, result: Value<'c>) -> Option<(Value<'c>, Value<'c>)> {
    let argument = ConvertOp::defining(x)?.operand();
    let rounded = ConvertOp::cast(result.users().exactly_one().ok()?)?.result();
    let is_narrow = matches!(argument.ty().element().kind(), TypeKind::Float(FloatKind::BF16 | FloatKind::F16));
    if is_narrow && rounded.ty() == argument.ty() { Some((argument, rounded)) } else { None }
}

fn constant(value: Value<'_>) -> Option<f32> {
    Some(splat(value)?.as_float()? as f32)
}

impl Formula<'_> {
    fn is(&self, truth: fn(f32) -> f32, precision: TypeKind) -> bool {
        let (relative, absolute) = match precision {
            TypeKind::Float(FloatKind::BF16) => (2f32.powi(-8), f32::MIN_POSITIVE),
            TypeKind::Float(FloatKind::F16) => (2f32.powi(-11), 2f32.powi(-25)),
            _ => (2f32.powi(-19), f32::MIN_POSITIVE),
        };
        let agrees = |samples: &[f32]| {
            let is_near = |(found, &x): (f32, &f32)| {
                // A formula with exp(-x²) has the error of that square too.
                let relative = relative.max(x.abs().min(END).powi(2) * f32::EPSILON);
                (found - truth(x)).abs() <= relative * truth(x).abs() + absolute || (x.is_nan() && found.is_nan())
            };
            self.evaluate(samples).is_some_and(|found| izip!(found, samples).all(is_near))
        };
        // Nearly every formula fails the first, quick test.
        agrees(&[0.5]) && agrees(&[f32::NAN]) && [1.0, -1.0].iter().all(|sign| agrees(&self.samples(*sign)))
    }

    /// Arguments of one sign, by rising magnitude. They include both ends of every piece of the formula.
    fn samples(&self, sign: f32) -> Vec<f32> {
        let even = (0..=SAMPLES).map(|step| END * f32::from(step) / f32::from(SAMPLES));
        let powers = (-126..=127).map(|exponent| 2f32.powi(exponent));
        let comparisons = self.ops.iter().filter(|&&op| matches!(AnyOp::cast(op), Some(AnyOp::Compare(_))));
        let thresholds =
            comparisons.filter_map(|op| constant(op.operand(1))).flat_map(|at| [at.abs(), at.abs().sqrt()]);
        let ends = thresholds.flat_map(|at| [at.next_down().max(0.0), at, at.next_up()]);
        let magnitudes = even.chain(powers).chain(ends).chain([f32::INFINITY]).sorted_by(f32::total_cmp);
        magnitudes.map(|magnitude| sign * magnitude).collect()
    }

    /// Refuses whatever could hide a jump, a spike or a pole between two samples.
    fn evaluate(&self, samples: &[f32]) -> Option<Vec<f32>> {
        use AnyOp::*;
        let mut known = FxHashMap::from_iter([(self.x, samples.to_vec())]);
        let each = |function: &dyn Fn(usize) -> f32| (0..samples.len()).map(function).collect_vec();
        let grows = |values: &[f32]| {
            let keeps_sign = |(a, b): (&f32, &f32)| a.abs() <= b.abs() && (*a == 0.0 || a.signum() == b.signum());
            values.iter().tuple_windows().all(keeps_sign)
        };
        let decays = |exponents: &[f32]| grows(exponents) && !exponents.iter().any(|&exponent| exponent > 0.0);
        for &op in &self.ops {
            let read = |value| constant(value).map(|number| vec![number; samples.len()]).or(known.get(&value).cloned());
            let operands: Vec<Vec<f32>> = op.operands().map(read).collect::<Option<_>>()?;
            let result = match (AnyOp::cast(op)?, &operands[..]) {
                (Abs(_), [a]) => each(&|i| a[i].abs()),
                (Negate(_), [a]) => each(&|i| -a[i]),
                (Add(_), [a, b]) => each(&|i| a[i] + b[i]),
                (Subtract(_), [a, b]) => each(&|i| a[i] - b[i]),
                (Multiply(_), [a, b]) => each(&|i| a[i] * b[i]),
                (Fma(_), [a, b, c]) => each(&|i| a[i].mul_add(b[i], c[i])),
                (Divide(_), [a, b]) if grows(b) => each(&|i| a[i] / b[i]),
                (Exponential(_), [a]) if decays(a) => each(&|i| libm::expf(a[i])),
                (Exp2(_), [a]) if decays(a) => each(&|i| libm::exp2f(a[i])),
                (Minimum(_), [a, b]) if grows(a) && constant(op.operand(1)).is_some() => {
                    each(&|i| if a[i] > b[i] { b[i] } else { a[i] })
                }
                (Clamp(_), [least, a, greatest]) if constant(op.operand(0))? <= constant(op.operand(2))? => {
                    each(&|i| a[i].clamp(least[i], greatest[i]))
                }
                (Compare(compare), [a, b]) if !compare.is_total_order() && self.is_threshold(op) => {
                    let holds = match compare.direction() {
                        Direction::Lt => f32::lt,
                        Direction::Le => f32::le,
                        Direction::Gt => f32::gt,
                        Direction::Ge => f32::ge,
                        Direction::Eq | Direction::Ne => return None,
                    };
                    each(&|i| holds(&a[i], &b[i]).into())
                }
                (Select(_), [holds, a, b]) => each(&|i| if holds[i] == 1.0 { a[i] } else { b[i] }),
                _ => return None,
            };
            known.insert(op.result(0), result);
        }
        known.remove(&self.ops.last()?.result(0))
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
