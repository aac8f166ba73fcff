//! Sorts a long list without comparing its keys, where they say each element's place: if they take few values, as the
//! experts of tokens do, or are themselves the order that another sort found.

use floe_hlo::{
    Direction::{Eq, Lt},
    stablehlo::SortOp,
};
use floe_isa::DgeLevel;
use floe_mlir::{Type, Value};
use floe_module::dge_levels_of;
use itertools::Itertools;

use crate::{
    known::{Known, counts_along},
    regions::sole_comparison,
    tensor::{Combiner, Tensor},
};

/// A shorter list is ranked by its pairs sooner than it is scattered. Places are computed in `f32`, which bounds the rest.
const LENGTHS: std::ops::RangeInclusive<i64> = 1024..=1 << 18;
/// Each value is a pass over the list. More would take as long as a sorting network.
const MOST_VALUES: i128 = 256;

pub fn by_places<'c>(sort: SortOp<'c>, known: &mut Known<'c>) -> Option<Vec<Tensor<'c>>> {
    let (inputs, keys) = (Tensor::operands(*sort), Tensor::operand(*sort, 0));
    let is_long_list = keys.rank() == 1 && LENGTHS.contains(&keys.size(0));
    // Stores of less than a word would have to go one at a time.
    let can_scatter = dge_levels_of(*sort).ok()?.contains(DgeLevel::VectorDynamicOffsets)
        && inputs.iter().all(|input| input.element().byte_width() >= Some(4));
    if !is_long_list || !can_scatter || !keys.element().is_integer() || sole_comparison(sort.body_block())?.1 != Lt {
        return None;
    }
    let places = if is_an_order(keys.value) { keys } else { counted(keys, known)? };
    Some(inputs.into_iter().map(|input| input.like(0.0).scatter(places, input)).collect_vec())
}

/// Whether `keys` has each of its own places once.
fn is_an_order(keys: Value<'_>) -> bool {
    keys.as_result().is_some_and(|(op, position)| SortOp::cast(op).is_some() && counts_along(op.operand(position), 0))
}

/// For each key, how many are less, or equal and earlier. That is a running count through a row for each value.
fn counted<'c>(keys: Tensor<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let range = known.range(keys.value);
    if !range.is_natural() || range.high >= MOST_VALUES {
        return None;
    }
    let shape = [range.high as i64 + 1, keys.size(0)];
    let values = Tensor::iota(keys.builder(), Type::tensor(&shape, keys.f32()), 0);
    let has_value = keys.convert(keys.f32()).broadcast(&shape, &[1]).compare(Eq, values).convert(keys.f32());
    let counts = has_value.flatten().scan(Combiner::Add, 0).reshape(&shape);
    Some(((has_value * counts).reduce(Combiner::Add, &[0]) - 1.0).convert(keys.signed(32)))
}
