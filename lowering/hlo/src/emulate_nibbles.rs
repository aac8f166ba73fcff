//! `hlo-emulate-nibbles`: keeps each element of an `i4` or a `ui4` tensor in a byte, and wraps what is computed of it.
//!
//! An input or an output of the program has its element in the low four bits of each byte, as NumPy holds it, and a
//! module attribute says what it was. It runs after `hlo-decompose`, so it meets only common ops.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Builder, Dense, FuncOp, Op, Options, Pass, Result, Type, Value};
use floe_module::CallerType;
use itertools::Itertools;

use crate::{
    split::{Parts, Split, change_boundary, moves_elements, record_boundary},
    tensor::Tensor,
};

pub static PASS: Pass = Pass::on_module("hlo-emulate-nibbles", "Keep 4-bit integers in bytes", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    if let Ok(entry) = FuncOp::entry(module) {
        record_boundary(entry, CallerType::I4, |ty| is_nibble(ty) && !ty.element().is_unsigned());
        record_boundary(entry, CallerType::U4, |ty| is_nibble(ty) && ty.element().is_unsigned());
        let bytes = |ty| is_nibble(ty).then(|| stored(ty));
        change_boundary(entry, bytes, |x, ty| x.convert(ty.element()), |x| x.convert(stored(x.ty()).element()) & 15);
    }
    Split { parts: |ty| is_nibble(ty).then(|| vec![stored(ty)]), compute }.run(module)
}

fn is_nibble(ty: Type<'_>) -> bool {
    ty.element().is_integer() && ty.element().bit_width() == Some(4)
}

fn stored(ty: Type<'_>) -> Type<'_> {
    let byte =
        if ty.element().is_unsigned() { Type::unsigned(ty.context(), 8) } else { Type::integer(ty.context(), 8) };
    if is_nibble(ty) { Type::tensor(&ty.shape(), byte) } else { ty }
}

fn compute<'c>(op: Op<'c>, parts: &Parts<'c>) -> Result<Option<Vec<Value<'c>>>> {
    use AnyOp::*;
    let passes_on = op.result_count() != 1 || op.region_count() > 0 || op.dialect() == "func";
    if passes_on || matches!(AnyOp::cast(op), Some(OptimizationBarrier(_))) {
        return Ok(None);
    }
    let (b, ty) = (Builder::before(op), op.result(0).ty());
    let operands = parts.of_operands(op).concat();
    let (bytes, copy) = (stored(ty), |operands: &[Tensor<'c>]| Tensor::copy_op(op, operands, stored(ty)));
    let result = match AnyOp::cast(op) {
        Some(Constant(constant)) => {
            let elements = constant.value().as_dense().expect("`hlo-decompose` lists every constant");
            let listed =
                elements.splat_value().and_then(|one| one.as_int()).map(|one| vec![one]).or_else(|| elements.ints());
            let listed = listed.expect("the elements are integers").into_iter().map(|it| it as u8).collect_vec();
            Tensor::constant(b, Dense::new(bytes, &listed))
        }
        Some(BitcastConvert(_)) => bitcast(operands[0], op.operand(0).ty(), ty),
        _ if !is_nibble(ty) || moves_elements(op) => copy(&operands),
        Some(Iota(iota)) => wrapped(Tensor::iota(b, bytes, iota.iota_dimension() as usize)),
        Some(Convert(_)) if operands[0].element().is_float() => {
            let least = if ty.element().is_unsigned() { 0 } else { -8 };
            copy(&operands).max(least).min(least + 15)
        }
        // These see where the top bit is.
        Some(Popcnt(_) | ShiftRightLogical(_)) => wrapped(copy(&[&[operands[0] & 15], &operands[1..]].concat())),
        Some(ShiftRightArithmetic(_)) => wrapped(copy(&[operands[0] << 4, operands[1]]) >> 4),
        Some(CountLeadingZeros(_)) => copy(&[operands[0] & 15]) - 4,
        _ => wrapped(copy(&operands)),
    };
    Ok(Some(vec![result.value]))
}

/// The value that the low four bits of each byte stand for.
fn wrapped(x: Tensor<'_>) -> Tensor<'_> {
    if x.element().is_unsigned() { x & 15 } else { (x & 7) - (x & 8) }
}

/// Two nibbles make a byte, the low one first.
fn bitcast<'c>(x: Tensor<'c>, from: Type<'c>, to: Type<'c>) -> Tensor<'c> {
    let byte = x.unsigned(8);
    if !is_nibble(to) {
        let count = x.size(x.rank() - 1) / 2;
        let pairs = (x.convert(byte) & 15).reshape(&[to.shape(), vec![count, 2]].concat());
        let [low, high] = [0, 1].map(|half| pairs.slice(to.rank() + 1, half..half + 1));
        let shape = if count > 1 { [to.shape(), vec![count]].concat() } else { to.shape() };
        return (low | (high << 4)).reshape(&shape).bitcast(to.element());
    }
    if is_nibble(from) {
        return wrapped(x.convert(stored(to).element()));
    }
    let packed = x.bitcast(byte);
    let (last, shape) = (packed.rank(), [packed.shape(), vec![2]].concat());
    let [low, high] =
        [packed, packed >> 4].map(|half| wrapped(half.convert(stored(to).element())).spread(&shape, &[last]));
    low.indices(last, x.signed(32)).compare(floe_hlo::Direction::Eq, 0).select(low, high).reshape(&to.shape())
}
