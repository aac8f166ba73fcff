//! `hlo-split-words`: replaces each tensor of 64-bit integers by two of 32-bit words, which the engines compute with.
//!
//! It runs after `hlo-narrow-integers`, on what may really need 64 bits. Such an input or output of the program keeps
//! its bytes: it becomes a tensor of words with a last dimension of 2, and a module attribute says what it was. The few
//! ops that have no formula here get their operands back whole, and become scalar programs.

mod conversions;
mod elementwise;
mod words;

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Builder, Dense, FuncOp, Mapping, Op, Options, Pass, Result, Type, Value};
use floe_module::CallerType;
use itertools::Itertools;

use self::words::Words;
use crate::{
    regions::is_elementwise,
    split::{Parts, Split, change_boundary, moves_elements, record_boundary},
    tensor::{Tensor, values},
};

pub static PASS: Pass = Pass::on_module("hlo-split-words", "Replace 64-bit integers by pairs of words", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    if let Ok(entry) = FuncOp::entry(module) {
        record_boundary(entry, CallerType::I64, |ty| is_wide(ty) && !ty.element().is_unsigned());
        record_boundary(entry, CallerType::U64, |ty| is_wide(ty) && ty.element().is_unsigned());
        let stored = |ty| is_wide(ty).then(|| Type::tensor(&[ty.shape(), vec![2]].concat(), word_type(ty).element()));
        change_boundary(entry, stored, |words, ty| words.bitcast(ty.element()), |wide| wide.bitcast(wide.unsigned(32)));
    }
    Split { parts: |ty| is_wide(ty).then(|| vec![word_type(ty); 2]), compute }.run(module)
}

/// Whether `ty` is a tensor of 64-bit integers.
pub fn is_wide(ty: Type<'_>) -> bool {
    ty.element().is_integer() && ty.element().bit_width() == Some(64)
}

fn word_type(wide: Type<'_>) -> Type<'_> {
    Type::tensor(&wide.shape(), Type::unsigned(wide.context(), 32))
}

fn compute<'c>(op: Op<'c>, parts: &Parts<'c>) -> Result<Option<Vec<Value<'c>>>> {
    use AnyOp::*;
    let b = Builder::before(op);
    let operands = parts.of_operands(op);
    let Some(any) = AnyOp::cast(op).filter(|_| op.result_count() > 0) else {
        return Ok(is_elementwise(op).then(|| left_whole(op, parts)));
    };
    let ty = op.result(0).ty();
    let has_wide_indices = match any {
        Gather(_) | DynamicSlice(_) => op.operands().skip(1).any(|start| is_wide(start.ty())),
        DynamicUpdateSlice(_) => op.operands().skip(2).any(|start| is_wide(start.ty())),
        Scatter(scatter) => is_wide(scatter.scatter_indices().ty()),
        _ => false,
    };
    let replaces = || op.body_block().terminator().operands().eq(op.body_block().arguments().skip(op.result_count()));
    let changes_types = || {
        !op.operands().take(op.result_count()).map(|it| it.ty().element()).eq(op.results().map(|it| it.ty().element()))
    };
    let formula = match any {
        _ if has_wide_indices => None,
        Constant(constant) => Some(split_constant(b, constant.value().as_dense().expect("every constant is listed"))),
        Iota(iota) if ty.shape()[iota.iota_dimension() as usize] <= i32::MAX.into() => {
            let low = Tensor::iota(b, word_type(ty), iota.iota_dimension() as usize);
            Some(vec![low, low.like(0.0)])
        }
        BitcastConvert(_) => conversions::bitcast(op, &operands[0]),
        Convert(_) => conversions::convert(op, &operands[0]),
        _ if moves_elements(op) => {
            // An operand that is not wide, such as an index, serves both words.
            let word = |index: usize| operands.iter().map(|parts| parts[index % parts.len()]).collect_vec();
            Some([0, 1].map(|index| Tensor::copy_op(op, &word(index), word_type(ty))).to_vec())
        }
        _ if is_elementwise(op) => elementwise::compute(op, any, &operands),
        Reduce(_) | ReduceWindow(_) | Scatter(_) if changes_types() => None,
        // A sum would couple the words, which no transfer can do.
        Scatter(_) if !replaces() => None,
        Convolution(_) | DotGeneral(_) | Iota(_) => None,
        _ => return Ok(None),
    };
    Ok(Some(formula.map_or_else(|| left_whole(op, parts), |parts| values(&parts))))
}

fn split_constant<'c>(b: Builder<'c>, elements: Dense<'c>) -> Vec<Tensor<'c>> {
    let bytes = match elements.splat_value().and_then(|one| one.as_bits()) {
        Some(bits) => bits.to_le_bytes().to_vec(),
        None => elements.bytes(),
    };
    let word = |index: usize| bytes.chunks(4).skip(index).step_by(2).flatten().copied().collect_vec();
    [0, 1].map(|index| Tensor::constant(b, Dense::new(word_type(elements.ty()), &word(index)))).to_vec()
}

/// Joins all that `op` and its regions read, runs a copy of it on that, and splits the results.
fn left_whole<'c>(op: Op<'c>, parts: &Parts<'c>) -> Vec<Value<'c>> {
    let b = Builder::before(op);
    let read = op.walk().flat_map(Op::operands).unique();
    let outer = read.filter(|&value| is_wide(value.ty()) && !value.is_defined_inside(op));
    let joined = |value: Value<'c>| (value, Words::new(&parts.tensors(b, value)).joined(value.ty().element()).value);
    let copy = b.clone_op(op, &mut outer.map(joined).collect::<Mapping>());
    let split = |result: Value<'c>| match Tensor::new(b, result) {
        wide if is_wide(result.ty()) => values(&Words::of_whole(wide).parts()),
        _ => vec![result],
    };
    copy.results().flat_map(split).collect()
}
