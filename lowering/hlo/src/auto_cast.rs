//! `hlo-auto-cast`: computes in a narrower float type than the program asks for, which is faster and less exact.
//!
//! With `matmult`, the operands of matrix products and convolutions are narrowed; their sums and results keep their
//! types. With `all`, elementwise arithmetic on `f32` is narrowed too, and so is what only moves its results. The types
//! of the program's inputs and outputs never change.
//!
//! It runs before `hlo-decompose`, whose formulas count and compare in `f32` and need every bit of it.

use floe_hlo::{chlo, is_complex, stablehlo::AnyOp};
use floe_mlir::{Attribute, Builder, FloatKind, Op, Options, Pass, PassOption, Result, Type, Value};
use floe_options::{CastScope, CastType};
use rustc_hash::FxHashMap;

use crate::{
    known::mantissa_bits,
    regions::{in_scalar_region, is_elementwise},
    tensor::Tensor,
};

const MODE: PassOption<CastScope> = PassOption::new("mode", "matmult", "What to narrow: matmult or all");
const TYPE: PassOption<CastType> =
    PassOption::new("type", "bf16", "What to narrow it to: bf16, fp16, tf32 or fp8_e4m3");
const EMULATE_TF32: PassOption<bool> =
    PassOption::new("emulate-tf32", "false", "Round to tf32 but stay in f32, since scalar programs lack that type");

pub static PASS: Pass = Pass::on_module("hlo-auto-cast", "Compute in a narrower float type", run).options(&[
    MODE.spec,
    TYPE.spec,
    EMULATE_TF32.spec,
]);

/// The greatest number of the chip's e4m3. So little range is reached by ordinary data, which saturates there.
const FP8_LIMIT: f64 = 240.0;

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    // Only the Tensor engine gains from the last two types.
    let (for_products, for_arithmetic) = match options.get(&TYPE)? {
        CastType::Bf16 => (FloatKind::BF16, Some(FloatKind::BF16)),
        CastType::Fp16 => (FloatKind::F16, Some(FloatKind::F16)),
        CastType::Fp8E4M3 => (FloatKind::F8E4M3, Some(FloatKind::BF16)),
        CastType::Tf32 => (FloatKind::TF32, None),
    };
    let float = |kind| Type::float(module.context(), kind);
    let narrows_all = options.get(&MODE)? == CastScope::All;
    let for_arithmetic = for_arithmetic.filter(|_| narrows_all).map(float);

    let is_emulated = for_products == FloatKind::TF32 && options.get(&EMULATE_TF32)?;
    let mut caster = Caster { f32: float(FloatKind::F32), is_emulated, narrow: FxHashMap::default() };
    for op in Vec::from_iter(module.walk().filter(|&op| !in_scalar_region(op))) {
        if is_product(op) {
            caster.narrow_factors(op, float(for_products));
        } else if let Some(to) = for_arithmetic.filter(|_| is_arithmetic(op) || caster.moves_narrow_values(op)) {
            caster.narrow_op(op, to);
        }
    }
    Ok(())
}

pub fn is_product(op: Op<'_>) -> bool {
    use AnyOp::*;
    matches!(AnyOp::cast(op), Some(Convolution(_) | Dot(_) | DotGeneral(_) | DynamicConv(_) | Einsum(_)))
        || chlo::RaggedDotOp::cast(op).is_some()
}

/// Comparisons and selections are exact, and the others here depend on the format itself.
fn is_arithmetic(op: Op<'_>) -> bool {
    use AnyOp::*;
    let exempt = matches!(
        AnyOp::cast(op),
        Some(BitcastConvert(_) | Compare(_) | Convert(_) | IsFinite(_) | ReducePrecision(_) | Select(_))
    );
    let on_reals = || op.operands().chain(op.results()).all(|value| !is_complex(value.ty()));
    is_elementwise(op) && !exempt && chlo::NextAfterOp::cast(op).is_none() && on_reals()
}

/// `x` with the digits of the type `like`, which has the exponents of `f32`.
fn rounded_like<'c>(x: Tensor<'c>, like: Type<'c>) -> Tensor<'c> {
    let bits = |count: i64| Attribute::from_bits(x.signed(32), count as u64);
    x.build("stablehlo.reduce_precision", &[], x.ty(), |op| {
        op.attribute("exponent_bits", bits(8)).attribute("mantissa_bits", bits(mantissa_bits(like)))
    })
}

struct Caster<'c> {
    f32: Type<'c>,
    /// Whether the factors of products are only rounded, and keep their type.
    is_emulated: bool,
    /// The narrow result behind each `f32` tensor that this pass has widened from one.
    narrow: FxHashMap<Value<'c>, Value<'c>>,
}

impl<'c> Caster<'c> {
    fn is_f32(&self, value: Value<'c>) -> bool {
        value.ty().is_tensor() && value.ty().element() == self.f32
    }

    fn moves_narrow_values(&self, op: Op<'c>) -> bool {
        use AnyOp::*;
        let moves = matches!(
            AnyOp::cast(op),
            Some(
                BroadcastInDim(_)
                    | Concatenate(_)
                    | DynamicSlice(_)
                    | Gather(_)
                    | Reshape(_)
                    | Reverse(_)
                    | Select(_)
                    | Slice(_)
                    | Transpose(_)
            )
        );
        moves && op.operands().filter(|&operand| self.is_f32(operand)).all(|operand| self.narrow.contains_key(&operand))
    }

    fn operand(&self, op: Op<'c>, index: usize) -> Tensor<'c> {
        let operand = op.operand(index);
        Tensor::new(Builder::before(op), self.narrow.get(&operand).copied().unwrap_or(operand))
    }

    fn narrow_factors(&self, op: Op<'c>, to: Type<'c>) {
        let is_wider = |ty: Type| ty.is_float() && ty.bit_width() > to.bit_width() && ty.bit_width() <= Some(32);
        if !op.operands().take(2).all(|factor| is_wider(factor.ty().element())) {
            return;
        }
        for index in [0, 1] {
            let factor = self.operand(op, index);
            let factor = if to.bit_width() == Some(8) { factor.max(-FP8_LIMIT).min(FP8_LIMIT) } else { factor };
            let narrow = if self.is_emulated { rounded_like(factor, to) } else { factor.convert(to) };
            op.set_operand(index, narrow.value);
        }
    }

    fn narrow_op(&mut self, op: Op<'c>, to: Type<'c>) {
        if !self.is_f32(op.result(0)) {
            return;
        }
        let narrowed = |(index, operand)| match self.is_f32(operand) {
            true => self.operand(op, index).convert(to),
            false => Tensor::operand(op, index),
        };
        let operands: Vec<Tensor> = op.operands().enumerate().map(narrowed).collect();
        let result = Tensor::copy_op(op, &operands, Type::tensor(&op.result(0).ty().shape(), to));
        let widened = result.convert(self.f32).value;
        self.narrow.insert(widened, result.value);
        op.replace_with([widened]);
    }
}
