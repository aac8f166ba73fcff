//! Products that `dot_general` or `multiply` can be made to compute.

use floe_hlo::{
    Direction::{Ge, Lt},
    DotSide, Padding, Slide, Subscripts,
    chlo::RaggedDotOp,
    other_dims,
};
use floe_mlir::{Op, Result};
use itertools::Itertools;

use crate::tensor::{Combiner, Tensor};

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

/// Gives the left side a last dimension over the groups, and zeros outside each group.
pub fn ragged_dot(op: RaggedDotOp<'_>) -> Tensor<'_> {
    let [lhs, rhs, sizes] = [0, 1, 2].map(|index| Tensor::operand(*op, index));
    let (dims, element) = (op.raggedness(), op.result().ty().element());
    let ([mut left, mut right], ragged, group) = (dims.sides.clone(), dims.ragged_dims[0], lhs.rank());
    if left.batching.contains(&ragged) {
        return lhs.dot_general(rhs, &dims.sides, element);
    }

    let (last, sizes) = (sizes.rank() - 1, sizes.convert(sizes.counter(lhs.size(ragged))));
    let mut slides = vec![Slide { padding: Padding::default(), size: 1, dilation: 1, stride: 1 }; sizes.rank()];
    slides[last].size = sizes.size(last).max(1);
    slides[last].padding.low = slides[last].size - 1;
    let ends = sizes.pool(Combiner::Add, &slides);

    let shape = [lhs.shape(), vec![sizes.size(last)]].concat();
    let along = [&dims.leading_dims()[..last], &[group]].concat();
    let copies = lhs.spread(&shape, &[group]);
    let index = copies.indices(ragged, sizes.element());
    let inside =
        index.compare(Ge, (ends - sizes).broadcast(&shape, &along)) & index.compare(Lt, ends.broadcast(&shape, &along));
    let masked = inside.select(copies, 0.0);
    if left.free.contains(&ragged) {
        left.contracting.push(group);
        right.contracting.extend(dims.group_dims);
        return masked.dot_general(rhs, &[left, right], element);
    }
    let place = left.batching.len() + left.free.len();
    left.free.push(group);
    let product = masked.dot_general(rhs, &[left, right], element);
    product.transpose(&[vec![place], other_dims(product.rank(), &[&[place]])].concat())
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
