//! Finding the greatest or least elements without sorting all of a row.

mod digits;
mod rising;

use std::ops::Range;

use floe_hlo::{
    Direction::{Eq, Gt, Lt},
    Indexing, Padding,
    stablehlo::{CompareOp, SliceOp, SortOp},
};
use floe_isa::DgeLevel;
use floe_mlir::{Attribute, Type};
use floe_module::dge_levels_of;
use itertools::izip;

use self::{
    digits::{extreme, extreme_digits, from_digits, has_digits, loser, to_digits},
    rising::Rising,
};
use crate::{
    known::counts_along,
    regions::sole_comparison,
    tensor::{Combiner, Tensor},
};

/// Each element that is found in turn costs a dozen passes over its row. A sort costs as much as this many rounds in a
/// short row, one more for each `ELEMENTS_PER_ROUND`, and never more than `MOST_ROUNDS`.
const FEWEST_ROUNDS: i64 = 4;
const ELEMENTS_PER_ROUND: i64 = 16;
const MOST_ROUNDS: i64 = 16;
/// A row is searched in groups if it is at least this many times as long as what is taken from it.
const LEAST_SURPLUS: i64 = 16;
/// A shorter row is sorted sooner than groups are chosen and fetched.
const SHORTEST_GROUPED_ROW: i64 = 512;
/// Up to this many places are put in order by comparing all pairs, with none of a sort's digits and fetches.
const MOST_COUNTED_PLACES: i64 = 128;
/// The extreme of a shorter row is placed by more passes over it sooner than its group is fetched.
const SHORTEST_TWICE_SEARCHED_ROW: i64 = 4096;

/// The greatest or least element along `dim`, where a NaN beats all, and its first index.
pub fn first_extreme(x: Tensor<'_>, dim: usize, combiner: Combiner) -> [Tensor<'_>; 2] {
    let can_fetch =
        || dge_levels_of(x.builder().block().terminator()).is_ok_and(|it| it.contains(DgeLevel::VectorDynamicOffsets));
    let is_long_row = dim + 1 == x.rank() && x.size(dim) >= SHORTEST_TWICE_SEARCHED_ROW && x.ty().element_count() > 0;
    if is_long_row && x.element().is_float() && has_digits(x, dim) && can_fetch() {
        return first_by_groups(x, combiner);
    }
    let (best, tied) = if x.element().is_integer() && x.width() <= 32 {
        let (digits, tied) = extreme_digits(&to_digits(x), dim, combiner);
        (from_digits(&digits, x.element()), tied)
    } else {
        let wide = x.widen();
        let best = wide.reduce(combiner, &[dim]);
        (best.convert(x.element()), wide.compare(Eq, best.spread(&x.shape(), &[dim])) | wide.is_nan())
    };
    let size = x.size(dim);
    let first = tied.select(x.indices(dim, x.counter(size)), size).reduce(Combiner::Min, &[dim]);
    [best, if first.element().is_float() { as_index(first, size) } else { first }]
}

/// One pass finds the first group that has the extreme, and only that is searched for its place.
fn first_by_groups(x: Tensor<'_>, combiner: Combiner) -> [Tensor<'_>; 2] {
    let (last, rows) = (x.rank() - 1, &x.shape()[..x.rank() - 1]);
    let (length, size) = (x.size(last), group_size(x.size(last), 1));
    let leaders_of = |range: Range<i64>, size: i64| {
        let shape = [rows, &[(range.end - range.start) / size, size]].concat();
        x.slice(last, range).reshape(&shape).widen().reduce(combiner, &[last + 1])
    };
    let whole = length / size * size;
    let mut leaders = vec![leaders_of(0..whole, size)];
    leaders.extend((whole < length).then(|| leaders_of(whole..length, length - whole)));

    // A short last group takes in the end of the one before, which does not have the extreme.
    let [best, group] = first_extreme(Tensor::concatenate(&leaders, last), last, combiner);
    let start = (group * size).min(length - size);
    let dims = Indexing {
        window_dims: vec![last],
        collapsed_dims: Vec::new(),
        operand_batching_dims: (0..last).collect(),
        indices_batching_dims: (0..last).collect(),
        index_map: vec![last],
        index_vector_dim: last,
    };
    let [_, place] = first_extreme(x.gather(start, &dims, &[rows, &[size]].concat()), last, combiner);
    [best.convert(x.element()), start + place]
}

/// `place`, a float, as an integer. The bounds change nothing, but show the range to whatever uses it.
fn as_index(place: Tensor<'_>, length: i64) -> Tensor<'_> {
    place.convert(place.signed(32)).max(0).min((length - 1).max(0))
}

/// The `k` greatest or least along the last dimension in total order, and their indices. Ties go to the lower index.
pub fn top_k(x: Tensor<'_>, k: i64, combiner: Combiner) -> [Tensor<'_>; 2] {
    let last = x.rank() - 1;
    let length = x.size(last);
    match has_digits(x, last) {
        true if has_many_to_spare(length, k) => by_groups(x, k, combiner),
        true if rounds_pay(length, k) => by_rounds(x, k, combiner),
        _ => by_sorting(x, k, combiner),
    }
}

fn rounds_pay(length: i64, k: i64) -> bool {
    k <= (FEWEST_ROUNDS + length / ELEMENTS_PER_ROUND).min(MOST_ROUNDS)
}

fn has_many_to_spare(length: i64, k: i64) -> bool {
    k > 1 && length >= SHORTEST_GROUPED_ROW.max(LEAST_SURPLUS * k)
}

fn by_sorting(x: Tensor<'_>, k: i64, combiner: Combiner) -> [Tensor<'_>; 2] {
    let (last, direction) = (x.rank() - 1, if combiner == Combiner::Max { Gt } else { Lt });
    let sorted = Tensor::sort(&[x, x.indices(last, x.signed(32))], last, |pairs| match x.element().is_float() {
        true => pairs[0].compare_in_total_order(direction, pairs[1]),
        false => pairs[0].compare(direction, pairs[1]),
    });
    // With one reader, only the first `k` places are ever worked out.
    let places = sorted[1].slice(last, 0..k);
    [x.take(last, places, last), places]
}

/// The `k` best elements lie in the `k` groups whose own best are the best, so only those groups are searched.
fn by_groups(x: Tensor<'_>, k: i64, combiner: Combiner) -> [Tensor<'_>; 2] {
    let (last, rows) = (x.rank() - 1, &x.shape()[..x.rank() - 1]);
    let (length, size) = (x.size(last), group_size(x.size(last), k));
    let count = (length + size - 1) / size;

    // The padding ranks last, and loses every tie by its place.
    let mut paddings = vec![Padding::default(); x.rank()];
    paddings[last].high = count * size - length;
    let rising = if count * size == length { Rising::of(x) } else { Rising::identity(x) };
    let source = rising.source;
    let groups = source.pad_with(&paddings, ranking_last(source, combiner)).reshape(&[rows, &[count, size]].concat());
    let leaders = rising.at(extreme(groups, last + 1, combiner));

    // In their own order, the groups leave ties to the lower index.
    let [_, best] = top_k(leaders, k, combiner);
    let best = ascending(best, count);
    let candidates = rising.at(groups.take(last, best, last).reshape(&[rows, &[k * size]].concat()));
    let [values, places] = top_k(candidates, k, combiner);
    [values, best.take(last, places / size, last) * size + places % size]
}

/// Each row of `places` in order. They are all different, and below `length`.
fn ascending(places: Tensor<'_>, length: i64) -> Tensor<'_> {
    let (last, k) = (places.rank() - 1, places.size(places.rank() - 1));
    if k > MOST_COUNTED_PLACES {
        return Tensor::sort(&[places], last, |pair| pair[0].compare(Lt, pair[1]))[0];
    }
    let pairs = [&places.shape()[..], &[k]].concat();
    let floats = places.convert(places.f32());
    let others = floats.spread(&pairs, &[last]);
    let ranks = others
        .compare(Lt, floats.spread(&pairs, &[last + 1]))
        .convert(floats.element())
        .reduce(Combiner::Add, &[last + 1]);
    let is_due = ranks.spread(&pairs, &[last]).compare(Eq, others.indices(last, floats.element()));
    as_index((is_due.convert(floats.element()) * others).reduce(Combiner::Max, &[last + 1]), length)
}

/// About the size at which the groups are as many as the candidates. One that divides the row spares a padded copy.
fn group_size(length: i64, k: i64) -> i64 {
    let even = (length / k).isqrt();
    (even / 2..=even * 2).filter(|size| length % size == 0).min_by_key(|size| size.abs_diff(even)).unwrap_or(even)
}

/// The scalar of the type of `like` that every other beats or ties with. For floats that is a NaN.
fn ranking_last(like: Tensor<'_>, combiner: Combiner) -> Tensor<'_> {
    let (element, ones) = (like.element(), u64::MAX >> (64 - like.width()));
    if element.is_integer() {
        return Tensor::splat(like.builder(), &[], combiner.identity(element));
    }
    let bits = if combiner == Combiner::Max { ones } else { ones >> 1 };
    Tensor::splat(like.builder(), &[], Attribute::from_bits(element, bits))
}

/// The index is a last digit, so each round has one winner. That then loses its first digit.
fn by_rounds(x: Tensor<'_>, k: i64, combiner: Combiner) -> [Tensor<'_>; 2] {
    let (last, sign) = (x.rank() - 1, if combiner == Combiner::Max { -1.0 } else { 1.0 });
    let mut digits = [to_digits(x), vec![x.indices(last, x.f32()) * sign]].concat();
    let shape = [&x.shape()[..last], &[k]].concat();
    let mut found = vec![Tensor::full(x.builder(), Type::tensor(&shape, x.f32()), 0.0); digits.len()];
    for round in 0..k {
        let (winner, chosen) = extreme_digits(&digits, last, combiner);
        let slot = found[0].indices(last, x.f32()).compare(Eq, round);
        found = izip!(winner, found).map(|(digit, found)| slot.select(digit.spread(&shape, &[last]), found)).collect();
        digits[0] = chosen.select(digits[0].like(loser(combiner)), digits[0]);
    }
    let (index, digits) = found.split_last().expect("the index is a digit");
    [from_digits(digits, x.element()), as_index(*index * sign, x.size(last))]
}

/// PyTorch/XLA and `approx_max_k` write top-k as a sort of values and indices, of which only the front is read.
pub fn sort_to_top_k<'c>(op: SortOp<'c>) -> Option<Vec<Tensor<'c>>> {
    let (x, dim) = (Tensor::operand(*op, 0), op.sorted_dim());
    // Only a stable sort must keep the two zeros in their order, if its comparison takes them for equal.
    let may_be_total = |compare: CompareOp| compare.is_total_order() || op.is_stable() != Some(true);
    let order =
        sole_comparison(op.body_block()).filter(|&(compare, _)| may_be_total(compare) || !x.element().is_float());
    let combiner = match order {
        Some((_, Gt)) => Combiner::Max,
        Some((_, Lt)) => Combiner::Min,
        _ => return None,
    };
    let limits =
        op.results().flat_map(|result| result.users()).map(|user| Some(SliceOp::cast(user)?.limit_indices()[dim]));
    let k = limits.collect::<Option<Vec<_>>>().and_then(|limits| limits.into_iter().max()).unwrap_or(0);
    let needs_no_sort =
        k > 0 && has_digits(x, dim) && (rounds_pay(x.size(dim), k) || has_many_to_spare(x.size(dim), k));
    if !needs_no_sort || !op.operands().skip(1).all(|input| counts_along(input, dim)) {
        return None;
    }

    // The padding restores the sort's shape, and no user reads it.
    let (last, mut paddings) = (x.rank() - 1, vec![Padding::default(); x.rank()]);
    paddings[dim].high = x.size(dim) - k;
    let front = top_k(x.swap(dim, last), k, combiner);
    let restore = |(number, ty): (usize, Type<'c>)| {
        front[number.min(1)].convert(ty.element()).swap(dim, last).pad(&paddings, 0.0)
    };
    Some(op.results().map(|result| result.ty()).enumerate().map(restore).collect())
}
