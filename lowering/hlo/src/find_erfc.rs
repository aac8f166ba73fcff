//! `hlo-find-erfc`: replaces an approximation of `erfc` by the op.
//!
//! Newer JAX writes `erfc` as up to 40 ops, which hides exact GELU from the middle end, where it is one activation. The
//! approximations change between releases, so this pass knows none of them. It looks for the reflection
//! `x < 0 ? 2 - tail : tail`, where `tail` is a smooth formula in `|x|`, and evaluates that over the whole range.
//! If it is `erfc` but for rounding, it goes.
//!
//! It runs before `hlo-auto-cast`, since such a formula needs every bit of `f32`.

use floe_hlo::{
    Direction,
    stablehlo::{AbsOp, AnyOp, CompareOp, ConvertOp, SelectOp, SubtractOp},
};
use floe_mlir::{Builder, FloatKind, Op, Options, Pass, Result, TypeKind, Value};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use crate::{known::splat, tensor::Tensor};

pub static PASS: Pass = Pass::on_module("hlo-find-erfc", "Replace approximations of erfc by the op", run);

/// A formula with more values than this is left alone.
const MOST_VALUES: usize = 128;
/// `erfc` is 0 in `f32` from here on.
const END: f32 = 10.25;
const SAMPLES: u16 = 1999;

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    for select in module.walk().filter_map(SelectOp::cast).collect_vec() {
        let Some(x) = reflected_argument(select) else { continue };
        // Of a 16-bit argument and result, only 16 bits need be right.
        let (argument, result) = narrowed(x, select.result()).unwrap_or((x, select.result()));
        if is_erfc(select.on_false(), x, argument.ty().element().kind()) {
            result.replace_all_uses_with(Tensor::new(Builder::before(*select), argument).unary("chlo.erfc").value);
        }
    }
    Ok(())
}

/// The `x` of `x < 0 ? 2 - tail : tail`.
fn reflected_argument(select: SelectOp<'_>) -> Option<Value<'_>> {
    let compare = CompareOp::defining(select.pred())?;
    let mirrored = SubtractOp::defining(select.on_true())?;
    let x = compare.lhs();
    let is_f32 = x.ty() == select.result().ty() && x.ty().element().kind() == TypeKind::Float(FloatKind::F32);
    let tests_sign = compare.direction() == Direction::Lt && constant(compare.rhs()) == Some(0.0);
    let reflects = constant(mirrored.lhs()) == Some(2.0) && mirrored.rhs() == select.on_false();
    if is_f32 && tests_sign && reflects { Some(x) } else { None }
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

fn is_erfc<'c>(tail: Value<'c>, x: Value<'c>, precision: TypeKind) -> bool {
    let (relative, absolute) = match precision {
        TypeKind::Float(FloatKind::BF16) => (2f32.powi(-8), f32::MIN_POSITIVE),
        TypeKind::Float(FloatKind::F16) => (2f32.powi(-11), 2f32.powi(-25)),
        _ => (2f32.powi(-20), f32::MIN_POSITIVE),
    };
    let even = (0..=SAMPLES).map(|step| END * f32::from(step) / f32::from(SAMPLES));
    let powers = (-126..=127).map(|exponent| 2f32.powi(exponent));
    let magnitudes = even.chain(powers).chain([f32::INFINITY]).sorted_by(f32::total_cmp).collect_vec();
    let mut formula = Formula { x, magnitudes: &magnitudes, known: FxHashMap::default(), visited: 0 };
    let Some(found) = formula.evaluate(tail) else { return false };
    izip!(found, &magnitudes).all(|(found, &magnitude)| {
        let truth = libm::erfcf(magnitude);
        (found - truth).abs() <= relative * truth + absolute
    })
}

/// Evaluates tensors that depend on `|x|` alone, for each of some magnitudes.
struct Formula<'a, 'c> {
    x: Value<'c>,
    magnitudes: &'a [f32],
    known: FxHashMap<Value<'c>, Vec<f32>>,
    visited: usize,
}

impl<'c> Formula<'_, 'c> {
    fn evaluate(&mut self, value: Value<'c>) -> Option<Vec<f32>> {
        if !self.known.contains_key(&value) {
            self.visited += 1;
            if self.visited > MOST_VALUES {
                return None;
            }
            let samples = self.compute(value)?;
            self.known.insert(value, samples);
        }
        Some(self.known[&value].clone())
    }

    /// Refuses whatever could hide a jump, a spike or a pole between two samples.
    fn compute(&mut self, value: Value<'c>) -> Option<Vec<f32>> {
        use AnyOp::*;
        if let Some(number) = constant(value) {
            return Some(vec![number; self.magnitudes.len()]);
        }
        if self.is_magnitude(value) {
            return Some(self.magnitudes.to_vec());
        }
        let op = value.defining_op()?;
        let operands: Vec<Vec<f32>> = op.operands().map(|operand| self.evaluate(operand)).collect::<Option<_>>()?;
        let each = |function: &dyn Fn(usize) -> f32| (0..self.magnitudes.len()).map(function).collect();
        let decays = |exponents: &[f32]| exponents[0] <= 0.0 && exponents.is_sorted_by(|a, b| a >= b);
        Some(match (AnyOp::cast(op)?, &operands[..]) {
            (Negate(_), [a]) => each(&|i| -a[i]),
            (Add(_), [a, b]) => each(&|i| a[i] + b[i]),
            (Subtract(_), [a, b]) => each(&|i| a[i] - b[i]),
            (Multiply(_), [a, b]) => each(&|i| a[i] * b[i]),
            (Fma(_), [a, b, c]) => each(&|i| a[i].mul_add(b[i], c[i])),
            (Divide(_), [a, b]) if b[0] > 0.0 && b.is_sorted() => each(&|i| a[i] / b[i]),
            (Exponential(_), [a]) if decays(a) => each(&|i| libm::expf(a[i])),
            (Exp2(_), [a]) if decays(a) => each(&|i| libm::exp2f(a[i])),
            (Minimum(_), [a, b]) if self.is_magnitude(op.operand(0)) && b.iter().all_equal() => {
                each(&|i| a[i].min(b[i]))
            }
            _ => return None,
        })
    }

    fn is_magnitude(&self, value: Value<'c>) -> bool {
        AbsOp::defining(value).is_some_and(|abs| abs.operand() == self.x)
    }
}
