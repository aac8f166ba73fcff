//! `hlo-narrow-integers`: computes in 32 bits what a program wrote in 64, wherever the values are known to fit.
//!
//! The engines have no 64-bit types, and PyTorch's indices, masks and counts are all `i64`. An index, or a number that
//! is compared with a small one, need not fit: clamping it to 32 bits changes nothing. It runs before
//! `hlo-split-words`, which takes what is left.

use floe_hlo::{
    Direction::{Eq, Lt},
    stablehlo::{AnyOp, ConvertOp},
};
use floe_mlir::{Builder, Op, Options, Pass, Result, Type, Value};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::{
    known::{Known, Range},
    regions::{is_elementwise, sole_op},
    split::moves_elements,
    split_words::is_wide,
    tensor::Tensor,
};

pub static PASS: Pass = Pass::on_module("hlo-narrow-integers", "Compute 64-bit integers that fit in 32 bits", run);

/// The operands of one op that become 32 bits wide, and the values that it defines which do.
struct Narrowing<'c> {
    op: Op<'c>,
    /// Each operand as its user and its position. The user may be the terminator of a region.
    operands: Vec<(Op<'c>, usize)>,
    defined: Vec<Value<'c>>,
    /// Whether the operands may not fit, and are clamped.
    clamps: bool,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut known = Known::of(module);
    let wide = module.walk().flat_map(Op::results).filter(|value| is_wide(value.ty())).collect_vec();
    let fitting: FxHashSet<_> = wide.into_iter().filter(|&value| fits(value, &mut known)).collect();
    let narrowings = module.walk().flat_map(|op| narrowings(op, &mut known)).collect_vec();

    for narrowing in narrowings {
        for (user, position) in narrowing.operands {
            let operand = Tensor::operand(user, position);
            let narrow = if narrowing.clamps { clamped(operand, &fitting) } else { truncated(operand) };
            user.set_operand(position, narrow.value);
        }
        narrowing.defined.into_iter().for_each(narrow_in_place);
        if narrowing.clamps {
            narrowing.op.remove_attribute("compare_type");
        }
    }
    Ok(())
}

fn narrow_type(wide: Type<'_>) -> Type<'_> {
    let context = wide.context();
    let element = if wide.element().is_unsigned() { Type::unsigned(context, 32) } else { Type::integer(context, 32) };
    Type::tensor(&wide.shape(), element)
}

fn fits<'c>(value: Value<'c>, known: &mut Known<'c>) -> bool {
    known.range(value).is_inside(Range::of_type(narrow_type(value.ty())))
}

fn narrowings<'c>(op: Op<'c>, known: &mut Known<'c>) -> Vec<Narrowing<'c>> {
    use AnyOp::*;
    let own = |positions: std::ops::Range<usize>| positions.map(|position| (op, position)).collect_vec();
    let region = |number: usize| op.region(number).block();
    let (count, results) = (op.operand_count(), op.result_count());
    let mut found = Vec::new();
    let mut add = |known: &mut Known<'c>, operands: Vec<(Op<'c>, usize)>, defined: Vec<Value<'c>>, clamps: bool| {
        let operands = operands.into_iter().filter(|&(user, at)| is_wide(user.operand(at).ty())).collect_vec();
        let defined = defined.into_iter().filter(|value| is_wide(value.ty())).collect_vec();
        let outer = defined.iter().copied().filter(|value| value.defining_op() == Some(op));
        let mut values = operands.iter().filter(|it| it.0 == op).map(|&(_, at)| op.operand(at)).chain(outer);
        if clamps || values.all(|value| fits(value, known)) {
            found.push(Narrowing { op, operands, defined, clamps });
        }
    };

    // Indices come apart from the data, and need not fit.
    let indices = match AnyOp::cast(op) {
        Some(Gather(_) | DynamicSlice(_)) => 1..count,
        Some(DynamicUpdateSlice(_)) => 2..count,
        Some(Scatter(_)) => results..results + 1,
        _ => 0..0,
    };
    if !indices.is_empty() && op.operand(0).ty().shape().iter().all(|&size| size < i32::MAX.into()) {
        add(known, own(indices.clone()), Vec::new(), true);
    }
    let data = (0..count).filter(|position| !indices.contains(position)).map(|position| (op, position)).collect_vec();

    match AnyOp::cast(op) {
        Some(While(_)) => {
            for slot in 0..count {
                let state = vec![op.result(slot), region(0).argument(slot), region(1).argument(slot)];
                add(known, vec![(op, slot), (region(1).terminator(), slot)], state, false);
            }
        }
        Some(Case(_) | If(_)) => {
            for slot in 0..results {
                let returned = op.regions().map(|arm| (arm.block().terminator(), slot)).collect();
                add(known, returned, vec![op.result(slot)], false);
            }
        }
        Some(Sort(_)) => {
            for slot in 0..count {
                let pair = [0, 1].map(|side| region(0).argument(2 * slot + side));
                add(known, vec![(op, slot)], [&[op.result(slot)], &pair[..]].concat(), false);
            }
        }
        // The range of such a result holds its partial results too.
        Some(Reduce(_) | ReduceWindow(_) | Scatter(_)) if results == 1 => {
            let block = region(0);
            let combining = sole_op(block).and(block.terminator().operand(0).defining_op());
            let mut operands = [data, vec![(block.terminator(), 0)]].concat();
            operands.extend(combining.into_iter().flat_map(|inner| [(inner, 0), (inner, 1)]));
            let defined = op.results().chain(block.arguments()).chain(combining.map(|inner| inner.result(0)));
            add(known, operands, defined.collect(), false);
        }
        Some(Compare(_)) if is_wide(op.operand(0).ty()) => {
            let is_small = op.operands().any(|side| known.range(side).is_inside(SHORT_OF_THE_ENDS));
            add(known, data, Vec::new(), is_small);
        }
        // A conversion reads any width, so it only needs its operand narrowed, and gives any too.
        Some(Convert(_)) => {
            add(known, data, Vec::new(), false);
            add(known, Vec::new(), op.results().collect(), false);
        }
        Some(BitcastConvert(_) | CountLeadingZeros(_) | Popcnt(_) | Power(_)) => {}
        // These see where the top bit is.
        Some(ShiftRightLogical(_)) if !known.range(op.operand(0)).is_natural() => {}
        Some(ShiftRightArithmetic(_)) if op.result(0).ty().element().is_unsigned() => {}
        Some(DotGeneral(_) | Iota(_)) => add(known, data, op.results().collect(), false),
        _ if is_elementwise(op) || moves_elements(op) => add(known, data, op.results().collect(), false),
        _ => {}
    }
    found
}

/// A number in here compares with a clamped one as it would with the original.
const SHORT_OF_THE_ENDS: Range = Range { low: Range::I32.low + 1, high: Range::I32.high - 1 };

/// The low word of `wide`.
fn truncated(wide: Tensor<'_>) -> Tensor<'_> {
    let (ty, b) = (narrow_type(wide.ty()), wide.builder());
    match ConvertOp::defining(wide.value).map(ConvertOp::operand) {
        Some(narrow) if narrow.ty() == ty => Tensor::new(b, narrow),
        _ => wide.convert(ty.element()),
    }
}

/// `wide` clamped to an `i32`, before any broadcast repeats it.
fn clamped<'c>(wide: Tensor<'c>, fitting: &FxHashSet<Value<'c>>) -> Tensor<'c> {
    use AnyOp::*;
    let word = wide.signed(32);
    let source = wide.value.defining_op();
    match source.and_then(AnyOp::cast).zip(source) {
        Some((BroadcastInDim(_) | Concatenate(_) | Reshape(_), op)) => {
            let parts = op.operands().map(|part| clamped(Tensor::new(wide.builder(), part), fitting)).collect_vec();
            return Tensor::copy_op(op, &parts, Type::tensor(&wide.shape(), word));
        }
        // A float saturates as it is converted.
        Some((Convert(convert), _)) if !wide.element().is_unsigned() => {
            let original = Tensor::new(wide.builder(), convert.operand());
            if original.element() == word || original.element().is_float() {
                return original.convert(word);
            }
        }
        _ => {}
    }
    if wide.element().is_unsigned() {
        wide.min(i64::from(i32::MAX)).convert(word)
    } else if fitting.contains(&wide.value) {
        wide.convert(word)
    } else {
        // A number fits if its high word only repeats the sign of its low one.
        let [low, high] = [wide, wide >> 32].map(|part| part.convert(word));
        let excess = high.convert(wide.f32()) + low.compare(Lt, 0).convert(wide.f32());
        let end = excess.compare(Lt, 0.0).select(low.like(i32::MIN.into()), i64::from(i32::MAX));
        excess.compare(Eq, 0.0).select(low, end)
    }
}

/// Gives `value` the narrow type, and its users a wide copy.
fn narrow_in_place(value: Value<'_>) {
    let (uses, wide) = (value.uses(), value.ty().element());
    value.set_type(narrow_type(value.ty()));
    let b = match value.as_argument() {
        Some((block, _)) => Builder::at_start(block, value.location()),
        None => Builder::after(value.defining_op().expect("it is a result")),
    };
    let widened = Tensor::new(b, value).convert(wide).value;
    uses.into_iter().for_each(|found| found.user.set_operand(found.index, widened));
}
