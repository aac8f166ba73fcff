//! `hlo-find-erfc`: replaces an approximation of `erf` or `erfc` by the op.
//!
//! JAX and `jax.export` write these as up to 70 ops, which hides exact GELU from the middle end, where it is one
//! activation. The approximations change between releases, so this pass knows none of them. It looks for a long
//! formula in one tensor, and evaluates that over the whole range. If it is one of the two but for rounding, it goes.
//!
//! It runs before `hlo-auto-cast`, since such a formula needs every bit of `f32`.

use floe_hlo::stablehlo::{AnyOp, ConvertOp};
use floe_mlir::{Builder, FloatKind, Op, Options, Pass, Result, TypeKind, Value};
use itertools::{Itertools, izip};

use crate::{
    formula::{Arithmetic, Formula, constant},
    tensor::Tensor,
};

pub static PASS: Pass = Pass::on_module("hlo-find-erfc", "Replace approximations of erf and erfc by the ops", run);

/// No shorter formula is as accurate as a 16-bit float, and a longer one is left alone.
const FORMULA_LENGTHS: std::ops::Range<usize> = 8..128;
/// `erfc` is 0 in `f32` from here on.
const END: f32 = 10.25;
const SAMPLES: u16 = 1999;

type Function = (&'static str, fn(f64) -> f64);
const FUNCTIONS: [Function; 2] = [("chlo.erf", libm::erf), ("chlo.erfc", libm::erfc)];

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    // An approximation ends by choosing its piece, by clamping, or by dividing two polynomials.
    let ends_formula = |op: &Op| {
        matches!(AnyOp::cast(*op), Some(AnyOp::Clamp(_) | AnyOp::Divide(_) | AnyOp::Select(_)))
            && op.result(0).ty().element().kind() == TypeKind::Float(FloatKind::F32)
    };
    for end in module.walk().filter(ends_formula).collect_vec().into_iter().rev() {
        let replacement = Formula::ending_in(end, None, FORMULA_LENGTHS).find_map(|formula| {
            // Of a 16-bit argument and result, only 16 bits need be right.
            let (argument, result) = narrowed(formula.x, end.result(0)).unwrap_or((formula.x, end.result(0)));
            let (name, _) = FUNCTIONS
                .into_iter()
                .find(|&(_, truth)| is_but_for_rounding(&formula, truth, argument.ty().element().kind()))?;
            Some((result, Tensor::new(Builder::before(end), argument).unary(name)))
        });
        if let Some((result, function)) = replacement {
            result.replace_all_uses_with(function.value);
        }
    }
    Ok(())
}

/// What `x` was widened from, and `result` as that type, if nothing else reads `result`.
fn narrowed<'c>(x: Value<'c>, result: Value<'c>) -> Option<(Value<'c>, Value<'c>)> {
    let argument = ConvertOp::defining(x)?.operand();
    let rounded = ConvertOp::cast(result.users().exactly_one().ok()?)?.result();
    let is_narrow = matches!(argument.ty().element().kind(), TypeKind::Float(FloatKind::BF16 | FloatKind::F16));
    if is_narrow && rounded.ty() == argument.ty() { Some((argument, rounded)) } else { None }
}

fn is_but_for_rounding(formula: &Formula<'_>, truth: fn(f64) -> f64, precision: TypeKind) -> bool {
    let least = f64::from(f32::MIN_POSITIVE);
    let (relative, absolute) = match precision {
        TypeKind::Float(FloatKind::BF16) => (2f64.powi(-8), least),
        TypeKind::Float(FloatKind::F16) => (2f64.powi(-11), 2f64.powi(-25)),
        _ => (2f64.powi(-19), least),
    };
    let in_f32 = Arithmetic { round: |exact| (exact as f32).into(), constant: &|op, at| constant(op.operand(at)) };
    let agrees = |samples: &[f64]| {
        let is_near = |(found, &x): (f64, &f64)| {
            // A formula with exp(-x²) has the error of that square too.
            let relative = relative.max(x.abs().min(END.into()).powi(2) * f64::from(f32::EPSILON));
            (found - truth(x)).abs() <= relative * truth(x).abs() + absolute || (x.is_nan() && found.is_nan())
        };
        formula.evaluate(samples, &in_f32).is_some_and(|found| izip!(found, samples).all(is_near))
    };
    let side = |sign: f32| [formula.samples(sign, END, SAMPLES), vec![f64::from(sign) * f64::INFINITY]].concat();
    // Nearly every formula fails the first, quick test.
    agrees(&[0.5]) && agrees(&[f64::NAN]) && agrees(&side(1.0)) && agrees(&side(-1.0))
}
