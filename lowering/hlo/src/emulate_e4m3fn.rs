//! `hlo-emulate-e4m3fn`: keeps `f8E4M3FN` tensors as their bytes, and converts them wherever they are computed with.
//!
//! The chip's e4m3 spends its top exponent on infinities and ends at 240, so no engine reads or writes this one, which
//! goes on to 448. Bytes can be moved by anything, and the conversions here are exact and run on the engines.
//!
//! It runs after `hlo-decompose`, so it meets only common ops. The module attributes `floe.e4m3fn_inputs` and
//! `floe.e4m3fn_outputs` list the inputs and outputs of the program that have become bytes.

use floe_hlo::{
    Direction::{Le, Lt},
    chlo::NextAfterOp,
    stablehlo::AnyOp,
};
use floe_mlir::{
    Attribute, Block, Builder, Dense, FloatKind, FuncOp, Mapping, Op, Options, Pass, Result, Type, TypeKind, Value,
};
use floe_module::CallerType;
use itertools::{Itertools, izip};

use crate::{
    known::splat,
    regions::{is_elementwise, sole_op},
    split::{Parts, Split, moves_elements, record_boundary},
    tensor::Tensor,
};

pub static PASS: Pass =
    Pass::on_module("hlo-emulate-e4m3fn", "Keep f8E4M3FN as bytes, and compute with it in f32", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    if let Ok(entry) = FuncOp::entry(module) {
        record_boundary(entry, CallerType::E4m3fn, is_emulated);
    }
    Split { parts: |ty| is_emulated(ty).then(|| vec![stored(ty)]), compute }.run(module)
}

fn is_emulated(ty: Type<'_>) -> bool {
    ty.element().kind() == TypeKind::Float(FloatKind::F8E4M3FN)
}

fn stored(ty: Type<'_>) -> Type<'_> {
    if is_emulated(ty) { Type::tensor(&ty.shape(), Type::unsigned(ty.context(), 8)) } else { ty }
}

fn compute<'c>(op: Op<'c>, parts: &Parts<'c>) -> Result<Option<Vec<Value<'c>>>> {
    use AnyOp::*;
    let Some(ty) = op.results().exactly_one().ok().map(Value::ty) else { return Ok(None) };
    let (b, float) = (Builder::before(op), |kind| Type::float(op.context(), kind));
    let operands = parts.of_operands(op).concat();
    let read = |convert: &dyn Fn(Tensor<'c>) -> Tensor<'c>| {
        izip!(&operands, op.operands())
            .map(|(&x, old)| if is_emulated(old.ty()) { convert(x) } else { x })
            .collect_vec()
    };
    let wide = if is_emulated(ty) { Type::tensor(&ty.shape(), float(FloatKind::F32)) } else { ty };
    let write = |x| if is_emulated(ty) { encode(x) } else { x };
    let result = match AnyOp::cast(op) {
        Some(Constant(constant)) => {
            let elements = constant.value().as_dense().expect("`hlo-decompose` lists every constant");
            let bytes = elements
                .splat_value()
                .and_then(|one| one.as_bits())
                .map_or_else(|| elements.bytes(), |one| vec![one as u8]);
            Tensor::constant(b, Dense::new(stored(ty), &bytes))
        }
        Some(Iota(iota)) => encode(Tensor::iota(b, wide, iota.iota_dimension() as usize)),
        // Through `f32`, an `f64` would be rounded twice.
        Some(Convert(_)) if operands[0].element() == float(FloatKind::F64) => encode(operands[0]),
        Some(Convert(_)) => write(read(&decode)[0].convert(wide.element())),
        Some(Convolution(_) | DotGeneral(_)) => {
            write(Tensor::copy_op(op, &read(&|x| decode(x).convert(float(FloatKind::BF16))), wide))
        }
        Some(Reduce(_) | ReduceWindow(_)) if is_emulated(ty) && is_one_op(op.body_block()) => {
            encode(fold_in_f32(op, decode(operands[0]), decode(operands[1])))
        }
        Some(Compare(compare)) if compare.is_total_order() => {
            in_total_order(operands[0]).compare(compare.direction(), in_total_order(operands[1]))
        }
        _ if moves_elements(op) => Tensor::copy_op(op, &operands, stored(ty)),
        _ if depends_on_format(op) => {
            let exact = Tensor::copy_op(op, &read(&|x| x.bitcast(float(FloatKind::F8E4M3FN))), ty);
            exact.bitcast(stored(ty).element())
        }
        _ if is_elementwise(op) => write(Tensor::copy_op(op, &read(&decode), wide)),
        _ => return Ok(None),
    };
    Ok(Some(vec![result.value]))
}

pub fn is_one_op(combiner: Block<'_>) -> bool {
    sole_op(combiner).is_some() && combiner.ops().count() == 2
}

/// A sum that was rounded at each step would soon stop growing.
pub fn fold_in_f32<'c>(op: Op<'c>, input: Tensor<'c>, init: Tensor<'c>) -> Tensor<'c> {
    let init = splat(op.operand(1)).and_then(Attribute::as_float).map_or(init, |known| init.like(known));
    let copy = input.builder().clone_op(op, &mut Mapping::new());
    copy.set_operands(&[input.value, init.value]);
    for value in copy.body_block().arguments().chain(copy.walk().flat_map(Op::results)) {
        value.set_type(Type::tensor(&value.ty().shape(), input.element()));
    }
    Tensor::new(input.builder(), copy.result(0))
}

/// These few are left to the scalar fallback.
fn depends_on_format(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::ReducePrecision(_))) || NextAfterOp::cast(op).is_some()
}

/// Bytes that rise as the floats do. A float is a sign and a magnitude, so the negative ones run backwards.
fn in_total_order(bytes: Tensor<'_>) -> Tensor<'_> {
    bytes.compare(Lt, 0x80).select(bytes + 0x80, !bytes)
}

/// An `f16` with the same sign, exponent and mantissa fields is 256 times too small, subnormals included.
fn decode(bytes: Tensor<'_>) -> Tensor<'_> {
    let fields = (bytes.bitcast(bytes.signed(8)).convert(bytes.signed(16)) * 128) & 0xBF80;
    let f16 = Type::float(bytes.ty().context(), FloatKind::F16);
    // One activation makes a step: zero, or for the NaN an infinity, whose bits turn the 1.875 of its fields into a NaN.
    let step = ((bytes & 0x7F).convert(bytes.f32()) * 256.0 + -126.5 * 256.0).unary("exponential");
    (fields | step.convert(f16).bitcast(fields.element())).bitcast(f16).widen() * 256.0
}

/// Rounds to the chip's e4m3, which has the same bits where it is finite. A large number is halved to fit, and its
/// exponent is put back. One that rounds beyond 448 becomes NaN.
fn encode(x: Tensor<'_>) -> Tensor<'_> {
    let small = x.abs().compare(Lt, 128.0);
    let rounded = small.select(x, x * 0.5).convert(Type::float(x.ty().context(), FloatKind::F8E4M3));
    let bytes = rounded.bitcast(x.unsigned(8));
    x.abs().compare(Le, 464.0).select(small.select(bytes, bytes + 8), bytes | 0x7F)
}
