//! Takes the maximum or the minimum of wide integers in floats, where a row is one instruction. Of the integers themselves
//! it would be a chain of instructions for each halving of the row.

use floe_hlo::{
    stablehlo::{AnyOp, ConvertOp, ReduceOp},
    to_dims,
};

use crate::{
    known::{Known, Range, splat},
    regions::sole_op,
    tensor::{Combiner, Tensor},
};

/// The integers that `f32` holds, and that the engines therefore reduce as they are.
const EXACT: Range = Range { low: -(1 << 24), high: 1 << 24 };

pub fn in_floats<'c>(reduce: ReduceOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let combiner = match sole_op(reduce.body_block())? {
        AnyOp::Maximum(_) => Combiner::Max,
        AnyOp::Minimum(_) => Combiner::Min,
        _ => return None,
    };
    let ([x, init], dims) = ([0, 1].map(|index| Tensor::operand(*reduce, index)), to_dims(reduce.dimensions()));
    let whole = x.element();
    if !whole.is_integer() || x.width() < 32 || reduce.result(0).ty().element() != whole {
        return None;
    }
    let extreme = before_conversion(x, &dims, combiner).or_else(|| by_digits(x, &dims, combiner, known))?;
    if splat(init.value) == Some(combiner.identity(whole)) {
        return Some(extreme);
    }
    Some(combiner.apply(&[extreme, init.broadcast(&extreme.shape(), &[])]).ok()?[0])
}

/// A conversion from floats keeps their order, once a NaN is the 0 that it becomes.
fn before_conversion<'c>(x: Tensor<'c>, dims: &[usize], combiner: Combiner) -> Option<Tensor<'c>> {
    let floats = Tensor::new(x.builder(), ConvertOp::defining(x.value)?.operand());
    let floats = (floats.element().is_float() && floats.width() <= 32).then(|| floats.widen())?;
    Some(floats.is_nan().select(floats.like(0.0), floats).reduce(combiner, dims).convert(x.element()))
}

fn by_digits<'c>(x: Tensor<'c>, dims: &[usize], combiner: Combiner, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let range = known.range(x.value);
    if range.is_inside(EXACT) || dims.iter().map(|&dim| x.size(dim)).product::<i64>() <= 2 {
        return None;
    }
    let first = if x.element().is_unsigned() { x.unsigned(32) } else { x.signed(32) };
    if range.is_inside(Range::of_type(first)) {
        return Some(extreme_words([x.convert(first)], dims, combiner)[0].convert(x.element()));
    }
    let words = [(x >> 32).convert(first), x.convert(x.unsigned(32))];
    let [high, low] = extreme_words(words, dims, combiner).map(|word| word.convert(x.element()));
    Some((high << 32) | low)
}

/// The extreme of numbers whose `words` come most significant first, found 16 bits at a time.
///
/// An element's distance from the best so far is 0, or more than the later digits can make up. Rounding keeps it so.
fn extreme_words<'c, const N: usize>(words: [Tensor<'c>; N], dims: &[usize], combiner: Combiner) -> [Tensor<'c>; N] {
    let mut distance: Option<Tensor> = None;
    words.map(|word| {
        distance = distance.map(|earlier| earlier * 2f64.powi(32));
        let high_half: i64 = if word.element().is_unsigned() { 0xFFFF_0000 } else { !0xFFFF };
        let [high, low] = [high_half, 0xFFFF].map(|mask| {
            let digit = (word & mask).convert(word.f32());
            let running = distance.map_or(digit, |distance| distance + digit);
            let best = running.reduce(combiner, dims);
            distance = Some(running - best.spread(&word.shape(), dims));
            best.convert(word.element())
        });
        high | low
    })
}
