//! Products that `dot_general` or `multiply` can be made to compute.

use floe_hlo::{
    Direction::{Ge, Lt},
    DotSide, Padding, Slide, Subscripts,
    chlo::RaggedDotOp,
};
use floe_mlir::{Op, Result};
use itertools::Itertools;

use crate::{
    grouped::Grouped,
    tensor::{Combiner, Tensor},
};

/// Sums the letters that only one operand has, contracts the rest, and orders the result.
pub fn einsum<'c>(op: Op<'c>) -> Result<Tensor<'c>> {
    let (Subscripts { operands, result }, element) = (Subscripts::read(op)?, op.result(0).ty().element());
    let uses = [operands.concat(), result.clone()].concat().into_iter().counts();
    let summed = |(word, x): (&Vec<char>, Tensor<'c>)| {
        let lonely = word.iter().positions(|letter| uses[letter] == 1).collect_vec();
        let x = if lonely.is_empty() { x } else { x.convert(element).reduce(Combiner::Add, &lonely) };
        (word.iter().copied().filter(|letter| uses[letter] > 1).collect_vec(), x)
    };
    let contract = |(left, x): (Vec<char>, Tensor<'c>), (right, y): (Vec<char>, Tensor<'c>)| {
        let shared = left.iter().copied().filter(|letter| right.contains(letter));
        let (batch, contracted): (Vec<char>, Vec<char>) = shared.partition(|letter| result.contains(letter));
        let sides = [&left, &right].map(|word| DotSide::new(word.len(), find(word, &batch), find(word, &contracted)));
        let free =
            [&left, &right].into_iter().zip(&sides).flat_map(|(word, side)| side.free.iter().map(|&dim| word[dim]));
        (batch.iter().copied().chain(free).collect(), x.dot_general(y, &sides, element))
    };
    let factors = operands.iter().zip(Tensor::operands(op)).map(summed);
    let (word, product) = factors.reduce(contract).expect("an einsum has an operand");
    Ok(product.transpose(&find(&word, &result)).convert(element))
}

fn find(word: &[char], letters: &[char]) -> Vec<usize> {
    letters.iter().filter_map(|letter| word.iter().position(|found| found == letter)).collect()
}

/// Runs of rows that each meet one matrix are multiplied by that alone. Any other form is one product that has a
/// dimension over the groups, and a mask.
pub fn ragged_dot<'c>(op: RaggedDotOp<'c>) -> Tensor<'c> {
    let [lhs, rhs, sizes] = [0, 1, 2].map(|index| Tensor::operand(*op, index));
    let (dims, element) = (op.raggedness(), op.result().ty().element());
    let [mut left, mut right] = dims.sides.clone();
    let ragged = dims.ragged_dims[0];
    if left.batching.contains(&ragged) {
        return lhs.dot_general(rhs, &dims.sides, element);
    }

    let (last, sizes) = (sizes.rank() - 1, sizes.convert(sizes.counter(lhs.size(ragged))));
    let mut slides = vec![Slide { padding: Padding::default(), size: 1, dilation: 1, stride: 1 }; sizes.rank()];
    slides[last].size = sizes.size(last).max(1);
    slides[last].padding.low = slides[last].size - 1;
    let ends = sizes.pool(Combiner::Add, &slides);

    if let ([0], &[depth], &[group], &[column]) =
        (&left.free[..], &right.contracting[..], &dims.group_dims[..], &right.free[..])
        && (ragged, lhs.rank(), sizes.rank()) == (0, 2, 1)
        && let Some(grouped) = Grouped::new(*op, lhs.size(0), [group, depth, column].map(|dim| rhs.size(dim)))
    {
        let ends = sizes.max(0).pool(Combiner::Add, &slides);
        return grouped.product(lhs, rhs.transpose(&[group, depth, column]), ends, element);
    }

    // Zeroes what lies outside its group. `place` finds each dimension of `lhs` in `x`.
    let masked = |x: Tensor<'c>, group: usize, place: &dyn Fn(usize) -> usize| {
        let along = dims.leading_dims()[..last].iter().map(|&dim| place(dim)).chain([group]).collect_vec();
        let index = x.indices(place(ragged), sizes.element());
        let [starts, ends] = [ends - sizes, ends].map(|bounds| bounds.broadcast(&x.shape(), &along));
        (index.compare(Ge, starts) & index.compare(Lt, ends)).select(x, 0.0)
    };
    let position = |lists: [&[usize]; 2], dim: usize| {
        lists.concat().into_iter().position(|found| found == dim).expect("the dimension has one of these roles")
    };

    // No masked zero is multiplied by another group's element, which could be an infinity or a NaN.
    if left.free.contains(&ragged) {
        right.free = right.free.iter().chain(&dims.group_dims).copied().sorted().collect();
        let group = left.batching.len() + left.free.len() + position([&right.free, &[]], dims.group_dims[0]);
        let every_group = lhs.dot_general(rhs, &[left.clone(), right], element);
        let own_group = masked(every_group, group, &|dim| position([&left.batching, &left.free], dim));
        return own_group.reduce(Combiner::Add, &[group]);
    }
    let copies = |x: Tensor<'c>| x.spread(&[x.shape(), vec![sizes.size(last)]].concat(), &[x.rank()]);
    let paired = [&right.batching[..], &right.contracting].concat();
    let partner = |dim| paired[position([&left.batching, &left.contracting], dim)];
    let left_groups = masked(copies(lhs), lhs.rank(), &|dim| dim);
    let right_groups = masked(copies(rhs), rhs.rank(), &partner);
    left.batching.insert(0, lhs.rank());
    right.batching.insert(0, rhs.rank());
    left_groups.dot_general(right_groups, &[left, right], element)
}

/// The high half of the double-width product of two integers, from the products of their halves.
pub fn high_half<'c>(x: Tensor<'c>, y: Tensor<'c>) -> Tensor<'c> {
    let half = i64::from(x.width() / 2);
    let low = |x: Tensor<'c>| x & ((1 << half) - 1);
    let first = (x >> half) * low(y) + ((low(x) * low(y)) >> half);
    let second = low(x) * (y >> half) + low(first);
    let unsigned = (x >> half) * (y >> half) + (first >> half) + (second >> half);
    if x.element().is_unsigned() {
        return unsigned;
    }
    // Read as unsigned, a negative factor is too great by 2^width.
    unsigned - x.compare(Lt, 0).select(y, 0) - y.compare(Lt, 0).select(x, 0)
}
