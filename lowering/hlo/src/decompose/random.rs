//! Counter-based random numbers, on 32-bit words.
//!
//! The generators are Threefry-2x32 with 20 rounds and Philox-4x32 with 10, from J. Salmon and others, "Parallel random
//! numbers: as easy as 1, 2, 3" (2011). Counters and outputs are laid out as XLA lays them out, so the bits are its bits.

use std::f64::consts::SQRT_2;

use floe_hlo::{
    Direction::Lt,
    stablehlo::{RngBitGeneratorOp, RngOp},
};
use floe_mlir::Type;
use itertools::Itertools;

use super::products::high_half;
use crate::tensor::{Operand, Tensor};

pub fn rng_bit_generator(op: RngBitGeneratorOp<'_>) -> Vec<Tensor<'_>> {
    let (state, ty) = (Tensor::operand(*op, 0), op.output().ty());
    let packed = state.bitcast(state.unsigned(32)).flatten();
    let mut words = (0..packed.size(0)).map(|index| packed.slice(0, index..index + 1).reshape(&[])).collect_vec();
    let (key, width) = ([words[0], words[1]], ty.element().bit_width().expect("ODS requires integers or floats"));
    let (bits, blocks) = if op.is_threefry() {
        threefry_bits(key, &words[2..], &ty.shape(), width)
    } else {
        // With a short state, the key doubles as the counter's high half.
        philox_bits(key, &[&words[2..], &key].concat()[..4], &ty.shape(), width)
    };
    let advanced = add_to(&words.split_off(2), blocks.shaped_like(key[0]));
    let next = Tensor::stack(&[words, advanced].concat(), 0).reshape(&[state.size(0), 2]).bitcast(state.element());
    vec![next, bits.convert(state.unsigned(width)).bitcast(ty.element())]
}

/// The two words of a key, as scalars.
fn words_of(key: Tensor<'_>) -> [Tensor<'_>; 2] {
    [0, 1].map(|index| key.slice(0, index..index + 1).reshape(&[]))
}

/// A key that has nothing to do with `key`, or with its neighbours.
pub fn fork(key: Tensor<'_>) -> Tensor<'_> {
    let words = words_of(key);
    Tensor::stack(&threefry(words, &[words[0].like(0.0); 2]), 0)
}

/// `key` is a pair of words that nothing else draws from.
pub fn rng<'c>(op: RngOp<'c>, key: Tensor<'c>) -> Tensor<'c> {
    let ty = op.result().ty();
    let [a, b] = [0, 1].map(|index| Tensor::operand(*op, index).broadcast(&ty.shape(), &[]));
    let words = words_of(key);
    let (counter, width) = ([words[0].like(0.0); 2], a.width().max(32));
    if ty.element().is_integer() && width == 32 {
        let fraction = threefry(words, &counters(&counter, ty.element_count())).map(|word| word.reshape(&ty.shape()));
        let [low, high] = [a, b].map(|bound| bound.convert(key.element()));
        return (low + scale(fraction, high - low)).convert(ty.element());
    }
    let (bits, _) = threefry_bits(words, &counter, &ty.shape(), width);
    if ty.element().is_integer() {
        let [low, high] = [a, b].map(|bound| bound.convert(bits.element()));
        return (low + bits % (high - low)).convert(ty.element());
    }
    let digits = if width == 64 { 52 } else { 23 };
    let steps = (bits >> i64::from(width - digits)).convert(a.widen().element());
    let unit = (steps + 0.5) * 0.5f64.powi(digits as i32);
    if op.is_normal() {
        return (a.widen() + (unit * 2.0 - 1.0).unary("chlo.erf_inv") * SQRT_2 * b.widen()).convert(ty.element());
    }
    // Rounding may reach the bound that is excluded.
    let drawn = (a.widen() + unit * (b.widen() - a.widen())).convert(ty.element());
    drawn.compare(Lt, b).select(drawn, a)
}

/// The whole part of `span` times a fraction of two words. One word would favour some values of a wide span.
fn scale<'c>([low, high]: [Tensor<'c>; 2], span: Tensor<'c>) -> Tensor<'c> {
    add_to(&[high * span, high_half(high, span)], high_half(low, span))[1]
}

/// Adds a word to a number of several words, the lowest first.
fn add_to<'c>(number: &[Tensor<'c>], mut carry: Tensor<'c>) -> Vec<Tensor<'c>> {
    let add = |&word: &Tensor<'c>| {
        let sum = carry + word;
        carry = sum.compare(Lt, word).convert(word.element());
        sum
    };
    number.iter().map(add).collect()
}

fn counters<'c>(first: &[Tensor<'c>], count: i64) -> Vec<Tensor<'c>> {
    add_to(first, Tensor::iota(first[0].builder(), Type::tensor(&[count], first[0].element()), 0))
}

/// Gives at least `width` bits for each element, and the number of counters that it used.
fn threefry_bits<'c>(key: [Tensor<'c>; 2], counter: &[Tensor<'c>], shape: &[i64], width: u32) -> (Tensor<'c>, i64) {
    if width == 64 {
        let count = shape.iter().product();
        return (
            Tensor::stack(&threefry(key, &counters(counter, count)), 1).bitcast(key[0].unsigned(64)).reshape(shape),
            count,
        );
    }
    // Each block fills two neighbours along one dimension: the first that is even, or else the first that is longest.
    let mut sizes = if shape.is_empty() { vec![1] } else { shape.to_vec() };
    let longest = sizes.iter().position_min_by_key(|&size| -size);
    let dim = sizes.iter().position(|size| size % 2 == 0).or(longest).expect("there is a dimension");
    let length = sizes[dim];
    sizes[dim] = (length + 1) / 2;
    let count = sizes.iter().product();
    let halves = threefry(key, &counters(counter, count)).map(|half| half.reshape(&sizes));
    sizes[dim] *= 2;
    (Tensor::stack(&halves, dim + 1).reshape(&sizes).slice(dim, 0..length).reshape(shape), count)
}

fn threefry<'c>(key: [Tensor<'c>; 2], counter: &[Tensor<'c>]) -> [Tensor<'c>; 2] {
    const ROTATIONS: [[i64; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1BD1_1BDA];
    let (mut x, mut y) = (counter[0] + keys[0], counter[1] + keys[1]);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            x = x + y;
            y = ((y << rotation) | (y >> (32 - rotation))) ^ x;
        }
        (x, y) = (x + keys[group % 3], y + (keys[(group + 1) % 3] + group as i64));
    }
    [x, y]
}

/// Gives what [`threefry_bits`] gives.
fn philox_bits<'c>(mut key: [Tensor<'c>; 2], counter: &[Tensor<'c>], shape: &[i64], width: u32) -> (Tensor<'c>, i64) {
    const MULTIPLIERS: [i64; 2] = [0xD251_1F53, 0xCD9E_8D57];
    const KEY_STEPS: [i64; 2] = [0x9E37_79B9, 0xBB67_AE85];
    let count: i64 = shape.iter().product();
    let words = if width == 64 { 2 * count } else { count };
    let blocks = (words + 3) / 4;
    let mut x = counters(counter, blocks);
    for _ in 0..10 {
        let [first, second] = MULTIPLIERS.map(|multiplier| multiplier.shaped_like(x[0]));
        x = vec![
            high_half(x[2], second) ^ x[1] ^ key[0],
            x[2] * second,
            high_half(x[0], first) ^ x[3] ^ key[1],
            x[0] * first,
        ];
        key = [0, 1].map(|index| key[index] + KEY_STEPS[index]);
    }
    let bits = Tensor::stack(&x, 1).flatten().slice(0, 0..words);
    ((if width == 64 { bits.reshape(&[count, 2]).bitcast(bits.unsigned(64)) } else { bits }).reshape(shape), blocks)
}
