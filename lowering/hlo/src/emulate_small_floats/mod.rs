//! `hlo-emulate-small-floats`: keeps each float of a format that the chip lacks in a byte, and computes with it in `f32`.
//!
//! Every number of these formats is an `f32`, and one op in `f32` that is then rounded gives what the op would in the
//! format. `f8E4M3FN` is left to `hlo-emulate-e4m3fn`, which has quicker conversions.
//!
//! It runs before `hlo-decompose`, whose formulas need a zero, infinities and NaNs, which some of the formats lack. The
//! module attributes `floe.small_float_inputs` and `floe.small_float_outputs` say what the program's own bytes stand for.

mod codec;

use floe_hlo::{chlo, element_bytes, stablehlo::AnyOp};
use floe_isa::{ElementType, SmallFloat};
use floe_mlir::{Attribute, Builder, Dense, FloatKind, FuncOp, Op, Options, Pass, Result, Type, Value};
use floe_module::{Side, record_small_floats};
use itertools::{Itertools, izip};

use self::codec::{decode, encode, next_after};
use crate::{
    emulate_e4m3fn::{fold_in_f32, is_one_op},
    split::{Parts, Split, moves_elements},
    tensor::{Tensor, values},
};

pub static PASS: Pass =
    Pass::on_module("hlo-emulate-small-floats", "Keep the other small floats as bytes, and compute in f32", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    if let Ok(entry) = FuncOp::entry(module) {
        let (inputs, outputs) = entry.signature();
        for (side, types) in [(Side::Input, inputs), (Side::Output, outputs)] {
            record_small_floats(module, side, &types.into_iter().map(small_float).collect_vec());
        }
    }
    Split { parts: |ty| small_float(ty).map(|_| vec![stored(ty)]), compute }.run(module)
}

/// The format of the elements of `ty`, if it is one of these.
pub fn small_float(ty: Type<'_>) -> Option<SmallFloat> {
    let element = ty.element();
    if !element.is_float() || element.bit_width() > Some(8) {
        return None;
    }
    match ElementType::from_name(&element.to_string().to_lowercase()) {
        Some(ElementType::Small(format)) => Some(format),
        _ => None,
    }
}

fn stored(ty: Type<'_>) -> Type<'_> {
    replaced(ty, Type::unsigned(ty.context(), 8))
}

fn widened(ty: Type<'_>) -> Type<'_> {
    replaced(ty, Type::float(ty.context(), FloatKind::F32))
}

fn replaced<'c>(ty: Type<'c>, element: Type<'c>) -> Type<'c> {
    if small_float(ty).is_some() { Type::tensor(&ty.shape(), element) } else { ty }
}

fn compute<'c>(op: Op<'c>, parts: &Parts<'c>) -> Result<Option<Vec<Value<'c>>>> {
    use AnyOp::*;
    if op.result_count() == 0 || op.dialect() == "func" {
        return Ok(None);
    }
    let (b, ty, operands) = (Builder::before(op), op.result(0).ty(), parts.of_operands(op).concat());
    let read = |index: usize| match small_float(op.operand(index).ty()) {
        Some(format) => decode(operands[index], format.layout()),
        None => operands[index],
    };
    let write = |x: Tensor<'c>, ty: Type<'c>| small_float(ty).map_or(x, |format| encode(x, format.layout()));
    let result = match (AnyOp::cast(op), chlo::AnyOp::cast(op)) {
        (Some(Constant(_)), _) | (_, Some(chlo::AnyOp::Constant(_) | chlo::AnyOp::ConstantLike(_))) => {
            let bytes = bytes_of(op.attribute("value").expect("a constant has a value"));
            Tensor::constant(b, Dense::new(stored(ty), &bytes))
        }
        (Some(BitcastConvert(_)), _) => bitcast(operands[0], op.operand(0).ty(), ty),
        // Through `f32`, an `f64` would be rounded twice.
        (Some(Convert(_)), _) if operands[0].element().is_float() && operands[0].width() == 64 => {
            write(operands[0], ty)
        }
        (Some(Convert(_)), _) => write(read(0).convert(widened(ty).element()), ty),
        (Some(Reduce(_) | ReduceWindow(_)), _) if op.result_count() == 1 && is_one_op(op.body_block()) => {
            write(fold_in_f32(op, read(0), read(1)), ty)
        }
        (_, Some(chlo::AnyOp::NextAfter(_))) if let Some(format) = small_float(ty) => {
            next_after(operands[0], operands[1], format.layout())
        }
        _ if moves_elements(op) => Tensor::copy_op(op, &operands, stored(ty)),
        (Some(OptimizationBarrier(_)), _) => return Ok(None),
        _ if op.region_count() > 0 => return Ok(None),
        _ => {
            let wide = values(&(0..operands.len()).map(read).collect_vec());
            let copy = b.op(op.name()).operands(wide).attributes(op.attributes());
            let copy = copy.results(op.results().map(|result| widened(result.ty()))).build();
            let results = izip!(copy.results(), op.results()).map(|(new, old)| write(Tensor::new(b, new), old.ty()));
            return Ok(Some(values(&results.collect_vec())));
        }
    };
    Ok(Some(vec![result.value]))
}

/// Those of every element of a constant, or of the one that it repeats.
fn bytes_of(value: Attribute<'_>) -> Vec<u8> {
    let dense = value.as_dense();
    if let Some(one) = dense.and_then(Dense::splat_value).unwrap_or(value).as_bits() {
        return vec![one as u8];
    }
    dense.map_or_else(|| element_bytes(value).expect("`hlo-check` refuses elided constants").to_vec(), Dense::bytes)
}

/// It goes through the integers of each format's own width, which know how to share a byte.
fn bitcast<'c>(x: Tensor<'c>, from: Type<'c>, to: Type<'c>) -> Tensor<'c> {
    let bits = |ty: Type<'c>| x.unsigned(ty.element().bit_width().expect("a small float has a width"));
    match (small_float(from), small_float(to)) {
        (Some(_), Some(_)) if bits(from) == bits(to) => x,
        (Some(_), Some(_)) => x.convert(bits(from)).bitcast(bits(to)).convert(x.unsigned(8)),
        (Some(_), None) => x.convert(bits(from)).bitcast(to.element()),
        (None, _) => x.bitcast(bits(to)).convert(x.unsigned(8)),
    }
}
